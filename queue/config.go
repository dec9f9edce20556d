package queue

import (
	"fmt"
	"time"

	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/ratelimit"
)

// Config sets up a [Queue]. The zero value is ready to use.
//
// The callbacks, and the methods of Limiter and Clock, may run with the queue's
// lock held, and must not call the queue. A panic in one reaches the caller and
// leaves the queue unlocked and whole; a key that was being handed out stays Ready.
type Config[K comparable] struct {
	// Limiter chooses the delays of retries. Nil is 5ms doubling to 1000s, per key.
	Limiter ratelimit.Limiter[K]
	// Clock tells the time. Nil is real time.
	Clock Clock
	// Policy says how AddAfter treats the key's pending deadline. Nil is Earliest.
	Policy func(K) Policy
	// Observe is told, in order, of every change of a key's State and every raise.
	Observe func(Transition[K])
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

func (p Policy) replaces() bool {
	if p > Replace {
		panic(fmt.Sprintf("wakeq: Policy %d is neither Earliest nor Replace", p))
	}
	return p == Replace
}

// machine validates c and returns the part that the state machine needs.
func (c *Config[K]) machine() machine.Config[K] {
	return machine.Config[K]{
		Observed: c.Observe != nil,
	}
}

// A Clock tells the time. Those of github.com/benbjohnson/clock and k8s.io/utils/clock,
// real and fake, fit as they are.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}
