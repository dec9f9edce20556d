package machine

import "math"

// A priority is one as a record stores it. The few that 16 bits cannot hold are
// in Machine.widePriorities, until they are set to another.
type priority int16

const wide priority = math.MinInt16

// A priorityOf says which of a key's priorities is meant: a timer's, by its
// TriggerID, or one of these.
type priorityOf uint8

const (
	ofKey priorityOf = MaxTriggers + iota
	ofEvents
	ofGated
)

type wideKey[K comparable] struct {
	key K
	of  priorityOf
}

// priority returns the value of p, which the key in the slot has stored.
func (m *Machine[K]) priority(slot int32, of priorityOf, p priority) int {
	if p != wide {
		return int(p)
	}
	return m.widePriority(slot, of)
}

func (m *Machine[K]) widePriority(slot int32, of priorityOf) int {
	_, c := m.widePriorities.Lookup(wideKey[K]{m.keys.At(slot).Key, of})
	return c.Val
}

// setPriority stores a value in p.
func (m *Machine[K]) setPriority(slot int32, of priorityOf, p *priority, value int) {
	if int(*p) != value || *p == wide {
		m.changePriority(slot, of, p, value)
	}
}

func (m *Machine[K]) changePriority(slot int32, of priorityOf, p *priority, value int) {
	m.ranked = true
	if value <= int(wide) || value > math.MaxInt16 {
		_, c := m.widePriorities.Put(wideKey[K]{m.keys.At(slot).Key, of})
		*p, c.Val = wide, value
		return
	}
	if *p == wide {
		m.widePriorities.Discard(wideKey[K]{m.keys.At(slot).Key, of})
	}
	*p = priority(value)
}

// rank gives the key the highest priority among its causes since it became due, or 0 if it is
// not due, and returns the one before too. Its events count if they get through the gates.
func (m *Machine[K]) rank(e *entry, due, events bool) (was, now int) {
	if events {
		e.raise = max(e.raise, m.priority(e.slot, ofEvents, e.eventPriority))
	} else if e.events == 0 {
		m.setPriority(e.slot, ofEvents, &e.eventPriority, 0)
	}
	if was = m.priority(e.slot, ofKey, e.keyPriority); due {
		if now = e.raise; e.state.Due() {
			now = max(now, was)
		}
	}
	m.setPriority(e.slot, ofKey, &e.keyPriority, now)
	return was, now
}
