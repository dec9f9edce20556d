// Package upstream plays stories on Kubernetes' own controllers, on a fake clientset
// under testing/synctest. Run them with make upstream.
//
// The controllers are an ordinary dependency, so go test plays the stories on client-go's queue.
// hack/upstream.sh vendors them, changes their import of client-go's workqueue, and plays the
// stories again. The flag -queue tells the stories which results to expect:
//
//	client-go  with no change; the default
//	wakeq      with wakeq's package workqueue
//	audited    with package variant, and client-go's queue from audit.NewQueue
//	replace    with package variant, and wakeq's queue under RetryPolicy Replace
package upstream
