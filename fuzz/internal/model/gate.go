package model

import "time"

type gate int

const (
	noGate gate = iota
	holdGate
	debounceGate
	throttleGate
	backoffGate
)

var gateNames = [...]string{"", "hold", "debounce", "throttle", "backoff"}

func (m *Model) throttled(f *facts) bool { return m.bucketEmpty(f) && !m.cfg.Throttle.ObserveOnly }

func (m *Model) holdsEvents(f *facts) bool {
	return f.hold.armed() || f.debounce.armed() || m.throttled(f) || m.cfg.BackoffEvents && f.timer(OnRetry) != nil
}

// holdsFiring reports whether a gate would hold a firing of any of the triggers.
func (m *Model) holdsFiring(f *facts, triggers Set) bool {
	triggers &= m.cfg.Gated
	return triggers != 0 && (f.hold.armed() || m.throttled(f) || triggers != OnRetry && f.timer(OnRetry) != nil)
}

// gate returns the closed gate that opens last.
func (m *Model) gate(f *facts) (last gate, opens time.Duration) {
	consider := func(g gate, a alarm) {
		if a.armed() && (last == noGate || a.when > opens) {
			last, opens = g, a.when
		}
	}
	consider(holdGate, f.hold)
	consider(debounceGate, f.debounce)
	if m.throttled(f) {
		consider(throttleGate, f.refill)
	}
	if t := f.timer(OnRetry); t != nil && (m.cfg.BackoffEvents || f.fired()&m.cfg.Gated&^OnRetry != 0) {
		consider(backoffGate, t.alarm)
	}
	return last, opens
}

// behind returns the key's gate if an event or a firing waits.
func (m *Model) behind(f *facts) (g gate) {
	if f.events != 0 && m.holdsEvents(f) || m.holdsFiring(f, f.fired()) {
		g, _ = m.gate(f)
	}
	return g
}

// openGates opens all but the backoff, which is the retry timer.
func (f *facts) openGates() {
	f.hold, f.debounce, f.refill, f.taken, f.hot = alarm{}, alarm{}, alarm{}, 0, false
}

// Hold is Queue.Hold.
func (m *Model) Hold(key string, d time.Duration) {
	if m.closed {
		return
	}
	f := m.facts(key)
	if f.hold = (alarm{}); d > 0 {
		f.hold = m.alarmAt(Later(m.now, d))
	}
	m.settle(f)
}

// debounce sets the gate for an event that is about to be recorded.
func (m *Model) debounce(f *facts) {
	cfg := m.cfg.Debounce
	if cfg.Quiet == 0 || f.events != 0 && !f.debounce.armed() {
		return
	}
	if f.events == 0 {
		longest := cfg.Max
		for i := 0; i < 10 && cfg.Max == 0; i++ {
			longest = Later(longest, cfg.Quiet)
		}
		f.debounceLimit = Later(m.now, longest)
	}
	if when := min(Later(m.now, cfg.Quiet), f.debounceLimit); !f.debounce.armed() || when != f.debounce.when {
		f.debounce = m.alarmAt(when)
	}
}

func (m *Model) bucketEmpty(f *facts) bool { return f.taken == max(m.cfg.Throttle.Burst, 1) }

// noteHeat is called for an event or a gated firing.
func (m *Model) noteHeat(f *facts) {
	if m.bucketEmpty(f) {
		f.hot, f.hotEvent = true, true
	}
}

func (m *Model) takeToken(f *facts) {
	if m.cfg.Throttle.Every == 0 || m.closed || m.bucketEmpty(f) {
		return
	}
	if f.taken++; f.taken == 1 {
		f.refill = m.alarmAt(Later(m.now, m.cfg.Throttle.Every))
	}
}

func (m *Model) refill(f *facts) {
	for f.taken > 0 && f.refill.when <= m.now {
		f.taken--
		f.refill.when = Later(f.refill.when, m.cfg.Throttle.Every)
	}
	if f.taken == 0 {
		f.refill, f.hot = alarm{}, false
	}
}
