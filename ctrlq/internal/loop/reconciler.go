package loop

import (
	"context"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A wrapped reconciler says when it starts and what it returns, which leaves no doubt
// about whose calls are whose.

// A Result is what a reconciler has returned.
type Result struct {
	After    time.Duration // RequeueAfter
	Priority *int          // nil is that of the run
	Err      error         // nil if the worker is going to call Forget
	// Interrupted says that Err is an interrupt's doing, and that the worker gets an empty Result.
	Interrupted bool
}

// Reconciling says that key's reconciler starts, so that every call until Returned is
// a handler's. It returns what key was handed out with, and a nil Planner if it is not running.
func (q *Queue[K]) Reconciling(key K) (w queue.Work[K], p Planner) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil {
		return w, nil
	}
	q.retryForHandler(r)
	r.phase, r.forgot, r.doubtful, r.err = reconciling, false, false, nil
	if r.planner == nil {
		r.planner = &planner[K]{q: q, work: r.Work, stale: r.stale}
	}
	return r.Work, r.planner
}

// RunContext returns a child of ctx that an interrupt of key's run cancels, or ctx if
// the queue has no interrupts.
func (q *Queue[K]) RunContext(ctx context.Context, key K) context.Context {
	if len(q.cfg.Queue.Interrupts) == 0 {
		return ctx
	}
	return q.Native.RunContext(ctx, key)
}

// Returned takes note of key's Result, and returns the RequeueAfter to leave in it.
// Under AlwaysRequeue it sets one that the worker would discard.
func (q *Queue[K]) Returned(key K, result Result) (after time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil {
		return result.After
	}
	r.phase, r.after, r.explicit, r.err = returned, result.After, result.Priority != nil, result.Err
	if result.Interrupted {
		r.interrupted, r.failed, r.retryPriority = true, true, inherited(r.Priority)
	}
	if d := result.After; q.cfg.AlwaysRequeue && (d < 0 || d > 0 && result.Err != nil) {
		priority := inherited(r.Priority)
		if r.explicit {
			priority = q.rank(*result.Priority)
		}
		q.requeueAfter(r, d, priority)
		r.after = 0
	}
	return r.after
}
