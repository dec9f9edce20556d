package loop

import (
	"cmp"
	"math"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// An Outcome is what became of a run.
type Outcome uint8

// The outcomes.
const (
	Succeeded   Outcome = iota
	Failed              // an error, a panic or Requeue
	GaveUp              // a terminal error
	Interrupted         // the error of an interrupt, in place of which the worker gets an empty Result
)

// A Result is what a wrapped reconciler has returned.
type Result struct {
	Outcome  Outcome
	Err      error         // nil if it has Succeeded
	After    time.Duration // RequeueAfter
	Priority *int          // nil is that of the run
}

// Reconciling says that key's reconciler starts, and makes p the plan of its run. It reports
// false if no run of key is waiting for its reconciler.
func (q *Queue[K]) Reconciling(key K, p *Plan[K]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil || r.phase == reconciling {
		return false
	}
	q.retryForHandler(r)
	p.q, p.Work, p.stale = q, r.Work, r.stale
	r.phase, r.plan, r.result = reconciling, p, Result{}
	q.takeCauses(p)
	return true
}

// Returned takes note of key's Result, which Done applies. It returns the RequeueAfter to leave
// in the Result: one that comes with an error makes the worker log that it is ignored.
func (q *Queue[K]) Returned(key K, result Result) (after time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r := q.runs.find(key); r != nil {
		r.phase, r.result = returned, result
	}
	if q.cfg.AlwaysRequeue && (result.After < 0 || result.Outcome != Succeeded) {
		return 0
	}
	return result.After
}

// isEcho reports whether a is the add by which the worker passes on the Result that r has already.
// If a handler's add is just like it and comes first, the worker's takes the handler's place.
func (q *Queue[K]) isEcho(r *run[K], a Add) bool {
	same := r.result.Outcome == Failed && a.RateLimited || r.result.Outcome == Succeeded && !a.RateLimited && a.After == r.result.After
	if r.echoed || !same || a.HasPriority && q.rank(a.Priority) != q.priorityAfter(r) {
		return false
	}
	r.echoed = true
	return true
}

// priorityAfter returns the priority of the retry or RequeueAfter that follows r.
func (q *Queue[K]) priorityAfter(r *run[K]) int {
	if p := r.result.Priority; p != nil {
		return q.rank(*p)
	}
	return q.rank(inherited(r.Priority))
}

// apply ends a run with the Result that its reconciler has told.
func (q *Queue[K]) apply(r *run[K]) {
	key, result, priority := r.Key, &r.result, q.priorityAfter(r)
	retries := result.Outcome == Failed || result.Outcome == Interrupted
	requeues := result.After > 0 && result.Outcome == Succeeded || result.After != 0 && q.cfg.AlwaysRequeue

	defer q.endCauses(r, retries && !r.stale)
	if !r.retryAsked {
		q.lifecycle.limited.Delete(key)
	}
	if r.stale {
		q.endStale(r, retries || requeues)
		return
	}
	if requeues {
		q.requeueAfter(r, result.After, priority, result.Priority != nil)
	}
	if retries {
		q.fail(r, priority)
		return
	}
	if q.cfg.Kit {
		q.dropLoosePoll(r)
	}
	q.conclude(r, result.Err, requeues)
	q.forgetDeletionIfIdle(key)
}

// conclude ends a run that needs no retry: it has succeeded, or given up with err.
func (q *Queue[K]) conclude(r *run[K], err error, requeued bool) {
	if q.cfg.CancelOnEmpty && err == nil && !requeued {
		q.requeue.Cancel(r.Key)
	}
	if err != nil && !r.retryAsked {
		q.retry.Cancel(r.Key) // also one that the reconciler has set
	}
	q.hook.GiveUp(r.Key, err)
}

// requeueAfter sets the run's RequeueAfter.
func (q *Queue[K]) requeueAfter(r *run[K], d time.Duration, priority int, explicit bool) {
	q.sink.Retried(d)
	switch {
	case q.cfg.PollsFrom > 0 && d >= q.cfg.PollsFrom && !explicit:
		q.requeue.WithPriority(Low).After(r.Key, hook.Early(d, cmp.Or(q.cfg.Queue.Jitter, pollJitter)), q.cfg.Requeue)
	case q.cfg.Requeue == queue.Replace && !explicit:
		q.reschedule(r.Key, d, priority) // or one resync would lower a poll's priority for ever
	default:
		q.requeue.WithPriority(priority).After(r.Key, d, q.cfg.Requeue)
	}
}

// pollJitter is the most of a RequeueAfter that is taken off it when it counts as a poll, unless the Config has a Jitter.
const pollJitter = 0.1

// fail ends a run that needs a retry. Finish counts the failure and sets the retry by the
// RetryPolicy, unless one has been asked for during the run.
func (q *Queue[K]) fail(r *run[K], priority int) {
	if q.cfg.Kit && !r.plan.interrupted() && q.hook.RetryAfterIn(r.result.Err) <= 0 {
		q.retryAsStock(r, priority)
	}
	q.Native.FinishWithPriority(r.Key, r.result.Err, priority)
}

// retryAsStock asks for the retry wherever the stock queue's is not that of the RetryPolicy Replace.
func (q *Queue[K]) retryAsStock(r *run[K], priority int) {
	key, f, retry := r.Key, q.hook.Facts(r.Key), q.retry.WithPriority(priority)
	switch extra := q.isExtra(f); {
	case extra && f.Armed&q.retries != 0:
		retry.After(key, math.MaxInt64, queue.Earliest)
	case extra && f.Pending&q.retries != 0:
		retry.After(key, 0, queue.Earliest)
	case q.cfg.FIFO || r.retryAsked:
		d := q.limiter.When(key)
		q.sink.Retried(d)
		retry.After(key, d, queue.Earliest)
	}
}

// isExtra reports whether only deadlines have caused a run. The stock queue might not have
// made it, so its failure must not move a pending retry.
func (q *Queue[K]) isExtra(f hook.Facts) bool { return f.Events == 0 && f.Firings&q.noDeadlines == 0 }
