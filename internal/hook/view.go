package hook

import (
	"errors"
	"time"
)

// ErrRequeued ends a run that has asked to run again after its backoff, and has met no error.
// The queue treats it as any other error. The page shows the run as requeued, and not as failed.
var ErrRequeued = errors.New("requeued")

// A View is what the page and the series need to see of a queue.
type View[K comparable] interface {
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

	// NoteCaller tells the page who is about to give key an event on a trigger: the nearest
	// frames of the stack that are not wakeq's. Without the page it costs one atomic load.
	NoteCaller(key K, trigger string)

	// These are for a callback of Measure, and tell more of its Sample.

	// Outcome is what became of the run that it ends.
	Outcome() Outcome
	// SincePause is, for a hand-out, how long ago a pause of the queue or of the key's
	// group last ended. It is the largest Duration if none has.
	SincePause() time.Duration
	// Slot is a small number that no other key had at the time. A key mostly keeps it until it is Idle, so it is a hint.
	Slot() int32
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
