package upstream

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	"k8s.io/kubernetes/pkg/controller/deployment"
)

// stuckRollout returns when, within an hour, a Deployment whose pods never come is marked
// ProgressDeadlineExceeded. It is updated at 61s, and writes to its status fail until minute 5.
func stuckRollout(t *testing.T) string {
	return play(t, func(s *stage) string {
		labels := map[string]string{"app": "web"}
		web := &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: "web"},
			Spec: appsv1.DeploymentSpec{
				ProgressDeadlineSeconds: new(int32(600)),
				Selector:                &metav1.LabelSelector{MatchLabels: labels},
				Template:                corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}},
			},
		}
		appsdefaults.SetObjectDefaults_Deployment(web)
		deployments := s.client.AppsV1().Deployments(namespace)
		_, err := deployments.Create(s.ctx, web, metav1.CreateOptions{})
		s.check(err)
		s.failStatusWrites("deployments", 61*time.Second, 5*time.Minute)
		apps := s.informers.Apps().V1()
		s.run(deployment.NewDeploymentController(s.ctx, apps.Deployments(), apps.ReplicaSets(), s.informers.Core().V1().Pods(), s.client))

		getAt := func(d time.Duration) *appsv1.Deployment {
			s.until(d)
			web, err := deployments.Get(s.ctx, "web", metav1.GetOptions{})
			s.check(err)
			return web
		}
		web = getAt(61 * time.Second)
		web.Spec.RevisionHistoryLimit = new(int32(5))
		web.Generation++
		_, err = deployments.Update(s.ctx, web, metav1.UpdateOptions{})
		s.check(err)

		for _, c := range getAt(time.Hour).Status.Conditions {
			if c.Reason == "ProgressDeadlineExceeded" {
				return c.LastUpdateTime.Sub(s.start).String()
			}
		}
		return "never"
	})
}

func TestAStuckDeploymentTimesOutThroughFailingWrites(t *testing.T) {
	want(t, "ProgressDeadlineExceeded", stuckRollout(t), map[string]string{"client-go": "never", "wakeq": "10m1s", "replace": "10m1s"})
	wantInReport(t, "kept 1 lost deadline,", `"default/web" an error 2000-01-01T00:10:01Z none in 49m59s`)
}
