package queue

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// A State follows from a key's facts. A key is due if one of its timers has fired,
// or if it has an event and every gate is open. A gated timer's firing counts as
// [Config.GatedTimers] says.
type State uint8

// A key is in the last of these states that holds.
const (
	Idle    State = iota // none of the others
	Waiting              // a timer is armed
	Held                 // an event, or the firing of a gated timer, waits behind a gate
	Ready                // due
	Running              // handed out, with no Done yet
	Dirty                // running and due: it runs again after Done
)

// Status is what the queue knows of a key.
type Status struct {
	State     State
	Pending   Reason    // the events and firings not yet handed out
	Timers    []Timer   // by time, then by name
	Gate      string    // the closed gate that opens last: "hold", "debounce", "throttle", "backoff"; or ""
	NotBefore time.Time // when that gate opens
	Failures  int       // NumRequeues
	Hot       bool      // an event has found the throttle's bucket empty, and it has not been full since
	Group     string    // of a Ready or running key, as Config.Group last answered before the hand-out
	Blocked   string    // why a Ready key may not start: "pause", or else its group's Blocked, or else "slow"; or ""
	Slow      bool      // see [Slow]
	Suspect   bool      // it is Ready, and is not slow itself but treated as if it were
}

// A Timer is an armed timer.
type Timer struct {
	Trigger string
	When    time.Time
	Period  time.Duration // 0 if it fires once
}

// Stats counts keys.
type Stats struct {
	Waiting, Held, Ready, Running, Dirty int // by State, except that Running includes Dirty

	// The keys with an event or a firing behind a gate, whatever their State, by Status.Gate.
	OnHold, Debounced, Throttled, BackingOff int

	Hot int // by Status.Hot

	Paused  bool // between Pause and Resume
	Blocked int  // the Ready keys whose group is blocked, and those in Slow

	Slow     int // the Ready keys that further workers pass over, as they are slow or suspect
	SlowRuns int // the runs that have lasted [Slow.After], or began with a slow or suspect key
}

// Stats returns the counts at one moment, with every overdue timer fired.
func (q *Queue[K]) Stats() (s Stats) {
	q.caughtUp(func() {
		s = Stats{
			Waiting: q.m.Count(machine.Waiting),
			Held:    q.m.Count(machine.Held),
			Ready:   q.m.Count(machine.Ready),
			Running: q.m.Runs(),
			Dirty:   q.m.Count(machine.Dirty),

			OnHold:     q.m.Gated(machine.OnHold),
			Debounced:  q.m.Gated(machine.Debounce),
			Throttled:  q.m.Gated(machine.Throttle),
			BackingOff: q.m.Gated(machine.Backoff),
			Hot:        q.m.Hot(),

			Paused:  q.m.Limits().Paused(),
			Blocked: q.m.Limits().Blocked(q.m.Count(machine.Ready)),

			Slow:     q.m.Limits().SlowBlocked(),
			SlowRuns: q.m.Limits().SlowRuns(),
		}
	})
	return s
}

// Now returns the time on the queue's Clock, which the times in a Status are on.
func (q *Queue[K]) Now() time.Time { return q.clock.wall() }

// Explain returns key's Status. During a mass expiry, its Blocked may still name a pause or a pace that has just ended.
func (q *Queue[K]) Explain(key K) Status {
	q.lock()
	defer q.unlock()
	now, origin := q.clock.readOrigin()
	q.noteQuery(now)
	var buf [4]machine.Timer
	return q.status(key, q.m.Explain(now, key, buf[:0]), origin, nil)
}

// status puts the timers in room, if they fit.
func (q *Queue[K]) status(key K, m machine.Status, origin time.Time, room []Timer) Status {
	s := Status{State: State(m.State), Pending: q.names.reason(m.Pending), Failures: q.NumRequeues(key)}
	s.Hot, s.Group, s.Blocked = m.Hot, m.Group, q.blocked(m)
	s.Slow, s.Suspect = m.Slow, m.Suspect
	if m.Gate != machine.NoGate {
		s.Gate, s.NotBefore = m.Gate.String(), origin.Add(time.Duration(m.Opens))
	}
	if len(m.Timers) > 0 {
		s.Timers = slices.Grow(room, len(m.Timers))[:0:len(m.Timers)]
	}
	for _, t := range m.Timers {
		s.Timers = append(s.Timers, Timer{q.names[t.Trigger], origin.Add(time.Duration(t.When)), t.Period})
	}
	slices.SortFunc(s.Timers, func(a, b Timer) int {
		return cmp.Or(a.When.Compare(b.When), cmp.Compare(a.Trigger, b.Trigger))
	})
	return s
}

func (q *core[K]) blocked(m machine.Status) string {
	if m.State == machine.Ready && q.m.Limits().Paused() {
		return "pause"
	}
	return m.Blocker.String()
}

// All yields the keys that are not Idle, in no order. It yields exactly once every
// key that is never Idle during the loop; others may be missed or repeated.
//
// It releases the lock between batches, so a Status may be a batch old, and the
// loop's body may call the queue. The memory of keys that leave during the loop is
// given back when it ends.
func (q *Queue[K]) All() iter.Seq2[K, Status] {
	return func(yield func(K, Status) bool) {
		var buf [4]machine.Timer
		var room []Timer // shared by many keys, to spare the collector
		var found pairs[K, Status]
		q.walk(0, q.m.Slots, func(slot int32, origin time.Time) {
			if key, st := q.m.Visit(slot, buf[:0]); st.State != machine.Idle {
				n := len(st.Timers)
				if n > len(room) {
					room = make([]Timer, 2*machine.MaxTriggers)
				}
				found.add(key, q.status(key, st, origin, room[:0:n]))
				room = room[n:]
			}
		}, func() bool { return found.flush(yield) })
	}
}
