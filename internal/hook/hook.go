// Package hook gives wakeq's other packages the parts of a queue that package queue does
// not export, because only they need them. It imports machine, series and ratelimit.
package hook

import (
	"math/rand/v2"
	"time"

	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/internal/series"
	"github.com/wakeq/wakeq/ratelimit"
)

// A Queue is a *queue.Queue, seen from inside.
type Queue[K comparable] interface {
	View[K]

	// Report feeds s from now on. It is called at most once. Keys that are due
	// already will leave s without having entered.
	Report(s series.Sink)
	// AdoptLimiter sets the Limiter of a queue that was made with none. It reports
	// false, and does nothing, if the queue has been given one by now.
	AdoptLimiter(l ratelimit.Limiter[K]) bool
	// WithLimiter returns a *queue.Queue that is this one in all but its Limiter.
	WithLimiter(l ratelimit.Limiter[K]) interface{ Add(K) }
	// StandBy is a Pause of its own, which Resume does not end, and whose end leaves a Pause alone.
	StandBy(on bool)
	// Abandon is Done, but the Sample of the run's end has the error.
	Abandon(key K, err error)
	// GiveUp is Finish with no error, also to Await, but it leaves the failure count, and the
	// Sample of the run's end has the error, if any.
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
	// NoteCaller tells the page who is about to give key an event on a trigger: the nearest
	// frames of the stack that are not wakeq's. Without the page it costs one atomic load.
	NoteCaller(key K, trigger string)

	// OrderAsStock is called once, before the queue has a key. Keys then take the places and the
	// priorities that controller-runtime's priority queue gives them, and a lower level gets no turn
	// while a higher one waits.
	//
	// Every event and deadline is a request with the priority that it is given, which for Reset is 0.
	// A deadline of now counts as an event. The ticks of Every are no requests, as stock has none.
	//
	// A deadline takes its place when it fires. That is on time in a queue that reports or is measured. In any
	// other, while every worker is busy, an event may pass the overdue deadlines beyond the first batch.
	OrderAsStock()
	// ShareTurns gives lower levels their share again, from now on. It is cheap to repeat.
	ShareTurns()
}

// A Set is a set of one queue's triggers, a bit for each.
type Set = machine.Set

// Facts are those of one key.
type Facts = machine.Facts

// Early takes a random part off d, of up to the fraction jitter, and leaves at least a nanosecond.
func Early(d time.Duration, jitter float64) time.Duration {
	return max(d-time.Duration(rand.Float64()*jitter*float64(d)), 1)
}

// Of returns the inside of q, which is a *queue.Queue.
func Of[K comparable](q interface{ Add(K) }) Queue[K] { return Open(q).(Queue[K]) }

// Open is Of without its types, which a variable cannot have. Package queue sets it.
var Open func(queue any) any
