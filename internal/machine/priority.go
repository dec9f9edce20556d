package machine

import "math"

// A priority is one as a record stores it. The few that 16 bits cannot hold are
// in store.widePriorities, until they are set to another.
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
func (m *store[K]) priority(slot int32, of priorityOf, p priority) int {
	if p != wide {
		return int(p)
	}
	return m.widePriority(slot, of)
}

func (m *store[K]) widePriority(slot int32, of priorityOf) int {
	_, c := m.widePriorities.Lookup(wideKey[K]{m.keys.At(slot).Key, of})
	return c.Val
}

// setPriority stores a value in p.
func (m *store[K]) setPriority(slot int32, of priorityOf, p *priority, value int) {
	if int(*p) != value || *p == wide {
		m.changePriority(slot, of, p, value)
	}
}

func (m *store[K]) changePriority(slot int32, of priorityOf, p *priority, value int) {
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
func (m *store[K]) rank(e *entry, due, events bool) (was, now int) {
	if events {
		e.raise = max(e.raise, m.priority(e.slot, ofEvents, e.eventPriority))
	} else if e.events == 0 {
		m.setPriority(e.slot, ofEvents, &e.eventPriority, 0)
	}
	was = m.priority(e.slot, ofKey, e.keyPriority)
	if due && e.state().Due() {
		now = max(e.raise, was)
	} else if due {
		now = e.raise
	}
	m.setPriority(e.slot, ofKey, &e.keyPriority, now)
	return was, now
}
