package machine

import (
	"math/bits"
	"time"

	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/mono"
)

// Time is the queue's.
type Time = mono.Time

// Those of package mono. A call's time may be Unread as NeedsTime allows.
const (
	Never  = mono.Never
	Unread = mono.Unread
)

// nextTick returns the first time after now on the grid through tick, which is
// not after now, and how many of the grid's times lie between the two.
func nextTick(tick, now Time, period time.Duration) (next Time, missed uint64) {
	late := uint64(now - tick)
	return now.Add(period - time.Duration(late%uint64(period))), late / uint64(period)
}

// A TriggerID is a trigger's bit in a Set.
type TriggerID uint8

// The built-in triggers, and the number of all.
const (
	OnAdd TriggerID = iota
	OnAfter
	OnRetry
	MaxTriggers = 32
)

// A Set is a set of triggers.
type Set uint32

// With returns s with t in it.
func (s Set) With(t TriggerID) Set { return s | t.bit() }

func (s Set) has(t TriggerID) bool { return s&t.bit() != 0 }

func (t TriggerID) bit() Set { return 1 << (t % MaxTriggers) }

// A Cause is a trigger with a priority.
type Cause struct {
	Trigger  TriggerID
	Priority int
}

// A State is derived from a key's facts.
type State uint8

// The states. Package queue documents them.
const (
	Idle State = iota
	Waiting
	Held
	Ready
	Running
	Dirty
	numStates
)

// Due reports whether the state is Ready or Dirty.
func (s State) Due() bool { return s == Ready || s == Dirty }

func derive(running, due, pending, armed bool) State {
	switch {
	case running && due:
		return Dirty
	case running:
		return Running
	case due:
		return Ready
	case pending:
		return Held
	case armed:
		return Waiting
	}
	return Idle
}

// Config is fixed for the life of a Machine, and has been validated.
type Config[K comparable] struct {
	Observed bool // log every Change

	Quiet, Max  time.Duration // debounce; off if Quiet is 0
	Refill      time.Duration // throttle; off if 0
	Burst       int           // at least 1
	ObserveOnly bool
	Backoff     bool

	Gated, Interrupts Set
	ReplaceRetry      bool

	prompt   Set // the gated timers that do not wait for the retry, whose own is one of them
	eventful Set // the triggers whose firings stand for events, and so are never late

	Group  func(K) string
	Limits limit.Config
}

// all yields the triggers of s, the lowest first.
func (s Set) all(yield func(TriggerID) bool) {
	for s != 0 && yield(TriggerID(bits.TrailingZeros32(uint32(s)))) {
		s &= s - 1
	}
}
