package queue

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/internal/pace"
	"github.com/wakeq/wakeq/ratelimit"
)

// Config sets up a [Queue]. The zero value is ready to use.
//
// The callbacks, and the methods of Limiter and Clock, may run with the queue's
// lock held, and must not call the queue. A panic in one reaches the caller and
// leaves the queue unlocked and whole. After one in Observe, Group or GroupLimits the call has
// taken effect, and every other watcher hears of the transition; only a key that was being handed out
// stays Ready, and its hand-out is reported again. After one in the Clock, Limiter or Policy the call
// has not taken effect, though AddRateLimited may have counted its failure.
type Config[K comparable] struct {
	// Limiter chooses the delays of retries. Nil is 5ms doubling to 1000s, per key.
	Limiter ratelimit.Limiter[K]
	// Clock tells the time. Nil is real time. If it goes back, open gates stay open and new delays
	// count from the new time. Armed deadlines, the ends of pauses and a wait for a token keep their times.
	Clock Clock
	// Policy says how AddAfter treats the key's pending deadline. Nil is Earliest.
	Policy func(K) Policy
	// Debounce makes a key's events wait for a pause.
	Debounce Debounce
	// Throttle limits how often events run a key.
	Throttle Throttle
	// BackoffEvents makes events wait while the key's retry timer is armed.
	BackoffEvents bool
	// GatedTimers names the triggers whose firings wait, as a poll should: for the key's
	// hold and throttle, and while its retry timer is armed. Other firings pass every gate.
	// They wait for the retry with or without BackoffEvents; "retry" may be listed, and does not wait for
	// its own timer. A key's gated firings share their highest priority, which counts once their gates open.
	GatedTimers []string
	// RetryPolicy says how a failure meets a pending retry. Under Earliest that stays, so
	// events do not grow the backoff. Under Replace each failure counts, and the retry
	// comes a full delay after the latest, unless one that was asked for during the run still stands.
	// AddRateLimited of a key that is not running is under Earliest either way, or events sent through
	// it would put the run off for ever.
	RetryPolicy Policy
	// Interrupts names the triggers on which an event, or a deadline of now, interrupts the
	// key's run unless a gate holds it: see [Queue.RunContext]. List only triggers that a
	// run cannot cause itself. A Throttle also bounds such a loop, but only one of events or
	// of GatedTimers. A deadline that comes due later interrupts nothing, nor does a gate that opens
	// later, so with a Debounce use a deadline of now.
	Interrupts []string
	// Jitter, from 0 to 1, is the fraction of its period by which the first tick of
	// Every may at random come early.
	Jitter float64
	// Pace limits how fast runs start, whatever their cause. It is charged at each
	// hand-out, on the queue's clock. Queues may share one, and a change of its
	// limit is noticed within a second. On a fake clock, change it with SetLimitAt.
	// A limit of rate.Inf is as no limiter, and one that can grant no token stops the runs until it is changed.
	//
	// On a shared limiter the queue reserves at most one token ahead. So once the workers of several queues
	// have all been stuck, the first runs can exceed the burst by one for each queue but the first.
	Pace *rate.Limiter
	// Group names a key's tenant. Within a priority, groups take turns. It is asked
	// each time the key becomes Ready, or is raised while it is; if it panics, the key joins the group "".
	Group func(K) string
	// GroupLimits gives a group's limits, and needs Group. It is asked when a group that the
	// queue is not tracking gets a Ready key; if it panics, the group has none. A group is
	// tracked while it has a Ready or running key or a pause, and until its Pace would be
	// full again, so the rate holds even if each call makes a new limiter. [Queue.RefreshLimits] asks again.
	GroupLimits func(group string) Limits
	// Slow adds workers for quick keys while others hang.
	Slow Slow
	// Observe is told, in order, of every change of a key's State and every raise.
	Observe func(Transition[K])
}

// Limits say when a group's Ready keys may start. Until then they stay Ready, in their
// order, and cost the other groups nothing.
type Limits struct {
	// Running is how many of the group's keys may run at one time; <= 0 is any number. A run counts
	// against the group that its key had when it became Ready, until it ends, even after Remove.
	Running int
	// Pace limits how fast the group's runs start, as Config.Pace does for all; nil is
	// any rate. Groups that share one are served by priority, and take turns within one.
	// A hand-out takes a token from it and from Config.Pace once each has one, or one in all if they are the
	// same. A change is noticed within a second, or a millisecond for each limiter that is waited for if that is longer.
	Pace *rate.Limiter
}

