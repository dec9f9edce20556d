package queue

import (
	"fmt"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/machine"
)

// A Trigger is a named reason to run keys. It owns at most one timer for each key.
// Get one from [Queue.Trigger]; the methods of the zero value panic.
type Trigger[K comparable] struct {
	q     *Queue[K]
	cause machine.Cause
}

// Trigger returns the trigger with this name, which is the same one each time. Three
// are built in: "add", "after" and "retry", for Add, AddAfter and AddRateLimited.
//
// Names are meant to be constants. Trigger panics on an empty one, and on a 33rd.
func (q *Queue[K]) Trigger(name string) Trigger[K] {
	if name == "" {
		panic("wakeq: a trigger's name is empty: names are meant to be constants")
	}
	q.lock()
	defer q.mu.Unlock()
	id, ok := q.names.register(name)
	if !ok {
		panic(fmt.Sprintf("wakeq: no room for the trigger %q: a queue has at most %d, and names are meant to be constants",
			name, len(q.names)))
	}
	return Trigger[K]{q, machine.Cause{Trigger: id}}
}

func (t Trigger[K]) queue() *Queue[K] {
	if t.q == nil {
		panic("wakeq: this Trigger is not set: get it from Queue.Trigger")
	}
	return t.q
}

// WithPriority returns the same trigger, with the same name and timers, whose events
// and deadlines have priority p. Higher runs first, and the default is 0.
func (t Trigger[K]) WithPriority(p int) Trigger[K] {
	t.cause.Priority = p
	return t
}

// Add records an event for key.
func (t Trigger[K]) Add(key K) { t.queue().add(key, t.cause) }

// After gives the trigger's timer for key the deadline d from now. With d <= 0 the
// deadline is now: it goes through the policy, and fires at once.
// On a periodic timer After moves the next tick, and the grid with it.
//
// Time saturates 292 years after the queue was made, and such a deadline never fires.
func (t Trigger[K]) After(key K, d time.Duration, p Policy) {
	t.queue().after(key, t.cause, d, p.machine())
}

// At is After with the time from now until when. Setting the wall clock afterwards
// does not move the deadline.
func (t Trigger[K]) At(key K, when time.Time, p Policy) {
	policy := p.machine()
	t.queue().lock()
	defer t.q.unlock()
	now := t.q.clock.wall()
	t.q.m.After(t.q.clock.convert(now), key, t.cause, when.Sub(now), policy)
	t.q.noteMove(key, t.cause.Trigger)
}

// Every makes the trigger's timer for key tick on a fixed grid; missed ticks merge
// into one. Calling it again with the same period changes nothing, so a reconciler
// may call it on every run. A first or new period ticks next after one period, less
// the Jitter, or at the armed time if that is nearer. A period <= 0 is Cancel.
func (t Trigger[K]) Every(key K, period time.Duration) {
	if period <= 0 {
		t.Cancel(key)
		return
	}
	first := period
	if j := t.queue().cfg.Jitter; j > 0 {
		first = hook.Early(period, j)
	}
	t.queue().lock()
	defer t.q.unlock()
	t.q.m.Every(t.q.clock.read(), key, t.cause, period, first)
	t.q.noteMove(key, t.cause.Trigger)
}

// Cancel takes away the trigger's timer for key, its unserved firing, and its name
// from the Reason that a failed run left behind. It reports whether there was any of
// these. It never touches an event.
func (t Trigger[K]) Cancel(key K) bool {
	t.queue().lock()
	defer t.q.unlock()
	had := t.q.m.Cancel(t.q.now(), key, t.cause.Trigger)
	t.q.noteMove(key, t.cause.Trigger)
	return had
}
