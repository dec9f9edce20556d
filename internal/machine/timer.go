package machine

import (
	"slices"
	"time"
)

// A timer is one trigger's deadline for one key.
type timer struct {
	alarm
	Cause
	period time.Duration // 0 if it fires once
}

// After gives the trigger's timer the deadline now+d, or now if d is negative.
// Unless replace is set, an armed time that is no later stays.
func (m *Machine[K]) After(now Time, key K, c Cause, d time.Duration, replace bool) {
	e := m.find(now, key, true)
	if e.record == nil {
		return
	}
	m.after(&e, c, d, replace)
	m.settle(&e)
}

// after is the one place where a new deadline meets a pending one.
func (m *Machine[K]) after(e *entry, c Cause, d time.Duration, replace bool) {
	when := m.now.Add(max(d, 0))
	t, armed := m.timer(e, c.Trigger)
	if replace {
		m.retract(e, c.Trigger)
	} else if armed {
		c.Priority = max(c.Priority, t.Priority)
	}
	t.Cause = c
	moved := replace || !armed || when < t.when
	if moved {
		t.alarm = m.newAlarm(when)
	}
	m.asked(e, c.Trigger, moved)
	if t.when <= m.now {
		m.fire(e, t, m.now)
	} else {
		m.arm(e, t)
	}
}

// Every makes the trigger's timer periodic, unless it has this period already.
// It ticks next at now+first or the armed time, whichever is nearer. Both
// durations are positive.
func (m *Machine[K]) Every(now Time, key K, c Cause, period, first time.Duration) {
	e := m.find(now, key, true)
	if e.record == nil {
		return
	}
	t, armed := m.timer(&e, c.Trigger)
	moved := t.period != period && (!armed || now.Add(first) < t.when)
	if moved {
		t.alarm = m.newAlarm(now.Add(first))
	}
	if t.period != period {
		t.Cause, t.period = c, period
		m.arm(&e, t)
	}
	m.asked(&e, c.Trigger, moved)
	m.settle(&e)
}

// Cancel takes away the trigger's timer and what retract does, and reports
// whether there was anything.
func (m *Machine[K]) Cancel(now Time, key K, t TriggerID) bool {
	e := m.find(now, key, false)
	if e.record == nil {
		return false
	}
	armed, retracted := m.disarm(&e, t.bit()), m.retract(&e, t)
	m.settle(&e)
	return armed || retracted
}

// retract takes away the trigger's unserved firing, and its name from the
// Reason that a failed run has left behind. It reports whether there was either.
func (m *Machine[K]) retract(e *entry, t TriggerID) bool {
	had := e.fired
	e.fired &^= t.bit()
	if s := m.side(e.record); s != nil {
		had |= s.carried
		s.carried &^= t.bit()
	}
	return had&t.bit() != 0
}

// fire records a firing of t, and arms its first tick after now if it has a period.
func (m *Machine[K]) fire(e *entry, t timer, now Time) {
	m.firing(e, t.Cause, t.when)
	if t.Trigger == OnRetry && e.running() {
		r := &m.runs[e.next]
		r.retryFired = r.retryFired || r.retryArmed
	}
	if t.period == 0 {
		m.disarm(e, t.Trigger.bit())
		return
	}
	t.when, _ = nextTick(t.when, now, t.period)
	m.arm(e, t)
}

func (m *Machine[K]) firing(e *entry, c Cause, deadline Time) {
	if m.measuring && e.fired == 0 {
		m.stamps.Reserve(e.slot).deadline = deadline - m.measuredAt
	}
	e.fired |= c.Trigger.bit()
	e.raise = max(e.raise, c.Priority)
}

// timer returns the trigger's timer, or the zero timer and false.
func (m *Machine[K]) timer(e *entry, id TriggerID) (timer, bool) {
	if e.timer == uint8(id)+1 {
		return m.inlineTimer(e), true
	}
	if s := m.side(e.record); s != nil {
		if i := s.index(id); i >= 0 {
			return s.timers[i], true
		}
	}
	return timer{}, false
}

func (s *side) index(id TriggerID) int {
	for i := range s.timers {
		if s.timers[i].Trigger == id {
			return i
		}
	}
	return -1
}

// arm stores t in place of its trigger's timer.
func (m *Machine[K]) arm(e *entry, t timer) {
	if (e.timer == noTimer || e.timer == uint8(t.Trigger)+1) && t.fitsInline() {
		e.setInline(t)
		m.alarms.Set(e.slot, int64(t.when), t.seq)
		return
	}
	s := m.spill(e)
	if i := s.index(t.Trigger); i >= 0 {
		s.timers[i] = t
	} else {
		s.timers = append(s.timers, t)
	}
}

// disarm takes away the timers of some triggers, and reports whether there were any.
func (m *Machine[K]) disarm(e *entry, triggers Set) bool {
	if s := m.side(e.record); s != nil {
		n := len(s.timers)
		s.timers = slices.DeleteFunc(s.timers, func(t timer) bool { return triggers&t.Trigger.bit() != 0 })
		return len(s.timers) < n
	}
	if e.timer == noTimer || triggers&TriggerID(e.timer-1).bit() == 0 {
		return false
	}
	e.timer = noTimer
	return m.alarms.Remove(e.slot)
}
