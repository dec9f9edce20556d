package loop

import (
	"errors"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A worker never says how its run went. Where no wrapper tells, that has to be read from its
// calls between the hand-out and Done, while handlers make calls that look the same:
//
//	RequeueAfter             Forget, a delayed add, Done
//	an error, or Requeue     a rate-limited add, Done
//	an empty Result          Forget, Done
//	a terminal error         Done
//
// Where it cannot tell whose a call is, this file serves both readings.

// These stand in for the reconciler's error.
var (
	errFailed   = errors.New("the reconciler failed")
	errTerminal = errors.New("the reconciler returned a terminal error")
)

// An inference is what the calls so far suggest.
type inference struct {
	forgot   bool // Forget was called: the run succeeded
	failed   bool // a rate-limited add that may be the worker's waits for Done
	doubtful bool // a rate-limited add followed Forget, and either may be a handler's
	requeued bool // the requeue timer was set

	retryPriority, requeuePriority int
}

func (q *Queue[K]) inferSuccess(r *run[K]) {
	q.retryForHandler(r)
	r.forgot, r.doubtful = true, false
}

// inferFrom takes a as the outcome of r, and reports false if it cannot be.
func (q *Queue[K]) inferFrom(r *run[K], a Add) bool {
	if !a.HasPriority {
		// Any handler's add looks like this, so guess only where a setting needs it.
		if !q.cfg.CancelOnEmpty && q.cfg.Queue.RetryPolicy != queue.Replace {
			return false
		}
		a.Priority = inherited(r.Priority)
	}
	a.Priority = q.rank(a.Priority)
	switch {
	case q.cfg.Kit: // its reconciler has yet to start
		return false
	case a.RateLimited && r.forgot:
		// Serve it as a handler's. Ending the run as a failure then loses nothing either way.
		r.doubtful, r.retryPriority = !r.requeued, a.Priority
		return false
	case a.RateLimited:
		// Of two, one is a handler's. They share a timer, and so the higher priority.
		if r.failed {
			r.retryPriority = max(r.retryPriority, a.Priority)
			a.Priority = r.retryPriority
			q.retryForHandler(r)
		}
		r.failed, r.retryPriority = true, a.Priority
	case !r.forgot:
		return false
	default:
		r.doubtful = false
		q.inferRequeueAfter(r, a.After, a.Priority)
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

// inferRequeueAfter sets the requeue timer. If the run has set it already, one of the two
// was a handler's: the nearer keeps the timer, and the other goes where handlers' go.
func (q *Queue[K]) inferRequeueAfter(r *run[K], d time.Duration, priority int) {
	if r.requeued {
		first, armed := q.deadline(r.Key, "requeue")
		if !armed || first.Sub(q.Native.Now()) <= d {
			q.sink.Retried(d)
			q.after.WithPriority(priority).After(r.Key, d, queue.Earliest)
			return
		}
		q.after.WithPriority(r.requeuePriority).At(r.Key, first, queue.Earliest)
	}
	q.requeueAfter(r, d, priority, r.requeued || priority != inherited(r.Priority))
	r.requeued, r.requeuePriority = true, priority
}

// endInferred ends a run in the way that the calls since its hand-out have shown.
func (q *Queue[K]) endInferred(r *run[K]) {
	switch {
	case r.failed || r.doubtful:
		q.Native.FinishWithPriority(r.Key, errFailed, r.retryPriority)
	case r.forgot:
		q.conclude(r, nil, r.requeued)
	default:
		q.conclude(r, errTerminal, r.requeued)
	}
}
