// Package upstream plays stories on Kubernetes' own controllers, on a fake clientset
// under testing/synctest, before and after the swap. Run them with make upstream.
//
// Many of Kubernetes' own tests pass even with AddAfter broken. These do not.
//
// hack/upstream.sh copies this folder into its copy of Kubernetes, where it has put each
// controller several times:
//
//	pkg/controller/stock/NAME     as it is released
//	pkg/controller/NAME           with the import line changed
//	pkg/controller/audited/NAME   as released, with its queue from audit.NewQueue
//	pkg/controller/replace/NAME   with its queue from workqueue.NewNative, under RetryPolicy Replace
package upstream
