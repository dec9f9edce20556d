package ctrlq

import (
	"context"
	"errors"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/queue"
)

var errOtherQueue = errors.New("ctrlq: this request did not come from the Adapter's queue: " +
	"set controller.Options.NewQueue to the Adapter's NewQueue")

type workKey struct{}

// WorkFrom returns the run that ctx belongs to, inside a reconciler that
// [Adapter.Reconciler] has wrapped. Elsewhere it returns the zero Work, whose Reason is empty.
func WorkFrom[K comparable](ctx context.Context) queue.Work[K] {
	w, _ := ctx.Value(workKey{}).(queue.Work[K])
	return w
}

// Reconciler wraps r, so that its context carries the run for [WorkFrom], and its
// logger has the run's Reason as "reason". Make it the outermost wrapper.
//
// If the controller does not use this Adapter's queue, on which r's timers would wait
// for ever, the wrapper returns an error that says so. Reconciler panics if r is nil.
func (a *Adapter[K]) Reconciler(r reconcile.TypedReconciler[K]) reconcile.TypedReconciler[K] {
	if r == nil {
		panic("ctrlq: Reconciler's reconciler is nil")
	}
	return reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) {
		w, running := a.loop.Work(key)
		if !running {
			return reconcile.Result{}, errOtherQueue
		}
		ctx = log.IntoContext(ctx, log.FromContext(ctx, "reason", w.Reason.String()))
		result, err := r.Reconcile(context.WithValue(ctx, workKey{}, w), key)
		if d := result.RequeueAfter; a.always && (d < 0 || d > 0 && err != nil) {
			a.loop.Requeue(key, d, priorityOf(result))
			result.RequeueAfter = 0
		}
		a.loop.Returned(key, result.RequeueAfter)
		return result, err
	})
}

// priorityOf returns result.Priority, a field that controller-runtime v0.22 lacks.
func priorityOf(result reconcile.Result) (priority *int) {
	if field := reflect.ValueOf(result).FieldByName("Priority"); field.IsValid() {
		priority, _ = field.Interface().(*int)
	}
	return priority
}
