package hook

import (
	"errors"
	"time"

	"github.com/wakeq/wakeq/internal/caller"
	"github.com/wakeq/wakeq/internal/machine"
)

// ErrRequeued ends a run that has asked to run again after its backoff, and has met no error.
// The queue treats it as any other error. The page shows the run as requeued, and not as failed.
var ErrRequeued = errors.New("requeued")

// A View is what the page and the series need to see of a queue.
type View[K comparable] interface {
	Overview

	// Runs returns the runs in progress, in no order. The queue must be measured.
	Runs() []Run[K]
	// GroupOf returns what Config.Group now answers, or "" if it is nil or panics.
	GroupOf(key K) string
	// ReadySince returns when a Ready key of a measured queue became due, and otherwise the zero time.
	ReadySince(key K) time.Time
	// Ready yields the Ready keys of a measured queue on the terms of All, with Status.Group and Status.Blocked.
	Ready(yield func(key K, since time.Time, group, blocked string) bool)

	// WatchCalls makes a measured queue note the callers of Add, AddAfter and AddRateLimited, until stop.
	// If AddRateLimited follows a run that ended in Done alone, it calls blame as it would a callback of Measure.
	WatchCalls(blame func(key K)) (stop func())
	// Callers returns who has asked for key's events and firings, and who has set its timers.
	Callers(key K) (due, timers caller.Notes)
}

// An Overview is the part of a View that does not depend on the type of the keys.
type Overview interface {
	// Triggers returns the names of the triggers, by their numbers.
	Triggers() []string
	// Gated returns those of the gated timers.
	Gated() []string
	// Slow returns the fields of Config.Slow.
	Slow() (after time.Duration, running int)

	// NextTokens returns when Config.Pace, and the pace of a group that is tracked, next have a token. That is
	// the zero time if there is no such pace or it has no limit, now if one is there, and the queue's last time
	// if none will come. It reserves nothing.
	NextTokens(group string) (queuePace, groupPace time.Time)
	// PaceRate returns how many tokens Config.Pace gains in a second, or 0 if there is none.
	PaceRate() float64
	// SinceSpare returns how long ago a worker of a measured queue was last blocked in Get or Next, with room for a run.
	// It is 0 while one is, and the largest Duration if none has been.
	SinceSpare() time.Duration

	// AfterShutDown calls fn, with no lock held, when the queue shuts down. It is for a queue that nobody else has yet.
	AfterShutDown(fn func())

	// These are for a callback of Measure, and tell more of its Sample.

	// Outcome is what became of the run that it ends.
	Outcome() Outcome
	// Served is, for a hand-out, who has asked for it.
	Served() caller.Notes
	// SincePause is, for a hand-out, how long ago a pause of the queue or of the key's
	// group last ended. It is the largest Duration if none has.
	SincePause() time.Duration
	// Crowded is, for a hand-out, what SinceSpare would return.
	Crowded() time.Duration
	// Slot is a small number that no other key had at the time. A key mostly keeps it until it is Idle, so it is a hint.
	Slot() int32
}

// An Outcome is what became of a run. One that ends in Done has failed if it asked for a retry,
// unless the queue is on the page and the run has called Forget.
type Outcome = machine.Outcome

// The outcomes.
const (
	Succeeded   = machine.Succeeded
	Failed      = machine.Failed
	Interrupted = machine.Interrupted
)

// A Run is one in progress.
type Run[K comparable] struct {
	Key    K
	Start  time.Time // or when the queue was first measured, if that is later
	Reason []string  // sorted
	Slow   bool      // it counts as slow
}
