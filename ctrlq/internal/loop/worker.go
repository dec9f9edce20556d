package loop

import (
	"errors"
	"time"

	"github.com/wakeq/wakeq/queue"
)

var errFailed = errors.New("the reconciler failed")

// Get is GetWithPriority without the priority.
func (q *Queue[K]) Get() (key K, shutdown bool) {
	key, _, shutdown = q.GetWithPriority()
	return key, shutdown
}

// GetWithPriority blocks until it can hand out a key, or the queue has shut down.
func (q *Queue[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	w, err := q.Native.Next(q.ctx)
	if err != nil {
		return key, 0, true
	}
	start := time.Duration(q.meter.handedOut.Load())
	q.mu.Lock()
	q.runs.begin(w, start)
	q.mu.Unlock()
	return w.Key, inherited(w.Priority), false
}

// Forget clears key's failure count. If key is running, the run has succeeded.
func (q *Queue[K]) Forget(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r := q.runs.find(key); r != nil {
		q.notTheWorkers(r)
		r.forgot = true
	}
	q.limiter.Forget(key)
}

// Enqueue is an add that may be a handler's or a worker's. A worker's always has one
// key, a priority, and either a delay or a rate limit.
func (q *Queue[K]) Enqueue(a Add, keys ...K) {
	maybe := len(keys) == 1 && a.HasPriority && (a.RateLimited && a.After == 0 || !a.RateLimited && a.After > 0)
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
	switch r := q.runs.find(key); {
	case r == nil || r.forgot == a.RateLimited:
		return false
	case a.RateLimited:
		// Of two, one is a handler's. They share a timer, and so the higher priority.
		if r.failed {
			r.priority = max(r.priority, a.Priority)
			a.Priority = r.priority
			q.notTheWorkers(r)
		}
		r.failed, r.priority = true, a.Priority
	case r.returned && a.After != r.after:
		return false
	default:
		r.after = 0
		q.requeueAfter(r, a.After, a.Priority)
	}
	return true
}

// notTheWorkers carries out the rate-limited add that r was holding, as a handler's.
func (q *Queue[K]) notTheWorkers(r *run[K]) {
	if r.failed {
		r.failed, r.retryAsked = false, true
		q.retry.WithPriority(r.priority).After(r.Key, q.limiter.When(r.Key), queue.Earliest)
	}
}

// requeueAfter sets the requeue timer. If the run has set it already, one of the two
// was a handler's: the nearer keeps the timer, and the other goes where handlers' go.
func (q *Queue[K]) requeueAfter(r *run[K], d time.Duration, priority int) {
	q.limiter.count(d)
	if r.requeued {
		first, armed := q.requeueTime(r.Key)
		if !armed || first.Sub(q.Native.Now()) <= d {
			q.after.WithPriority(priority).After(r.Key, d, queue.Earliest)
			return
		}
		q.after.WithPriority(r.priority).At(r.Key, first, queue.Earliest)
	}
	r.requeued, r.priority = true, priority
	q.requeue.WithPriority(priority).After(r.Key, d, q.cfg.Requeue)
}

func (q *Queue[K]) requeueTime(key K) (when time.Time, armed bool) {
	for _, t := range q.Native.Explain(key).Timers {
		if t.Trigger == "requeue" {
			return t.When, true
		}
	}
	return when, false
}

// Done ends key's run in the way that the calls since its hand-out have shown.
// It does nothing to a key that is not running.
func (q *Queue[K]) Done(key K) {
	switch r, running := q.end(key); {
	case !running:
	case r.failed:
		q.Native.FinishWithPriority(key, errFailed, r.priority)
	case r.forgot:
		if q.cfg.CancelOnEmpty && !r.requeued {
			q.requeue.Cancel(key)
		}
		q.Native.Finish(key, nil)
	default:
		q.Native.Done(key)
	}
}

// end drops the record of key's run, which must be gone before the key is handed out again.
func (q *Queue[K]) end(key K) (ended outcome, running bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil {
		return ended, false
	}
	// A terminal error. The lock keeps a handler's retry from slipping in before the Cancel.
	if !r.forgot && !r.failed && !r.retryAsked {
		q.retry.Cancel(key)
	}
	ended = r.outcome
	q.runs.end(r)
	return ended, true
}

// Work returns what key was handed out with, and false if it is not running.
func (q *Queue[K]) Work(key K) (w queue.Work[K], running bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r := q.runs.find(key); r != nil {
		return r.Work, true
	}
	return w, false
}

// Returned says which RequeueAfter the worker is about to pass on for key, or 0 for
// none, so that no handler's add is taken for it.
func (q *Queue[K]) Returned(key K, after time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r := q.runs.find(key); r != nil {
		r.returned, r.after = true, after
	}
}

// Requeue sets a RequeueAfter that key's worker is not going to pass on. A nil
// priority is that of the run.
func (q *Queue[K]) Requeue(key K, d time.Duration, priority *int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil {
		return
	}
	q.notTheWorkers(r)
	p := inherited(r.Priority)
	if priority != nil {
		p = *priority
	}
	q.requeueAfter(r, d, p)
}
