package loop

import (
	"cmp"
	"errors"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// These stand in for the error of a reconciler that is not wrapped.
var (
	errFailed   = errors.New("the reconciler failed")
	errTerminal = errors.New("the reconciler returned a terminal error")
)

// Get is GetWithPriority without the priority. A controller calls it when a wrapper
// has hidden the priorities, and its workers' adds then have none.
func (q *Queue[K]) Get() (key K, shutdown bool) {
	if !q.plain.Load() {
		q.plain.Store(true)
	}
	key, _, shutdown = q.GetWithPriority()
	return key, shutdown
}

// GetWithPriority blocks until it can hand out a key, or the queue has shut down.
func (q *Queue[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	q.first.Do(func() { close(q.working) })
	w, err := q.Native.Next(q.ctx)
	if err != nil {
		return key, 0, true
	}
	q.mu.Lock()
	q.runs.begin(&w)
	q.mu.Unlock()
	return w.Key, inherited(w.Priority), false
}

// Forget clears key's failure count. If key is running the run has succeeded, unless
// a wrapped reconciler is still at work or has failed.
func (q *Queue[K]) Forget(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch r := q.runs.find(key); {
	case r == nil:
	case r.interrupted:
		return
	case r.phase != reconciling && r.err == nil:
		q.retryForHandler(r)
		r.forgot, r.doubtful = true, false
	}
	q.limiter.Forget(key)
}

// Enqueue is an add that may be a handler's or a worker's. A worker's always has one
// key, either a delay or a rate limit, and a priority unless the worker calls Get.
func (q *Queue[K]) Enqueue(a Add, keys ...K) {
	maybe := (a.RateLimited && a.After == 0 || !a.RateLimited && a.After > 0) &&
		len(keys) == 1 && (a.HasPriority || q.plain.Load())
	if !maybe || !q.asWorker(a, keys[0]) {
		q.handlers.Enqueue(a, keys...)
	}
}

// asWorker takes a as the outcome of key's run, and reports false if it cannot be.
func (q *Queue[K]) asWorker(a Add, key K) bool {
	if q.ctx.Err() != nil {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil || r.phase == reconciling {
		return false
	}
	if !a.HasPriority {
		// Any handler's add looks like this, so guess only where a setting needs it.
		if r.phase == unknown && !q.needsOutcomes {
			return false
		}
		a.Priority = inherited(r.Priority)
	}
	a.Priority = q.rank(a.Priority)
	switch {
	case a.RateLimited && r.forgot:
		// Serve it as a handler's. Ending the run as a failure then loses nothing either way.
		r.doubtful, r.retryPriority = !r.requeued && r.phase == unknown, a.Priority
		return false
	case a.RateLimited:
		// Of two, one is a handler's. They share a timer, and so the higher priority.
		if r.failed {
			r.retryPriority = max(r.retryPriority, a.Priority)
			a.Priority = r.retryPriority
			q.retryForHandler(r)
		}
		r.failed, r.retryPriority = true, a.Priority
	case !r.forgot || r.phase == returned && a.After != r.after:
		return false
	default:
		r.after, r.doubtful = 0, false
		q.requeueAfter(r, a.After, a.Priority)
	}
	return true
}

// retryForHandler carries out the rate-limited add that r was holding, as a handler's.
func (q *Queue[K]) retryForHandler(r *run[K]) {
	if r.failed {
		r.failed, r.retryAsked = false, true
		d := q.limiter.When(r.Key)
		q.sink.Retried(d)
		q.retry.WithPriority(r.retryPriority).After(r.Key, d, queue.Earliest)
	}
}

// requeueAfter sets the requeue timer. If the run has set it already, one of the two
// was a handler's: the nearer keeps the timer, and the other goes where handlers' go.
func (q *Queue[K]) requeueAfter(r *run[K], d time.Duration, priority int) {
	if r.stale {
		return
	}
	q.sink.Retried(d)
	if r.requeued {
		first, armed := q.deadline(r.Key, "requeue")
		if !armed || first.Sub(q.Native.Now()) <= d {
			q.after.WithPriority(priority).After(r.Key, d, queue.Earliest)
			return
		}
		q.after.WithPriority(r.requeuePriority).At(r.Key, first, queue.Earliest)
	}
	if q.cfg.Requeue == queue.Replace && !r.requeued && !r.explicit && priority == inherited(r.Priority) {
		q.reschedule(r.Key, d, priority) // or one resync would lower a poll's priority for ever
	} else {
		q.requeue.WithPriority(priority).After(r.Key, d, q.cfg.Requeue)
	}
	r.requeued, r.requeuePriority = true, priority
}

// deadline returns the time of the trigger's timer for key.
func (q *Queue[K]) deadline(key K, trigger string) (when time.Time, armed bool) {
	for _, t := range q.Native.Explain(key).Timers {
		if t.Trigger == trigger {
			return t.When, true
		}
	}
	return when, false
}

// Done ends key's run in the way that the calls since its hand-out have shown.
// It does nothing to a key that is not running.
//
// The lock makes the run's record and the run end together: before the key is handed
// out again, and with no Reset or handler's retry in between.
func (q *Queue[K]) Done(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil {
		return
	}
	o := r.outcome
	q.runs.end(r)
	switch {
	case o.stale:
		q.hook.Abandon(key, o.err)
	case o.failed || o.doubtful:
		q.Native.FinishWithPriority(key, cmp.Or(o.err, errFailed), o.retryPriority)
	case o.forgot:
		if q.cfg.CancelOnEmpty && !o.requeued {
			q.requeue.Cancel(key)
		}
		q.hook.Succeed(key)
	default:
		if !o.retryAsked {
			q.retry.Cancel(key)
		}
		q.hook.Abandon(key, cmp.Or(o.err, errTerminal))
	}
}
