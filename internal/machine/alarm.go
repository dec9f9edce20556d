package machine

import "github.com/wakeq/wakeq/internal/invariants"

// Batch is how many overdue alarms one call works off, beside those of its own key.
// A deadline that has moved later, or was cancelled while its key has another, counts as one at its old time.
const Batch = 32 >> (4 * invariants.Tiny)

// readyAhead is how many Ready keys keep the workers busy during a mass expiry.
const readyAhead = 2 * Batch

// firstAlarm returns the key's first alarm, if it has any, and whose that is.
func (m *Machine[K]) firstAlarm(e *entry) (first alarm, id extraID) {
	if e.inline.mode() != 0 {
		seq, _ := m.inlineDetails(e)
		first, id = m.inlineAlarm(e, seq), extraID(e.inline.trigger())
	}
	if s := m.side(e.record); s != nil {
		for i := s.extras; i != noExtra; {
			x := m.extras.At(i)
			if a := x.alarm(); !first.set() || a.before(first) {
				first, id = a, x.id
			}
			i = x.next
		}
	}
	return first, id
}

// Expire works off one batch of overdue alarms, earliest first.
func (m *Machine[K]) Expire(now Time) {
	m.setTime(now)
	m.ageRuns()
	ready := m.counts[Ready]
	for n := 0; n < Batch && m.Behind(now); n++ {
		if n > 0 && m.Large() {
			m.warmAlarms()
		}
		if slot, ok := m.alarms.First(); m.nextLimit <= now && (!ok || m.nextLimit <= Time(m.alarms.Next())) {
			m.limits.Ring(now)
			m.limitsChanged()
		} else {
			m.ringFiled(slot)
		}
	}
	m.credit -= m.counts[Ready] - ready
	if !m.Behind(now) {
		m.credit = Batch
	}
	m.credit = max(m.credit, 1-Batch)
}

// keepUp is Expire, except that a mass expiry makes keys Ready only as fast as they are handed
// out or added, once the workers have enough. A fresh event then waits behind those few and
// not behind all, and keys are served while they are still in the cache. Alarms that make no
// key Ready are free. With priorities or groups any overdue key may be the next to serve, so
// there it never waits, nor while no key can start.
func (m *Machine[K]) keepUp() {
	m.ageRuns()
	if m.credit > 0 || m.counts[Ready] < readyAhead || m.ranked || !m.CanStart() {
		m.Expire(m.now)
	}
}

// catchUpKey is keepUp, and then rings what that has left of the key's overdue alarms.
func (m *Machine[K]) catchUpKey(key K) {
	m.keepUp()
	if n := len(m.runs); n > 0 {
		if c := m.keys.At(m.runs[n-1].slot); c.Val.inline == 0 && c.Key == key {
			return // it has no alarm
		}
	}
	for m.Behind(m.now) {
		if slot, c := m.keys.Lookup(key); c == nil || !m.ringOverdue(slot) {
			return
		}
	}
}

// earnCredit lets a mass expiry make one more key Ready.
func (m *Machine[K]) earnCredit() {
	if m.credit < Batch {
		m.credit++
	}
}

// ringFiled rings the first alarm of the key whose entry is first, if that is its time.
// Taking one at a time keeps the alarms of all keys in order.
func (m *Machine[K]) ringFiled(slot int32) {
	e := m.entry(slot)
	if a, id := m.firstAlarm(&e); a == m.filed(slot) {
		m.ring(&e, a, id)
	} else {
		m.fileExactly(slot, a)
	}
}

// ringOverdue rings the key's first alarm, if it has one that is overdue, and reports
// whether it did. The key may then have moved or gone.
func (m *Machine[K]) ringOverdue(slot int32) bool {
	e := m.entry(slot)
	a, id := m.firstAlarm(&e)
	if !a.set() || a.when > m.now && !m.closed {
		return false
	}
	m.ring(&e, a, id)
	return true
}

// ring acts on a, the key's first alarm. That is overdue, or else the machine is closed.
func (m *Machine[K]) ring(e *entry, a alarm, id extraID) {
	now := m.now
	if m.closed {
		now = m.closedAt
	}
	switch {
	case a.when > now:
		m.dropAlarms(e)
	case id.isTimer():
		t := m.timer(e, TriggerID(id))
		if m.stock {
			m.claimByDeadline(e, t.alarm)
		}
		m.fire(e, t, t, now)
	default:
		m.ringGate(e, Gate(id-MaxTriggers), now)
	}
	if next, _ := m.firstAlarm(e); next.set() && next != m.filed(e.slot) {
		m.fileExactly(e.slot, next)
	}
	m.settle(e)
}
