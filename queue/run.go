package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// Run calls Next, fn and Finish over and over on each of workers goroutines. It
// returns when they all have, after shutdown or the end of ctx, which does not shut
// the queue down. To give up on an error, fn returns nil. To retry, it returns the error.
// With any [Config.Interrupts], fn's context is from RunContext.
//
// Run logs nothing and recovers no panic. If fn ends its goroutine, that worker is
// gone and the run counts as failed. Run panics if workers < 1, if fn is nil, or if it
// finds that fn has ended the run itself.
func (q *Queue[K]) Run(ctx context.Context, workers int, fn func(context.Context, Work[K]) error) {
	if workers < 1 {
		panic(fmt.Sprintf("wakeq: Run needs at least 1 worker, and got %d", workers))
	}
	if fn == nil {
		panic("wakeq: Run's fn is nil")
	}
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for w, err := q.Next(ctx); err == nil; w, err = q.Next(ctx) {
				q.serve(ctx, w, fn)
			}
		})
	}
	wg.Wait()
}

// serve makes one run, and ends it.
func (q *Queue[K]) serve(ctx context.Context, w Work[K], fn func(context.Context, Work[K]) error) {
	err, returned := errWorkerDied, false
	defer func() {
		if !q.finish(w.Key, err, nil) && returned {
			panic("wakeq: Run's fn has called Done or Finish, and Run ends the run itself: return the error instead")
		}
	}()
	if len(q.cfg.Interrupts) > 0 {
		ctx = q.RunContext(ctx, w.Key)
	}
	err = fn(ctx, w)
	returned = true
}

var errWorkerDied = errors.New("wakeq: worker died")

// ErrInterrupted is the cause that the context of an interrupted run ends with.
var ErrInterrupted = errors.New("wakeq: run was interrupted")

// RunContext returns a child of parent for key's run. It is cancelled with the cause
// [ErrInterrupted] once one of [Config.Interrupts] has interrupted the run, even if that was
// earlier. Otherwise it is cancelled when the run ends, or at once if there is none.
func (q *Queue[K]) RunContext(parent context.Context, key K) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	q.lock()
	defer q.unlock()
	debt, _ := q.m.Watch(q.now(), key)
	q.tellFollowers() // of what came before
	switch {
	case debt.Interrupted:
		cancel(ErrInterrupted)
	case !debt.Running:
		cancel(nil)
	default:
		q.cancelWithRun(key, cancel)
	}
	return ctx
}
