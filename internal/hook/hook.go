// Package hook gives wakeq's other packages the parts of a queue that package queue does
// not export, because only they need them. It imports series and ratelimit.
//
// Module ctrlq uses it, and may be built with a newer version of this module. So
// nothing here may change or go, as if it were public.
package hook

import (
	"math/rand/v2"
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
	// WithLimiter returns a *queue.Queue that is this one in all but its Limiter.
	WithLimiter(l ratelimit.Limiter[K]) interface{ Add(K) }
	// Retry is AddRateLimited with the delay given.
	Retry(key K, d time.Duration)
	// Rescheduler returns a trigger's After under Replace, except that the priority
	// of the timer, or of a firing that is all that the key has pending, stays if it is the higher.
	Rescheduler(trigger string) func(key K, d time.Duration, priority int)
	// Succeed is Finish with no error, for a caller that has called Forget.
	Succeed(key K)
	// Abandon is Done, but the Sample of the run's end has the error.
	Abandon(key K, err error)
	// GiveUp is Succeed, also to Await, but the Sample of the run's end is a failure with the error.
	GiveUp(key K, err error)
	// RetryAfterIn returns the delay that Finish finds in err, or 0.
	RetryAfterIn(err error) time.Duration

	// Set returns the set of these triggers, which it registers as Trigger does.
	Set(names ...string) Set
	// Classify is called before the queue has a key. The gated timers in prompt do not wait
	// for the retry. Firings of the triggers in eventful stand for events that pass every
	// gate, so a Sample takes them for no deadline.
	Classify(prompt, eventful Set)
	// Facts is a part of Explain that allocates nothing.
	Facts(key K) Facts
	// Reset takes away key's gates, its carried Reason, and the timers, firings and events of
	// the triggers in drop. If there were any of those last three, or with always, the triggers
	// in then fire in the same step, so a Ready key keeps its place. It reports whether they have.
	Reset(key K, drop, then Set, always bool) (fired bool)
	// Regroup asks Config.Group again for a Ready key. If the answer is new, the key moves to the back of that group.
	Regroup(key K)

	// Runs returns the runs in progress, in no order. The queue must be measured.
	Runs() []Run[K]
	// Triggers returns the names of the triggers.
	Triggers() []string
	// Gated returns those of the gated timers.
	Gated() []string
	// Slow returns the fields of Config.Slow.
	Slow() (after time.Duration, running int)

	// NextTokens returns when Config.Pace, and the pace of a group that is tracked, next have a token. That is
	// the zero time if there is no such pace or it has no limit, now if one is there, and the queue's last time
	// if none will come. It reserves nothing.
	NextTokens(group string) (queuePace, groupPace time.Time)
	// GroupOf returns what Config.Group now answers, or "" if it is nil or panics.
	GroupOf(key K) string
	// Idle returns the number of workers that are blocked in Get or Next.
	Idle() int
	// ReadySince returns when a Ready key of a measured queue became due, and otherwise the zero time.
	ReadySince(key K) time.Time
	// Ready yields the Ready keys of a measured queue on the terms of All, with Status.Group and Status.Blocked.
	Ready(yield func(key K, since time.Time, group, blocked string) bool)

	// These are for a callback of Measure, and tell more of its Sample.

	// Outcome is what became of the run that it ends.
	Outcome() Outcome
	// SincePause is, for a hand-out, how long ago a pause of the queue or of the key's
	// group last ended. It is the largest Duration if none has.
	SincePause() time.Duration
	// Slot is a small number that no other key had at the time. A key mostly keeps it until it is Idle, so it is a hint.
	Slot() int32
}

// A Set is a set of one queue's triggers, a bit for each.
type Set uint32

// Facts are those of one key. They are the zero value if it is Idle.
type Facts struct {
	Pending Set // events and firings
	Armed   Set // timers

	Running bool
	// What the run in progress serves. A name that a failed run has carried over is in neither.
	Events, Firings Set
	// Waited is that of the run's hand-out, if the queue has been measured since before that.
	Waited time.Duration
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
	Slow   bool      // it counts as slow
}

// Early takes a random part off d, of up to the fraction jitter, and leaves at least a nanosecond.
func Early(d time.Duration, jitter float64) time.Duration {
	return max(d-time.Duration(rand.Float64()*jitter*float64(d)), 1)
}

// Of returns the inside of q, which is a *queue.Queue.
func Of[K comparable](q interface{ Add(K) }) Queue[K] { return Open(q).(Queue[K]) }

// Open is Of without its types, which a variable cannot have. Package queue sets it.
var Open func(queue any) any
