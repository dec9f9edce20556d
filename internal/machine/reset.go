package machine

import "time"

// This file has what a caller needs that knows more of its triggers than the machine does:
// which of them belong to the object behind a key, and which are no deadlines.

// Classify sets the two kinds of trigger that Config has no exported field for.
func (m *Machine[K]) Classify(prompt, eventful Set) {
	m.cfg.prompt, m.cfg.eventful = prompt.With(OnRetry), eventful
}

// Facts are the sets of triggers that a key has. They are the zero value if it is Idle.
type Facts struct {
	Pending Set // events and firings
	Armed   Set // timers

	Running bool
	// What the run in progress serves. A name that a failed run has carried over is in neither.
	Events, Firings Set
	// Waited is that of the run's hand-out, if durations have been measured since before that.
	Waited time.Duration
}

// Facts returns the key's.
func (m *Machine[K]) Facts(now Time, key K) (f Facts) {
	e := m.find(now, key, false)
	if e.record == nil {
		return f
	}
	f.Pending, f.Armed, f.Running = e.events|e.fired, m.armedTriggers(e.record), e.running()
	if f.Running {
		r := m.run(e.slot)
		f.Events, f.Firings = r.events, r.fired
		if m.dueSince.on {
			f.Waited = r.start.Since(r.due)
		}
	}
	return f
}

// Reset opens the key's gates, and takes away its carried Reason and all that it has of the
// triggers in drop. If it had any, or with always, those in then fire. It reports whether they have.
func (m *Machine[K]) Reset(now Time, key K, drop, then Set, always bool) (fired bool) {
	e := m.find(now, key, always)
	if e.record == nil {
		return false
	}
	fired = !m.closed && (always || (e.events|e.fired|m.armedTriggers(e.record))&drop != 0)
	m.disarmAll(&e, ^drop)
	e.events &^= drop
	e.fired &^= drop
	if s := m.side(e.record); s != nil {
		s.carried, e.untidy = 0, true
		m.openGates(&e, s)
	}
	if fired {
		for t := range then.all {
			m.after(&e, Cause{Trigger: t}, 0, Earliest)
			m.interruptByFiring(&e, t)
		}
	}
	m.settle(&e)
	return fired
}
