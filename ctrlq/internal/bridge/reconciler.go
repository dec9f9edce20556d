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
		"set controller.Options.NewQueue to the Adapter's NewQueue, or in a unit test call Reconcile through package kittest")
	errPanicked = errors.New("the reconciler panicked")
	errRequeue  = errors.New("the reconciler returned Requeue")
)

type (
	workKey    struct{}
	plannerKey struct{}
	testKey    struct{}
)

// WorkFrom returns the run that Wrap has put into ctx, or the zero Work.
func WorkFrom[K comparable](ctx context.Context) queue.Work[K] {
	w, _ := ctx.Value(workKey{}).(queue.Work[K])
	return w
}

// PlannerFrom returns the Planner that Wrap has put into ctx, or nil.
func PlannerFrom(ctx context.Context) loop.Planner {
	p, _ := ctx.Value(plannerKey{}).(loop.Planner)
	return p
}

// InTest marks ctx as a unit test's, in which an Adapter's queue is not expected to be running.
func InTest(ctx context.Context) context.Context { return context.WithValue(ctx, testKey{}, true) }

// Wrap returns a reconciler that gives r its run in the context, and tells q the outcome.
func Wrap[K comparable](q *loop.Queue[K], r reconcile.TypedReconciler[K]) reconcile.TypedReconciler[K] {
	return reconcile.TypedFunc[K](func(ctx context.Context, key K) (result reconcile.Result, err error) {
		w, planner := q.Reconciling(key)
		switch {
		case planner != nil:
		case ctx.Value(testKey{}) != nil:
			return r.Reconcile(ctx, key)
		default:
			return result, errOtherQueue
		}
		ctx = log.IntoContext(q.RunContext(ctx, key), log.FromContext(ctx, "reason", w.Reason.String()))
		ctx = context.WithValue(context.WithValue(ctx, workKey{}, w), plannerKey{}, planner)

		told := loop.Result{Err: errPanicked}
		defer func() { result.RequeueAfter = q.Returned(key, told) }()
		result, err = r.Reconcile(ctx, key)
		if interrupted(ctx, err) {
			told = loop.Result{Err: queue.ErrInterrupted, Interrupted: true}
			return reconcile.Result{}, nil
		}
		told = loop.Result{After: result.RequeueAfter, Priority: priorityOf(result), Err: err}
		if err == nil && result.RequeueAfter <= 0 && result.Requeue { //nolint:staticcheck // reconcilers still return it
			told.Err = errRequeue
		}
		return result, err
	})
}

// interrupted reports whether err is what an interrupt of ctx has left.
func interrupted(ctx context.Context, err error) bool {
	return (errors.Is(err, context.Canceled) || errors.Is(err, queue.ErrInterrupted)) &&
		errors.Is(context.Cause(ctx), queue.ErrInterrupted)
}

var priorityField, hasPriority = reflect.TypeFor[reconcile.Result]().FieldByName("Priority")

// priorityOf returns result.Priority, a field that controller-runtime v0.22 lacks.
func priorityOf(result reconcile.Result) (priority *int) {
	if hasPriority {
		priority, _ = reflect.ValueOf(result).FieldByIndex(priorityField.Index).Interface().(*int)
	}
	return priority
}
