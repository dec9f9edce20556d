package machine

import "time"

// A timer is one trigger's deadline for one key.
type timer struct {
	alarm
	Cause
	period time.Duration // 0 if it fires once

	// A periodic timer is parked once a tick finds its last firing unserved. Further ticks
	// could change nothing, so it has no alarm, and its time is worked out when asked for.
	parked bool
}

// A Policy says how a new deadline meets the armed one.
type Policy uint8

// The policies. Package queue documents them.
const (
	Earliest Policy = iota
	Replace
)

// A deadline is what a Policy looks at of a timer.
type deadline struct {
	when     Time
	priority int
	period   time.Duration
	armed    bool
}

// meet is how a new deadline meets the pending one: it says whether the time moves, and what the priority becomes.
func (p Policy) meet(old deadline, when Time, priority int) (moves bool, _ int) {
	if old.armed && p != Replace {
		priority = max(priority, old.priority)
	}
	return !old.armed || p != Earliest || when < old.when, priority
}

// After gives the trigger's timer the deadline now+d, or now if d is negative.
func (m *Machine[K]) After(now Time, key K, c Cause, d time.Duration, p Policy) {
	e := m.find(now, key, true)
	if e.record == nil && c.Trigger == OnRetry {
		m.refuseRetry(key)
	}
	if e.record == nil || !m.after(&e, c, d, p) {
		return
	}
	if d <= 0 {
		m.interruptByFiring(&e, c.Trigger)
	}
	m.settle(&e)
}

// after reports whether it has changed anything. Most deadlines meet a nearer one, and do not.
func (m *Machine[K]) after(e *entry, c Cause, d time.Duration, p Policy) bool {
	when, pending := m.now.Add(max(d, 0)), m.deadline(e, c.Trigger)
	moves, priority := p.meet(pending, when, c.Priority)
	if c.Trigger == OnRetry {
		m.noteRetryAsked(e, moves)
	}
	if e.running() && d > 0 {
		m.noteAsked(e.slot, c.Trigger)
	}
	if m.stock {
		m.claim(e, c.Priority, d <= 0)
	} else if !moves && priority == pending.priority {
		return false
	}
	old := m.timer(e, c.Trigger)
	if p != Earliest {
		m.retract(e, c.Trigger)
	}
	t := timer{alarm: old.alarm, Cause: Cause{c.Trigger, priority}, period: old.period}
	if moves {
		t.alarm = m.newAlarm(when)
	}
	if m.stock {
		t.seq = m.claims.Get(e.slot)
	}
	if t.when <= m.now {
		m.fire(e, old, t, m.now)
	} else {
		m.arm(e, old, t)
	}
	return true
}

// Every makes the trigger's timer periodic, unless it has this period already. Its next tick,
// at now+first, meets the armed time under Earliest. Both durations are positive.
func (m *Machine[K]) Every(now Time, key K, c Cause, period, first time.Duration) {
	e := m.find(now, key, true)
	if e.record == nil {
		return
	}
	pending := m.deadline(&e, c.Trigger)
	moves, _ := Earliest.meet(pending, now.Add(first), c.Priority)
	if c.Trigger == OnRetry {
		m.noteRetryAsked(&e, moves && pending.period != period)
	}
	if pending.period == period {
		return
	}
	old := m.timer(&e, c.Trigger)
	t := timer{alarm: old.alarm, Cause: c, period: period}
	if moves {
		t.alarm = m.newAlarm(now.Add(first))
	}
	m.arm(&e, old, t)
	m.settle(&e)
}

// Cancel takes away the trigger's timer and what retract does, and reports
// whether there was anything.
func (m *Machine[K]) Cancel(now Time, key K, t TriggerID) bool {
	e := m.find(now, key, false)
	if e.record == nil {
		return false
	}
	armed, retracted := m.disarm(&e, t), m.retract(&e, t)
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
		s.carried, e.untidy = s.carried&^t.bit(), true
	}
	return had.has(t)
}

// fire records a firing of t, which takes the place of old, and arms its first tick
// after now if it has a period.
func (m *Machine[K]) fire(e *entry, old, t timer, now Time) {
	// The retry timer is a gate too, so its ticks always matter. And only while the clock
	// has not gone back does store.latest tell how far a parked timer has ticked.
	t.parked = e.fired.has(t.Trigger) && t.Trigger != OnRetry && now == m.latest

	m.recordFiring(e, t.Cause, t.when)
	if t.Trigger == OnRetry && e.running() && m.run(e.slot).retry == retryArmed {
		m.run(e.slot).retry = retryFired
	}
	if t.period == 0 {
		m.disarm(e, t.Trigger)
		return
	}
	t.when, _ = nextTick(t.when, now, t.period)
	m.arm(e, old, t)
}

func (m *Machine[K]) recordFiring(e *entry, c Cause, deadline Time) {
	m.ranked = m.ranked || c.Priority != 0
	if e.fired&^m.cfg.eventful == 0 {
		m.deadlines.set(e.slot, deadline)
	}
	if m.cfg.Gated.has(c.Trigger) {
		m.gateFiring(e, c.Priority)
	} else {
		e.raise = max(e.raise, c.Priority)
	}
	e.fired |= c.Trigger.bit()
}

// unpark gives the parked timers of these triggers their alarms back.
func (m *Machine[K]) unpark(e *entry, triggers Set) {
	for id := range triggers.all {
		if old := m.timer(e, id); old.parked {
			t := old
			t.parked = false
			m.arm(e, old, t)
		}
	}
}

// endPeriods makes the next tick of each periodic timer its last.
func (m *Machine[K]) endPeriods(e *entry) {
	for id := range m.armedTriggers(e.record).all {
		if old := m.timer(e, id); old.period != 0 {
			t := old
			t.period, t.parked = 0, false
			m.arm(e, old, t)
		}
	}
}

// disarmAll takes away every timer but those of some triggers.
func (m *Machine[K]) disarmAll(e *entry, but Set) {
	for id := range (m.armedTriggers(e.record) &^ but).all {
		m.disarm(e, id)
	}
}
