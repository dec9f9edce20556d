//go:build !light

package ctrlq_test

import (
	"reflect"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/workqueue"
)

func TestTheSwapIsAFieldAsASecondWithOptionsReplacesTheFirst(t *testing.T) {
	mgr := must(ctrl.NewManager(&rest.Config{Host: "127.0.0.1:0"}, ctrl.Options{Metrics: server.Options{BindAddress: "0"}}))
	workers := func(b *ctrl.Builder) int64 {
		c := must(b.For(&appsv1.Deployment{}).Named(unique("swap")).Build(reconcile.Func(nil)))
		return reflect.ValueOf(c).Elem().FieldByName("MaxConcurrentReconciles").Int()
	}
	asField := ctrl.NewControllerManagedBy(mgr).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 8,
			NewQueue:                ctrlq.NewQueue[reconcile.Request],
		})
	asLine := ctrl.NewControllerManagedBy(mgr).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		WithOptions(controller.Options{NewQueue: ctrlq.NewQueue[reconcile.Request]})
	if field, line := workers(asField), workers(asLine); field != 8 || line != 1 {
		t.Errorf("%d workers with the field and %d with a second call, want 8 and 1", field, line)
	}
}

func fifoQueue[K comparable](name string, l workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewTypedRateLimitingQueueWithConfig(l, workqueue.TypedRateLimitingQueueConfig[K]{Name: name})
}

func TestWithThePriorityQueueOffOnlyWorkqueuesQueueActsAsStock(t *testing.T) {
	off, script := false, []outcome{{after: time.Minute}, {after: 20 * time.Minute}}
	for name, c := range map[string]struct {
		newQueue newQueue
		want     string
	}{
		"stock":     {nil, "[0s 1s 1m0s]"},
		"workqueue": {fifoQueue[tenant], "[0s 1s 1m0s]"},
		"ctrlq":     {ctrlq.NewQueue[tenant], "[0s 1s 20m1s]"},
	} {
		opts := controller.TypedOptions[tenant]{UsePriorityQueue: &off, NewQueue: c.newQueue}
		if got := runTimes(t, opts, script, 0, time.Second); got != c.want {
			t.Errorf("%s: the runs were at %s, want %s", name, got, c.want)
		}
	}
	for want, newQueue := range map[bool]newQueue{false: fifoQueue[tenant], true: ctrlq.NewQueue[tenant]} {
		q := newQueue("", workqueue.DefaultTypedControllerRateLimiter[tenant]())
		if _, got := q.(priorityqueue.PriorityQueue[tenant]); got != want {
			t.Errorf("%T brings priorities: %t, want %t", q, got, want)
		}
		q.ShutDown()
	}
}
