package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// A result is how a run has ended.
type result struct {
	Err      error         // nil if it has succeeded
	Retry    bool          // it needs one: it has met an error that is not terminal, or returned Requeue
	After    time.Duration // its RequeueAfter
	Priority *int          // nil is that of the run
}

// interrupted reports whether an interrupt has ended the run. Its worker is then given an empty Result.
func (r *result) interrupted() bool { return r.Err == errInterrupted } //nolint:errorlint // only this package makes it

var (
	errInterrupted = fmt.Errorf("%w", queue.ErrInterrupted)
	errExited      = errors.New("the reconciler ended its goroutine")
	anyTerminal    = reconcile.TerminalError(nil)
)

// resultOf reads what a reconciler has returned as controller-runtime's worker does.
func resultOf(returned reconcile.Result, err error) result {
	r := result{Err: err, After: returned.RequeueAfter, Priority: stock.Priority(returned)}
	if err != nil {
		r.Retry = !errors.Is(err, anyTerminal)
	} else if returned.RequeueAfter <= 0 && returned.Requeue { //nolint:staticcheck // reconcilers still return it
		r.Err, r.Retry = hook.ErrRequeued, true
	}
	return r
}

// Reconcile calls the reconciler with the Run of key as its context, and keeps the Result for Done.
// If no worker has been given key for that, the reconciler gets [NoRun].
func (c *Controller[K]) Reconcile(ctx context.Context, key K, reconciler reconcile.TypedReconciler[K]) (reconcile.Result, error) {
	run := &Run[K]{Context: ctx, c: c}
	if !c.enter(key, run) {
		return reconciler.Reconcile(context.WithValue(ctx, runKey{}, NoRun), key)
	}
	told := result{Err: errExited, Retry: true}
	defer func() {
		p := recover()
		if p != nil {
			told.Err = fmt.Errorf("the reconciler panicked: %v", p)
		}
		c.leave(run, &told)
		if p != nil {
			panic(p)
		}
	}()
	// A controller shuts its queue down on another goroutine, so a worker may get a key after the manager has stopped.
	if c.cfg.Stock == nil && c.cfg.Cluster != nil && errors.Is(ctx.Err(), context.Canceled) {
		c.ShutDown()
		told = result{}
		return reconcile.Result{}, nil
	}
	if len(c.cfg.Queue.Interrupts) > 0 && c.cfg.Stock == nil {
		run.interrupt = newInterruptible(ctx, c.Native.RunContext(context.Background(), key))
		run.Context = run.interrupt
	}
	returned, err := reconciler.Reconcile(run, key)
	if err != nil && run.interrupted() && (errors.Is(err, context.Canceled) || errors.Is(err, queue.ErrInterrupted)) {
		told = result{Err: errInterrupted, Retry: true}
		return reconcile.Result{}, nil
	}
	told = resultOf(returned, err)
	return returned, err
}

// enter makes run the handle of key's run, and reports false if none is waiting for its reconciler.
func (c *Controller[K]) enter(key K, run *Run[K]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.running(key)
	if r == nil || r.run.handle != nil {
		return false
	}
	run.record, run.work = r, r.run.Work
	if r.notes != nil {
		c.takeCauses(r, run)
	}
	if c.peeked {
		c.peek.Lock()
		defer c.peek.Unlock()
	}
	r.run.handle = run
	return true
}

func (c *Controller[K]) leave(run *Run[K], told *result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := run.record; r != nil {
		r.run.result, r.run.returned = *told, true
	}
}
