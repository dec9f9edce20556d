package machine

import (
	"github.com/wakeq/wakeq/heap"
	"github.com/wakeq/wakeq/internal/invariants"
)

// batch is how many overdue alarms one call works off, beside those of its own key.
const batch = 32 >> (4 * invariants.Tiny)

// plenty is how many Ready keys keep the workers busy.
const plenty = 2 * batch

// An alarm is when a timer fires or a gate opens. Alarms with equal times ring in
// the order they were set, except across the one point in 68 billion where the
// sequence number wraps. The zero alarm is not set.
type alarm struct {
	when Time
	seq  uint64
}

func (a alarm) set() bool { return a.seq != 0 }

// earlier returns whichever of a and b is set and rings first.
func (a alarm) earlier(b alarm) alarm {
	if b.set() && (!a.set() || b.when < a.when || b.when == a.when && b.seq < a.seq) {
		return b
	}
	return a
}

func (m *Machine[K]) newAlarm(when Time) alarm {
	m.seq = m.seq%heap.MaxSeq + 1
	return alarm{when, m.seq}
}

// schedule files a key that has a side record under its first alarm.
func (m *Machine[K]) schedule(slot int32, s *side) {
	var first alarm
	for i := range s.timers {
		first = first.earlier(s.timers[i].alarm)
	}
	first = first.earlier(s.hold).earlier(s.quiet).earlier(s.refill)
	switch {
	case first == s.alarm:
	case first.set():
		m.alarms.Set(slot, int64(first.when), first.seq)
	default:
		m.alarms.Remove(slot)
	}
	s.alarm = first
}

// NextAlarm returns when something next happens by itself, or Never.
func (m *Machine[K]) NextAlarm() Time { return Time(m.alarms.Next()) }

// Behind reports whether Expire has work to do. Once the machine is closed,
// every alarm is overdue: it rings or is dropped.
func (m *Machine[K]) Behind(now Time) bool {
	return m.alarms.Len() > 0 && (m.closed || m.NextAlarm() <= now)
}

// Expire works off one batch of overdue alarms, earliest first.
func (m *Machine[K]) Expire(now Time) {
	m.now = now
	for n := 0; n < batch && m.Behind(now); n++ {
		if n == 1 && m.large() {
			m.warmAlarms()
		}
		slot, _ := m.alarms.First()
		m.ring(slot)
	}
	m.resume = 0
	if m.Behind(now) {
		m.resume = m.takes + batch
	}
}

// keepUp is Expire, except that in a plain queue a mass expiry goes on only as fast as
// keys are handed out, once the workers have plenty. A fresh event then waits behind
// those few and not behind all, and keys are served while still in the cache. With
// priorities or groups any overdue key may be the next to serve, so it does not wait.
func (m *Machine[K]) keepUp() {
	if m.takes >= m.resume || m.counts[Ready] < plenty || m.order != nil {
		m.Expire(m.now)
	}
}

// overdue reports whether the key in the slot has an alarm that Expire would ring.
func (m *Machine[K]) overdue(slot int32) bool {
	if m.keys.At(slot).Val.timer == noTimer {
		return false
	}
	when, _, ok := m.alarms.Get(slot)
	return ok && (m.closed || Time(when) <= m.now)
}

// ring acts on the key's first alarm, which is overdue. Taking one at a time
// keeps the alarms of all keys in order.
func (m *Machine[K]) ring(slot int32) {
	e := m.entry(slot)
	now := m.now
	if m.closed {
		now = m.closedAt
	}
	t, isTimer := m.firstAlarm(&e)
	switch {
	case t.when > now:
		m.strip(&e)
	case isTimer:
		m.fire(&e, t, now)
	default:
		m.openGate(m.side(e.record), now)
	}
	m.settle(&e)
}

// firstAlarm returns the timer that has the key's first alarm. If no timer has
// it, it returns only the alarm, and false.
func (m *Machine[K]) firstAlarm(e *entry) (timer, bool) {
	s := m.side(e.record)
	if s == nil {
		return m.inlineTimer(e), true
	}
	for _, t := range s.timers {
		if t.alarm == s.alarm {
			return t, true
		}
	}
	return timer{alarm: s.alarm}, false
}

// Close makes the machine ignore events, timers and holds from now on. Expire
// then rings the alarms that were overdue at this time, and strips the rest.
func (m *Machine[K]) Close(now Time) {
	if !m.closed {
		m.closed, m.closedAt = true, now
	}
}

// strip takes away all of a key's alarms, for Close.
func (m *Machine[K]) strip(e *entry) {
	m.disarm(e, ^Set(0))
	if s := m.side(e.record); s != nil {
		if s.hold.set() {
			e.events = 0
		}
		m.openGates(s)
	}
}
