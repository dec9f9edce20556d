apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apps.wakeq.example.com
spec:
  group: wakeq.example.com
  names: {kind: App, listKind: AppList, plural: apps, singular: app}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [version]
              properties:
                version: {type: string, minLength: 1}
                resyncSeconds: {type: integer, minimum: 1, maximum: 31536000, default: 900}
                drainSeconds: {type: integer, minimum: 0, maximum: 31536000}
                retainSeconds: {type: integer, minimum: 0, maximum: 31536000}
                tags: {type: array, items: {type: string}}
                dependsOn: {type: string}
                holdWhileRetained: {type: boolean}
                unsorted: {type: boolean}
            status:
              type: object
              properties:
                version: {type: string}
                draining: {type: string}
                rolledOutAt: {type: string, format: date-time}
                polls: {type: integer, format: int64}
                polledAt: {type: string, format: date-time}
                endpoints: {type: array, items: {type: string}}
