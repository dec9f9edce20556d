package machine

import (
	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/order"
)

// This file passes calls on to package limit, which alone says whether a Ready key may start.

// Limits returns them, for queries.
func (m *Machine[K]) Limits() *limit.Set { return &m.limits }

// limitsChanged follows each call that may have moved the first of the limits' alarms.
func (m *Machine[K]) limitsChanged() {
	if next := m.limits.NextAlarm(); next != m.nextLimit {
		m.nextLimit = next
		m.updateNext()
	}
}

// CanStart reports whether Choose might find a key, with no further alarm.
func (m *Machine[K]) CanStart() bool { return m.limits.CanStart(m.counts[Ready]) }

// Exhausted reports whether the machine is closed, and every Ready key, if any, is behind a pause.
// If it is Behind, that may be a pause that has ended.
func (m *Machine[K]) Exhausted() bool {
	return m.closed && m.alarms.Len() == 0 && m.limits.AllPaused(m.counts[Ready])
}

// ChangeLimits works off a batch of alarms, and returns the limits for a call that changes them.
func (m *Machine[K]) ChangeLimits(now Time) *limit.Set {
	if m.setTime(now) {
		m.keepUp()
	}
	return &m.limits
}

// Read answers limit.Set.Unread.
func (m *Machine[K]) Read(p *limit.Pace, r limit.Reading) {
	m.limits.Read(p, r)
	m.limitsChanged()
}

// Unsettled reports whether the call has left anything to do: Effects, a limiter to read, or SettleGroups.
func (m *Machine[K]) Unsettled() bool {
	return len(m.changes)|len(m.Notices) != 0 || m.limits.Unsettled()
}

// SettleGroups ends a call: it asks for the groups of the keys that have become Ready, and then
// settles the groups that have changed. It is a step of its own so that the callbacks run only
// when the machine is whole, and so that a group outlasts a key's move from one lane to another.
func (m *Machine[K]) SettleGroups() {
	if !m.limits.Unsettled() {
		return
	}
	defer func() {
		m.limits.Settle(m.now, m.pins > 0)
		m.limitsChanged()
	}()
	for slot, ok := m.limits.Order.Unassigned(); ok; slot, ok = m.limits.Order.Unassigned() {
		m.join(slot)
	}
}

// Regroup sends a Ready key back to the inbox, if Config.Group no longer names its group.
func (m *Machine[K]) Regroup(now Time, key K) {
	e := m.find(now, key, false)
	if e.record == nil || e.state() != Ready || m.limits.Order.GroupOf(e.slot) == order.NoGroup {
		return
	}
	if m.cfg.Group(key) == m.limits.Name(m.limits.Order.GroupOf(e.slot)) {
		return
	}
	m.limits.Leave(e.slot, e.kind())
	if priority := m.priority(e.slot, ofKey, e.keyPriority); m.limits.Order.Numbered() {
		m.insertNumbered(&e, priority)
	} else {
		m.limits.Order.Push(e.slot, priority)
	}
}

func (m *Machine[K]) join(slot int32) {
	c, name := m.keys.At(slot), ""
	defer func() { // also if Group panics, or this key would stop all others
		m.limits.Join(slot, name, m.priority(slot, ofKey, c.Val.keyPriority), c.Val.kind())
	}()
	name = m.cfg.Group(c.Key)
}
