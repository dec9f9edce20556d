package machine

import (
	"time"

	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/order"
)

// A Status is the facts of a key.
type Status struct {
	State   State
	Pending Set
	Timers  []Timer // in no order
	Gate    Gate
	Opens   Time
	Hot     bool
	Slow    bool
	Suspect bool
	Group   string        // of a Ready or running key
	Blocker limit.Blocker // of a Ready key
	Since   Time          // when a key that is due became so, if the machine measures that
}

// A Timer is an armed timer.
type Timer struct {
	Trigger TriggerID
	When    Time
	Period  time.Duration
}

// Explain returns the key's Status, with its timers appended to buf. It calls SettleGroups.
func (m *Machine[K]) Explain(now Time, key K, buf []Timer) Status {
	e := m.find(now, key, false)
	if e.record == nil {
		return Status{}
	}
	m.SettleGroups()
	return m.status(&e, buf)
}

func (m *Machine[K]) status(e *entry, buf []Timer) Status {
	st := Status{State: e.state(), Pending: e.events | e.fired, Timers: buf, Slow: e.kind() == order.Slow}
	toEvents, toFirings := m.closedGates(e.record)
	st.Gate, st.Opens = m.lastGate(e, toEvents|toFirings)
	if s := m.side(e.record); s != nil {
		st.Hot = s.hot
	}
	for id := range m.armedTriggers(e.record).all {
		d := m.deadline(e, id)
		st.Timers = append(st.Timers, Timer{id, d.when, d.period})
	}
	switch {
	case e.running():
		st.Group = m.limits.Name(m.run(e.slot).group)
	case st.State == Ready:
		st.Group, st.Blocker = m.limits.Name(m.limits.Order.GroupOf(e.slot)), m.limits.Blocker(e.slot, e.kind())
		st.Suspect = !st.Slow && m.limits.Suspect(e.slot)
	}
	st.Since = m.dueSince.get(e.slot)
	return st
}

// Pin keeps every key and group in its slot until Unpin, for Visit and VisitGroup.
func (m *Machine[K]) Pin() { m.pins++ }

// Unpin undoes one Pin. The caller should then Compact until that reports false.
func (m *Machine[K]) Unpin() { m.pins-- }

// Slots returns a bound above every key's slot.
func (m *Machine[K]) Slots() int32 { return m.keys.Top() }

// Visit is Explain for whichever key is in a slot. If there is none, the state is
// Idle. It works at the time of the last Expire, and the machine must be pinned.
func (m *Machine[K]) Visit(slot int32, buf []Timer) (key K, st Status) {
	if !m.catchUp(slot) {
		return key, st
	}
	m.SettleGroups()
	e := m.entry(slot)
	return m.keys.At(slot).Key, m.status(&e, buf)
}

// catchUp rings the overdue alarms of the key in a slot, and reports whether there is one then.
func (m *Machine[K]) catchUp(slot int32) bool {
	for slot < m.keys.Top() && m.keys.Used(slot) {
		if !m.Behind(m.now) || !m.ringOverdue(slot) {
			return true
		}
	}
	return false
}

// VisitGroup is limit.Set.Visit, at the time of the last Expire.
func (m *Machine[K]) VisitGroup(slot int32) (limit.GroupStatus, bool) {
	return m.limits.Visit(m.now, slot, m.counts[Ready], len(m.runs))
}
