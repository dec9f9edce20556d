package machine

import "time"

// A Gate is a reason why events do not start a run yet.
type Gate uint8

// The gates. Of two that open at the same time, the first here is the one named.
const (
	NoGate Gate = iota
	OnHold
	Debounce
	Throttle
	Backoff
	numGates
)

// gates is the part of a side record that delays events. A gate is closed until
// its alarm rings, and not merely until a time, so a clock that goes back does
// not close it again. The backoff gate is the retry timer.
type gates struct {
	hold   alarm
	quiet  alarm // the debounce; set only while there are events
	limit  Time  // the latest that quiet may be
	refill alarm // the throttle's next token; set while spent > 0
	spent  int   // tokens missing from the bucket

	hotEvent bool // a pending event found the bucket empty
	hot      bool // some event has, since the bucket was last full
	waitsFor Gate // where Machine.gated counts the key
}

func (g *gates) gated() bool {
	return g.hold.set() || g.refill.set() || g.hotEvent || g.waitsFor != NoGate
}

// Hold closes the key's hold gate until now+d, or opens it if d is not positive.
func (m *Machine[K]) Hold(now Time, key K, d time.Duration) {
	e := m.find(now, key, true)
	if e.record == nil {
		return
	}
	s := m.spill(&e)
	if s.hold = (alarm{}); d > 0 {
		s.hold = m.newAlarm(now.Add(d))
	}
	m.settle(&e)
}

// arrive shows the gates an event, before it is recorded.
func (m *Machine[K]) arrive(e *entry) {
	s := m.spill(e)
	if m.cfg.Quiet > 0 && (e.events == 0 || s.quiet.set()) {
		if e.events == 0 {
			s.limit = m.now.Add(m.cfg.Max)
		}
		if when := min(m.now.Add(m.cfg.Quiet), s.limit); !s.quiet.set() || when != s.quiet.when {
			s.quiet = m.newAlarm(when)
		}
	}
	if s.spent == m.cfg.Burst {
		s.hotEvent = true
		m.setHot(s, true)
	}
}

// admit reports whether the key has events and every gate is open, and keeps
// count of what its events wait for.
func (m *Machine[K]) admit(e *entry) bool {
	gate := NoGate
	s := m.side(e.record)
	if e.events != 0 {
		gate, _ = m.lastGate(e)
	} else if s != nil {
		s.quiet, s.hotEvent = alarm{}, false
	}
	if s != nil || gate != NoGate {
		s = m.spill(e)
		m.gated[s.waitsFor]--
		m.gated[gate]++
		s.waitsFor = gate
	}
	return e.events != 0 && gate == NoGate
}

// lastGate returns the closed gate that opens last, and when.
func (m *Machine[K]) lastGate(e *entry) (last Gate, opens Time) {
	consider := func(g Gate, a alarm) {
		if a.set() && (last == NoGate || a.when > opens) {
			last, opens = g, a.when
		}
	}
	if s := m.side(e.record); s != nil {
		consider(OnHold, s.hold)
		consider(Debounce, s.quiet)
		if s.spent == m.cfg.Burst && !m.cfg.ObserveOnly {
			consider(Throttle, s.refill)
		}
	}
	if m.cfg.Backoff {
		t, _ := m.timer(e, OnRetry)
		consider(Backoff, t.alarm)
	}
	return last, opens
}

// openGate rings the key's first alarm, which is that of a gate.
func (m *Machine[K]) openGate(s *side, now Time) {
	switch s.alarm {
	case s.hold:
		s.hold = alarm{}
	case s.quiet:
		s.quiet = alarm{}
	default:
		next, missed := nextTick(s.refill.when, now, m.cfg.Refill)
		if missed >= uint64(s.spent-1) {
			m.fillBucket(s)
		} else {
			s.refill.when, s.spent = next, s.spent-1-int(missed)
		}
	}
}

func (m *Machine[K]) openGates(s *side) {
	s.hold, s.quiet = alarm{}, alarm{}
	m.fillBucket(s)
}

// takeToken charges a run to the key's bucket. Only with ObserveOnly can that be empty.
func (m *Machine[K]) takeToken(s *side) {
	if s.spent == 0 {
		s.refill = m.newAlarm(m.now.Add(m.cfg.Refill))
	}
	if s.spent < m.cfg.Burst {
		s.spent++
	}
}

func (m *Machine[K]) fillBucket(s *side) {
	s.refill, s.spent = alarm{}, 0
	m.setHot(s, false)
}

func (m *Machine[K]) setHot(s *side, hot bool) {
	switch {
	case hot && !s.hot:
		m.hot++
	case s.hot && !hot:
		m.hot--
	}
	s.hot = hot
}

// Gated returns the number of keys with events for which g is the last gate to open.
func (m *Machine[K]) Gated(g Gate) int { return m.gated[g] }

// Hot returns the number of keys that an event has found with an empty bucket
// since it was last full.
func (m *Machine[K]) Hot() int { return m.hot }
