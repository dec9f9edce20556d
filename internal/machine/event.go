package machine

import "math"

// A Spot is where a key is, or would be. Any change to the machine voids it.
type Spot struct {
	record *record // or nil
	slot   int32
	hash   uint32
}

// Repeats reports whether key has this event already, so that adding it would change nothing,
// whatever the time. A storm of events is made of those. Otherwise the Spot is for AddAt.
func (m *Machine[K]) Repeats(key K, hash uint32, c Cause) (Spot, bool) {
	slot, cell := m.keys.Find(key, hash)
	if cell == nil {
		return Spot{hash: hash}, false
	}
	r := &cell.Val
	if (r.events & m.repeats).has(c.Trigger) && c.Priority <= m.priority(slot, ofEvents, r.eventPriority) {
		return Spot{r, slot, hash}, true
	}
	if m.Large() {
		m.warmKey(slot)
	}
	return Spot{r, slot, hash}, false
}

// Add records an event.
func (m *Machine[K]) Add(now Time, key K, c Cause) {
	if at, repeats := m.Repeats(key, m.keys.Hash(key), c); !repeats {
		m.AddAt(now, at, key, c)
	}
}

// AddAt is Add for a caller that has asked Repeats.
func (m *Machine[K]) AddAt(now Time, at Spot, key K, c Cause) {
	e := entry{record: at.record, slot: at.slot, raise: math.MinInt}
	switch {
	case m.setTime(now) || m.closed:
		e = m.find(now, key, true)
	case e.record == nil:
		e.slot, e.record = m.insert(key, at.hash)
	}
	if e.record == nil {
		return
	}
	if m.clocked {
		m.gateEvent(&e)
	}
	switch {
	case !m.ranked && c.Priority == 0:
	case m.stock:
		m.claim(&e, c.Priority, true)
	case e.events == 0 || c.Priority > m.priority(e.slot, ofEvents, e.eventPriority):
		m.setPriority(e.slot, ofEvents, &e.eventPriority, c.Priority)
	}
	e.events |= c.Trigger.bit()
	if m.cfg.Interrupts.has(c.Trigger) {
		m.interruptByEvent(&e)
	}
	m.settle(&e)
}
