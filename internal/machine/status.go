package machine

import "time"

// A Status is the facts of a key.
type Status struct {
	State   State
	Pending Set
	Timers  []Timer // in no order
	Gate    Gate
	Opens   Time
	Hot     bool
}

// A Timer is an armed timer.
type Timer struct {
	Trigger TriggerID
	When    Time
	Period  time.Duration
}

// Explain returns the key's Status, with its timers appended to buf.
func (m *Machine[K]) Explain(now Time, key K, buf []Timer) Status {
	e := m.find(now, key, false)
	if e.record == nil {
		return Status{}
	}
	return m.status(&e, buf)
}

func (m *Machine[K]) status(e *entry, buf []Timer) Status {
	st := Status{State: e.state, Pending: e.events | e.fired, Timers: buf}
	st.Gate, st.Opens = m.lastGate(e)
	if s := m.side(e.record); s != nil {
		st.Hot = s.hot
		for _, t := range s.timers {
			st.Timers = append(st.Timers, Timer{t.Trigger, t.when, t.period})
		}
	} else if e.timer != noTimer {
		t := m.inlineTimer(e)
		st.Timers = append(st.Timers, Timer{t.Trigger, t.when, t.period})
	}
	return st
}

// Pin keeps every key in its slot until Unpin, for Visit.
func (m *Machine[K]) Pin() { m.pins++ }

// Unpin undoes one Pin. The caller should then Compact until that reports false.
func (m *Machine[K]) Unpin() { m.pins-- }

// Slots returns a bound above every key's slot.
func (m *Machine[K]) Slots() int32 { return m.keys.Top() }

// Visit is Explain for whichever key is in a slot. If there is none, the state is
// Idle. It works at the time of the last Expire, and the machine must be pinned.
func (m *Machine[K]) Visit(slot int32, buf []Timer) (key K, st Status) {
	for slot < m.keys.Top() && m.keys.Used(slot) {
		if !m.Behind(m.now) || !m.overdue(slot) {
			e := m.entry(slot)
			return m.keys.At(slot).Key, m.status(&e, buf)
		}
		m.ring(slot)
	}
	return key, st
}
