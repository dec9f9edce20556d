package queue

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/ratelimit"
)

// Config sets up a [Queue]. The zero value is ready to use.
//
// The callbacks, and the methods of Limiter and Clock, may run with the queue's
// lock held, and must not call the queue. A panic in one reaches the caller and
// leaves the queue unlocked and whole. A key that was being handed out stays Ready,
// and Observe hears of its hand-out again.
type Config[K comparable] struct {
	// Limiter chooses the delays of retries. Nil is 5ms doubling to 1000s, per key.
	Limiter ratelimit.Limiter[K]
	// Clock tells the time. Nil is real time.
	Clock Clock
	// Policy says how AddAfter treats the key's pending deadline. Nil is Earliest.
	Policy func(K) Policy
	// Debounce makes a key's events wait for a pause.
	Debounce Debounce
	// Throttle limits how often events run a key.
	Throttle Throttle
	// BackoffEvents makes events wait while the key's retry timer is armed.
	BackoffEvents bool
	// Jitter, from 0 to 1, is the fraction of its period by which the first tick of
	// Every may at random come early.
	Jitter float64
	// Pace limits how fast runs start, whatever their cause. It is charged at each
	// hand-out, on the queue's clock. Queues may share one, and a change of its
	// limit is noticed within a second. On a fake clock, change it with SetLimitAt.
	Pace *rate.Limiter
	// Group names a key's tenant. Within a priority, groups take turns. It is asked
	// each time the key becomes Ready; if it panics, the key joins the group "".
	Group func(K) string
	// Observe is told, in order, of every change of a key's State and every raise.
	Observe func(Transition[K])
}

// Debounce holds a key's events until none has come for Quiet, but for at most Max
// after the first. Max 0 is ten times Quiet, and Quiet 0 turns it off. Once the
// gate is open it stays open until the run.
type Debounce struct {
	Quiet, Max time.Duration
}

// Throttle gives each key a bucket of Burst tokens (0 is one), which gains one per
// Every; Every 0 turns it off. A run that only events caused takes a token, and
// events wait while there is none.
//
// ObserveOnly counts in the same way and reports hot keys, but delays nothing and
// runs up no debt.
type Throttle struct {
	Every       time.Duration
	Burst       int
	ObserveOnly bool
}

// A Policy says what becomes of a trigger's armed timer when it gets another deadline.
// The queue's methods panic on any value but these two.
type Policy uint8

const (
	// Earliest keeps the nearer of the two times and the higher of the two
	// priorities. It never retracts a firing.
	Earliest Policy = iota
	// Replace keeps the new time and priority. It also retracts the trigger's
	// unserved firing, and its name from the Reason that a failed run left behind.
	Replace
)

func (p Policy) kind() callKind {
	switch p {
	case Earliest:
		return deadlineEarliest
	case Replace:
		return deadlineReplace
	}
	panic(fmt.Sprintf("wakeq: Policy %d is neither Earliest nor Replace", p))
}

// machine validates c and returns the part that the state machine needs.
func (c *Config[K]) machine() machine.Config[K] {
	const notNegative = "not be negative"
	require(c.Debounce.Quiet >= 0, "Debounce.Quiet", c.Debounce.Quiet, notNegative)
	require(c.Debounce.Max >= 0, "Debounce.Max", c.Debounce.Max, notNegative)
	require(c.Throttle.Every >= 0, "Throttle.Every", c.Throttle.Every, notNegative)
	require(c.Throttle.Burst >= 0, "Throttle.Burst", c.Throttle.Burst, notNegative)
	require(c.Jitter >= 0 && c.Jitter <= 1, "Jitter", c.Jitter, "be from 0 to 1")
	if p := c.Pace; p != nil {
		require(p.Limit() == rate.Inf || p.Limit() >= 0 && p.Burst() > 0,
			"Pace", fmt.Sprintf("limit %v, burst %d", p.Limit(), p.Burst()), "be able to grant a token")
	}
	longest := c.Debounce.Max
	if longest == 0 {
		longest = 10 * c.Debounce.Quiet
		if c.Debounce.Quiet > math.MaxInt64/10 {
			longest = math.MaxInt64
		}
	}
	return machine.Config[K]{
		Observed:    c.Observe != nil,
		Quiet:       c.Debounce.Quiet,
		Max:         longest,
		Refill:      c.Throttle.Every,
		Burst:       max(c.Throttle.Burst, 1),
		ObserveOnly: c.Throttle.ObserveOnly,
		Backoff:     c.BackoffEvents,
		Group:       c.Group,
	}
}

func require[T any](ok bool, field string, value T, must string) {
	if !ok {
		panic(fmt.Sprintf("wakeq: Config.%s is %v, and must %s", field, value, must))
	}
}

// A Clock tells the time. Those of github.com/benbjohnson/clock and k8s.io/utils/clock,
// real and fake, fit as they are.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}