// Slow puts further workers to use for quick keys. Set Running to the number of workers that you have, and
// start a few more. The first Running take any key, in the usual order. The others start a run only while
// some run is slow, and only of a key that is neither slow nor suspect. So no choice of After makes keys wait
// longer than with Running workers alone.
//
// A key is slow from when its run has lasted After, until a run of it ends sooner, or it is Idle or removed.
// When one turns slow, the other keys of its group are suspect until one of the group's runs is quick. No run
// is stopped, so a key that has not been seen to be slow can keep a further worker for one run.
type Slow struct {
	After   time.Duration // a run that lasts this long is slow; 0 turns it off
	Running int           // how many workers take any key; at least 1
}

// Debounce holds a key's events until none has come for Quiet, but for at most Max
// after the first. Max 0 is ten times Quiet, and Quiet 0 turns it off. Once the
// gate is open it stays open until the run.
type Debounce struct {
	Quiet, Max time.Duration
}

// Throttle gives each key a bucket of Burst tokens (0 is one), which gains one per
// Every; Every 0 turns it off. A run that only events and gated timers caused takes a
// token, and both wait while there is none. So a gated poll that is faster than Every is slowed to it.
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

func (p Policy) machine() machine.Policy {
	if p > Replace {
		panic(fmt.Sprintf("wakeq: Policy %d is neither Earliest nor Replace", p))
	}
	return machine.Policy(p)
}

// machine validates c, adds its triggers to names, and returns what the state machine needs.
func (c *Config[K]) machine(names *names, paces *pace.Set) machine.Config[K] {
	const notNegative = "not be negative"
	require(c.Debounce.Quiet >= 0, "Debounce.Quiet", c.Debounce.Quiet, notNegative)
	require(c.Debounce.Max >= 0, "Debounce.Max", c.Debounce.Max, notNegative)
	require(c.Throttle.Every >= 0, "Throttle.Every", c.Throttle.Every, notNegative)
	require(c.Throttle.Burst >= 0, "Throttle.Burst", c.Throttle.Burst, notNegative)
	require(c.Jitter >= 0 && c.Jitter <= 1, "Jitter", c.Jitter, "be from 0 to 1")
	require(c.RetryPolicy <= Replace, "RetryPolicy", c.RetryPolicy, "be Earliest or Replace")
	require(c.GroupLimits == nil || c.Group != nil, "GroupLimits", "set", "come with Group")
	require(c.Slow.After >= 0, "Slow.After", c.Slow.After, notNegative)
	require(c.Slow.After == 0 || c.Slow.Running >= 1, "Slow.Running", c.Slow.Running, "be at least 1")
	if p := c.Pace; p != nil {
		require(pace.CanGrant(p), "Pace", fmt.Sprintf("limit %v, burst %d", p.Limit(), p.Burst()), "be able to grant a token")
	}
	longest := c.Debounce.Max
	if longest == 0 {
		longest = 10 * c.Debounce.Quiet
		if c.Debounce.Quiet > math.MaxInt64/10 {
			longest = math.MaxInt64
		}
	}
	register := func(field string, list []string) (set machine.Set) {
		for _, name := range list {
			id, ok := names.register(name)
			require(name != "", field, fmt.Sprintf("%q", list), "have no empty name")
			require(ok, field, fmt.Sprintf("%q", list), fmt.Sprintf("not make more than %d triggers in all", len(names)))
			set = set.With(id)
		}
		return set
	}
	m := machine.Config[K]{
		Observed:     c.Observe != nil,
		Quiet:        c.Debounce.Quiet,
		Max:          longest,
		Refill:       c.Throttle.Every,
		Burst:        max(c.Throttle.Burst, 1),
		ObserveOnly:  c.Throttle.ObserveOnly,
		Backoff:      c.BackoffEvents,
		Gated:        register("GatedTimers", c.GatedTimers),
		Interrupts:   register("Interrupts", c.Interrupts),
		ReplaceRetry: c.RetryPolicy == Replace,
		Group:        c.Group,
		Limits:       limit.Config{Grouped: c.Group != nil, Slow: limit.Slow(c.Slow)},
	}
	if paces != nil {
		m.Limits.Pace = paces.Whole
	}
	if limits := c.GroupLimits; limits != nil {
		m.Limits.Ask = func(group string) (int, *limit.Pace) {
			l := limits(group)
			return l.Running, paces.For(l.Pace)
		}
	}
	return m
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
