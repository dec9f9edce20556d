package bridge

import (
	"context"
	"errors"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/queue"
)

var (
	errOtherQueue = errors.New("ctrlq: this request did not come from the Adapter's queue: " +
		"set controller.Options.NewQueue to the Adapter's NewQueue")
	errPanicked = errors.New("the reconciler panicked")
	errRequeue  = errors.New("the reconciler returned Requeue")
)

type workKey struct{}

// WorkFrom returns the run that Wrap has put into ctx, or the zero Work.
func WorkFrom[K comparable](ctx context.Context) queue.Work[K] {
	w, _ := ctx.Value(workKey{}).(queue.Work[K])
	return w
}

// Wrap returns a reconciler that gives r its run in the context, and tells q the outcome.
func Wrap[K comparable](q *loop.Queue[K], r reconcile.TypedReconciler[K]) reconcile.TypedReconciler[K] {
	return reconcile.TypedFunc[K](func(ctx context.Context, key K) (result reconcile.Result, err error) {
		w, running := q.Reconciling(key)
		if !running {
			return result, errOtherQueue
		}
		ctx = log.IntoContext(ctx, log.FromContext(ctx, "reason", w.Reason.String()))

		told := loop.Result{Err: errPanicked}
		defer func() { result.RequeueAfter = q.Returned(key, told) }()
		result, err = r.Reconcile(context.WithValue(ctx, workKey{}, w), key)
		told = loop.Result{After: result.RequeueAfter, Priority: priorityOf(result), Err: err}
		if err == nil && result.RequeueAfter <= 0 && result.Requeue { //nolint:staticcheck // reconcilers still return it
			told.Err = errRequeue
		}
		return result, err
	})
}

var priorityField, hasPriority = reflect.TypeFor[reconcile.Result]().FieldByName("Priority")

// priorityOf returns result.Priority, a field that controller-runtime v0.22 lacks.
func priorityOf(result reconcile.Result) (priority *int) {
	if hasPriority {
		priority, _ = reflect.ValueOf(result).FieldByIndex(priorityField.Index).Interface().(*int)
	}
	return priority
}
