package queue

import (
	"iter"
	"time"

	"github.com/wakeq/wakeq/internal/limit"
)

// Pause stops the hand-outs until Resume. Everything else goes on. Pauses do not nest.
//
// Once a paused queue has shut down, Get and Next report that at once, and the Ready keys
// stay where they are. A later Resume lets a new call have them.
func (q *Queue[K]) Pause() { q.pause(&q.paused, true) }

// Resume ends a Pause, but no PauseGroup.
func (q *Queue[K]) Resume() { q.pause(&q.paused, false) }

func (q *core[K]) pause(which *bool, on bool) {
	q.lock()
	defer q.unlock()
	now := q.now()
	*which = on
	q.m.ChangeLimits(now).Pause(now, q.paused || q.standsBy)
	q.deserted = q.deserted && on
}

// PauseGroup blocks the group until d from now, in place of any earlier pause, even a longer one.
// A d <= 0 ends the pause, and the largest Duration lasts until it is ended. Runs in progress go on.
//
// The group need not have keys yet. Without [Config.Group], every key is in the group "",
// so that is a timed pause of the whole queue.
func (q *Queue[K]) PauseGroup(group string, d time.Duration) {
	q.lock()
	defer q.unlock()
	now := q.clock.read()
	q.m.ChangeLimits(now).PauseGroup(now, group, d, false)
	q.deserted = q.deserted && d > 0
}

// PauseGroupAtLeast is PauseGroup, but leaves a pause alone that would last longer. So a circuit
// breaker's minute cannot cut short a ban of an hour. With d <= 0 it does nothing.
func (q *Queue[K]) PauseGroupAtLeast(group string, d time.Duration) {
	q.lock()
	defer q.unlock()
	now := q.clock.read()
	q.m.ChangeLimits(now).PauseGroup(now, group, d, true)
}

// RefreshLimits asks [Config.GroupLimits] for the group's limits again, and they count at once. Runs in
// progress go on, even over a lower cap. A new limiter brings its own tokens. For a group that has not
// been asked for since it was last idle, it does nothing: its next Ready key will ask.
func (q *Queue[K]) RefreshLimits(group string) {
	q.lock()
	defer q.unlock()
	q.m.ChangeLimits(q.now()).AskAgain(group)
}

// GroupStatus is what the queue knows of a group.
type GroupStatus struct {
	Ready, Running int       // keys; Running includes Dirty
	Limit          int       // Limits.Running, or 0
	Blocked        string    // "group-pause", "group-running" or "group-pace", the first that holds; or ""
	PausedUntil    time.Time // zero if it is not paused
	Slow           int       // the Ready keys that are slow or suspect, whether or not a worker is free for them
	Suspect        bool      // its keys are suspect: see [Slow]
}

// Groups yields each group that has a Ready or running key or a pause, in no order.
// It releases the lock between batches, on the terms of [Queue.All].
func (q *Queue[K]) Groups() iter.Seq2[string, GroupStatus] {
	return func(yield func(string, GroupStatus) bool) {
		q.caughtUp(func() {})
		var found pairs[string, GroupStatus]
		q.walk(-1, q.m.Limits().Slots, func(slot int32, origin time.Time) {
			g, ok := q.m.VisitGroup(slot)
			if !ok {
				return
			}
			s := GroupStatus{Ready: g.Ready, Running: g.Running, Limit: g.Limit, Blocked: g.Blocker.String(), Slow: g.Slow, Suspect: g.Suspect}
			if g.Blocker == limit.GroupPause {
				s.PausedUntil = origin.Add(time.Duration(g.PausedUntil))
			}
			found.add(g.Name, s)
		}, func() bool { return found.flush(yield) })
	}
}
