package machine

import (
	"math"

	"github.com/wakeq/wakeq/internal/invariants"
)

// Batch is how many overdue alarms one call works off, beside those of its own key.
const Batch = 32 >> (4 * invariants.Tiny)

// readyAhead is how many Ready keys keep the workers busy during a mass expiry.
const readyAhead = 2 * Batch

// An alarm is when a timer fires, a gate opens or a limit needs another look. Alarms with
// equal times ring in the order they were set, except across the one point in 4 billion
// where the sequence number wraps. The zero alarm is not set.
type alarm struct {
	when Time
	seq  uint32
}

func (a alarm) set() bool { return a.seq != 0 }

func (a alarm) before(b alarm) bool { return a.when < b.when || a.when == b.when && a.seq < b.seq }

func (m *Machine[K]) newAlarm(when Time) alarm {
	m.seq = m.seq%math.MaxUint32 + 1
	return alarm{when, m.seq}
}

// A key that has alarms has one entry in Machine.alarms, which is no later than the first
// of them. It may be earlier: an alarm that moves later, or goes while others stay, leaves
// the entry alone, and the key is filed again when that comes up. So most changes of a
// deadline do not touch the heap, which at a million keys saves four cache misses.

// filed returns the key's entry, which is not set if there is none.
func (m *Machine[K]) filed(slot int32) alarm {
	when, seq, _ := m.alarms.Get(slot)
	return alarm{Time(when), uint32(seq)}
}

// fileBy makes the key's entry no later than a.
func (m *Machine[K]) fileBy(slot int32, a alarm) {
	if f := m.filed(slot); !f.set() || a.before(f) {
		m.fileExactly(slot, a)
	}
}

func (m *Machine[K]) fileExactly(slot int32, a alarm) {
	m.alarms.Set(slot, int64(a.when), uint64(a.seq))
}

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

// NextAlarm returns a time before which nothing happens by itself, or Never.
func (m *Machine[K]) NextAlarm() Time { return min(Time(m.alarms.Next()), m.limitAlarms.next) }

// Behind reports whether Expire has work to do. Once the machine is closed,
// every key's alarm is overdue: it rings or is dropped.
func (m *Machine[K]) Behind(now Time) bool {
	return m.NextAlarm() <= now || m.closed && m.alarms.Len() > 0
}

// begin starts a call, and reports whether there were overdue alarms.
func (m *Machine[K]) begin(now Time) (behind bool) {
	m.now, m.latest = now, max(m.latest, now)
	if behind = m.Behind(now); behind {
		m.keepUp()
	}
	return behind
}

// Expire works off one batch of overdue alarms, earliest first.
func (m *Machine[K]) Expire(now Time) {
	m.now, m.latest = now, max(m.latest, now)
	ready := m.counts[Ready]
	for n := 0; n < Batch && m.Behind(now); n++ {
		if n == 1 && m.large() {
			m.warmAlarms()
		}
		slot, ok := m.alarms.First()
		if m.limitAlarms.next <= now && (!ok || m.limitAlarms.first().before(m.filed(slot))) {
			m.ringLimit()
		} else {
			m.ringFiled(slot)
		}
	}
	if m.credit -= m.counts[Ready] - ready; !m.Behind(now) {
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
	if m.credit > 0 || m.counts[Ready] < readyAhead || m.ranked || !m.CanStart() {
		m.Expire(m.now)
	}
}

// earnCredit lets a mass expiry make one more key Ready.
func (m *Machine[K]) earnCredit() { m.credit = min(m.credit+1, Batch) }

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
		m.fire(e, t, t, now)
	default:
		m.ringGate(e, Gate(id-MaxTriggers), now)
	}
	if next, _ := m.firstAlarm(e); next.set() && next != m.filed(e.slot) {
		m.fileExactly(e.slot, next)
	}
	m.settle(e)
}

// Close makes the machine ignore events, timers and holds from now on. Expire then
// rings the keys' alarms that were overdue at this time, and drops the rest.
func (m *Machine[K]) Close(now Time) {
	if !m.closed {
		m.closed, m.closedAt, m.now = true, now, now
	}
}

// dropAlarms takes away all of a key's alarms, for Close, and what waits behind a hold.
func (m *Machine[K]) dropAlarms(e *entry) {
	m.disarmAll(e, 0)
	if s := m.side(e.record); s != nil {
		if s.gates.has(OnHold) {
			e.events, e.fired = 0, e.fired&^m.cfg.Gated
		}
		m.openGates(e, s)
	}
}
