package control

import (
	"errors"
	"math"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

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
// Each add takes effect at once, and in a way that serves both readings. Still, a handler's delayed
// add with a priority, in the instant between a worker's Forget and Done, may be taken for a RequeueAfter.

// These stand in for the reconciler's error.
var (
	errFailed   = errors.New("the reconciler failed")
	errTerminal = errors.New("the reconciler returned a terminal error")
)

// An inference is what the calls so far suggest.
type inference struct {
	forgot bool // Forget has been called
	failed bool // a rate-limited add has come since

	// The RequeueAfter that has been set, if any.
	requeueAt       time.Time
	requeuePriority int
}

func (in *inference) inferSuccess() { in.forgot, in.failed = true, false }

func (in *inference) inferred() result {
	switch {
	case in.failed && in.requeueAt.IsZero():
		return result{Err: errFailed, Retry: true}
	case in.forgot:
		return result{}
	}
	return result{Err: errTerminal}
}

// infer takes o as the outcome of r's run, and reports false if it cannot be.
func (c *Controller[K]) infer(r *record[K], o priorityqueue.AddOpts) bool {
	e, run, priority := c.engine.(*onWakeq[K]), r.run, r.run.Priority
	if o.Priority != nil {
		priority = *o.Priority
	}
	if o.RateLimited {
		run.failed = true
		e.retryFailure(r, priority)
		return true
	}
	// Of two RequeueAfters one is a handler's. The nearer keeps the timer, and the other goes where handlers' go.
	// The nearer may be the handler's too, so a later run's RequeueAfter does not replace it.
	now, second := c.Native.Now(), !run.requeueAt.IsZero()
	switch {
	case !run.forgot:
		return false
	case second:
		r.kept |= c.names.requeue.set
	case r.kept&c.names.requeue.set != 0:
		e.makeWay(r, &c.names.requeue, math.MaxInt64, priority)
	}
	if second && run.requeueAt.Sub(now) <= o.After {
		return false
	}
	if second {
		c.names.after.WithPriority(run.requeuePriority).At(r.key, run.requeueAt, queue.Earliest)
	}
	run.requeueAt, run.requeuePriority = now.Add(o.After), priority
	e.requeue(r.key, o.After, priority, true)
	return true
}
