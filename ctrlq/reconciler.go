package ctrlq

import (
	"context"
	"errors"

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
// cancels r's context, as the end of a run does not, and the context's error from r is then no failure.
//
// If the controller does not use this Adapter's queue, on which r's timers would wait
// for ever, the wrapper returns an error that says so. Reconciler panics if r is nil.
func (a *Adapter[K]) Reconciler(r reconcile.TypedReconciler[K]) reconcile.TypedReconciler[K] {
	if r == nil {
		panic("ctrlq: Reconciler's reconciler is nil")
	}
	stray := reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) {
		if !bridge.IsInTest(ctx) {
			return reconcile.Result{}, errOtherQueue
		}
		return r.Reconcile(ctx, key)
	})
	return reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) {
		return a.assembly.Reconcile(ctx, key, r, stray)
	})
}

var errOtherQueue = errors.New("ctrlq: this request did not come from the Adapter's queue: " +
	"set controller.Options.NewQueue to the Adapter's NewQueue, or in a unit test call Reconcile through package kittest")
