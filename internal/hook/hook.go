// Package hook gives wakeq's other packages the parts of a queue that package queue does
// not export, because only they need them. It imports series and ratelimit.
//
// Module ctrlq uses it, and may be built with a newer version of this module. So
// nothing here may change or go, as if it were public.
package hook

import (
	"time"

	"github.com/wakeq/wakeq/internal/series"
	"github.com/wakeq/wakeq/ratelimit"
)

// A Queue is a *queue.Queue, seen from inside.
type Queue[K comparable] interface {
	// Report feeds s from now on. It is called at most once. Keys that are due
	// already will leave s without having entered.
	Report(s series.Sink)
	// AdoptLimiter sets the Limiter of a queue that was made with none. It reports
	// false, and does nothing, if the queue has been given one by now.
	AdoptLimiter(l ratelimit.Limiter[K]) bool
	// Retry is AddRateLimited with the delay given.
	Retry(key K, d time.Duration)
	// Rescheduler returns a trigger's After under Replace, except that the priority
	// of the timer, or of a firing that is all that the key has pending, stays if it is the higher.
	Rescheduler(trigger string) func(key K, d time.Duration, priority int)
	// Succeed is Finish with no error, for a caller that has called Forget.
	Succeed(key K)
	// Abandon is Done, but the Sample of the run's end has the error.
	Abandon(key K, err error)

	// Runs returns the runs in progress, in no order. The queue must be measured.
	Runs() []Run[K]
	// Triggers returns the names of the triggers.
	Triggers() []string
	// Gated returns those of the gated timers.
	Gated() []string

	// These two are for a callback of Measure, and tell more of its Sample.

	// Outcome is the Sample's own, for the releases of ctrlq that ask here.
	Outcome() Outcome
	// SincePause is, for a hand-out, how long ago a pause of the queue or of the key's
	// group last ended. It is the largest Duration if none has.
	SincePause() time.Duration
}

// An Outcome is what became of a run. One that ends in Done has failed if it asked for a retry.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	Interrupted
)

// A Run is one in progress.
type Run[K comparable] struct {
	Key    K
	Start  time.Time // or when the queue was first measured, if that is later
	Reason []string  // sorted
}

// Of returns the inside of q, which is a *queue.Queue.
func Of[K comparable](q interface{ Add(K) }) Queue[K] { return Open(q).(Queue[K]) }

// Open is Of without its types, which a variable cannot have. Package queue sets it.
var Open func(queue any) any
