package model

import "time"

// gate returns the closed gate that opens last, or "".
func (m *Model) gate(f *facts) (name string, opens time.Duration) {
	consider := func(gate string, a alarm, applies bool) {
		if applies && a.armed() && (name == "" || a.when > opens) {
			name, opens = gate, a.when
		}
	}
	consider("hold", f.hold, true)
	consider("debounce", f.debounce, true)
	consider("throttle", f.refill, m.bucketEmpty(f) && !m.cfg.Throttle.ObserveOnly)
	consider("backoff", f.timers[retry].alarm, m.cfg.BackoffEvents)
	return name, opens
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
	m.change(key, func(f *facts) {
		f.hold = alarm{}
		if d > 0 {
			f.hold = m.alarmAt(Later(m.now, d))
		}
	})
}

// debounce sets the gate for an event that is about to be recorded.
func (m *Model) debounce(f *facts) {
	cfg := m.cfg.Debounce
	if cfg.Quiet == 0 || len(f.events) > 0 && !f.debounce.armed() {
		return
	}
	if len(f.events) == 0 {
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
