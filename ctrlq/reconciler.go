package ctrlq

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/queue"
)

// WorkFrom returns the run that ctx belongs to, inside a reconciler that
// [Adapter.Reconciler] has wrapped. Elsewhere it returns the zero Work, whose Reason is empty.
func WorkFrom[K comparable](ctx context.Context) queue.Work[K] {
	return bridge.WorkFrom[K](ctx)
}

// Reconciler wraps r, so that its context carries the run for [WorkFrom], and its
// logger has the run's Reason as "reason". Make it the outermost wrapper. It gives r's
// error to the queue, for Sample.Err and the debug page. With Config.Interrupts, an interrupt
// cancels r's context, and the context's error from r is then no failure.
//
// If the controller does not use this Adapter's queue, on which r's timers would wait
// for ever, the wrapper returns an error that says so. Reconciler panics if r is nil.
func (a *Adapter[K]) Reconciler(r reconcile.TypedReconciler[K]) reconcile.TypedReconciler[K] {
	if r == nil {
		panic("ctrlq: Reconciler's reconciler is nil")
	}
	return bridge.Wrap(a.loop, r)
}
