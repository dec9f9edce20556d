package machine

import "time"

// A Gate is a reason why events, and the firings of gated timers, do not start a run yet.
//
// A gate is closed until its alarm rings, and not merely until a time, so a clock that goes
// back does not close it again. Each is an extra, but for Backoff, which is the retry timer.
type Gate uint8

// The gates. Of two that open at the same time, the first here is the one named.
const (
	NoGate Gate = iota
	OnHold
	Debounce // its extra exists only while there are events
	Throttle // its extra exists while tokens are missing, and closes it when all are
	Backoff
	numGates
)

func (g Gate) String() string {
	return [numGates]string{"", "hold", "debounce", "throttle", "backoff"}[g]
}

func (g Gate) extraID() extraID { return MaxTriggers + extraID(g) }
func (g Gate) bit() gates       { return 1 << g }

// gates is a set of them.
type gates uint8

func (s gates) has(g Gate) bool { return s&g.bit() != 0 }

// closedGates returns the gates that are closed to the key's events, and those that keep
// a firing of its gated timers waiting.
func (m *Machine[K]) closedGates(r *record) (events, firings gates) {
	if s := m.side(r); s != nil {
		events = s.gates
		if events.has(Throttle) && (m.cfg.ObserveOnly || !m.bucketEmpty(s)) {
			events &^= Throttle.bit()
		}
	}
	gated := r.fired & m.cfg.Gated
	if gated != 0 {
		firings = events &^ Debounce.bit()
	}
	if others := gated &^ m.cfg.prompt; (m.cfg.Backoff || others != 0) && m.isArmed(r, OnRetry) {
		if m.cfg.Backoff {
			events |= Backoff.bit()
		}
		if others != 0 {
			firings |= Backoff.bit()
		}
	}
	return events, firings
}

// passes reports whether a gated firing of some trigger in fired gets through.
func (m *Machine[K]) passes(fired Set, closed gates) bool {
	if fired&m.cfg.prompt != 0 {
		closed &^= Backoff.bit()
	}
	return fired != 0 && closed == 0
}

// admit reports whether the key is due, and whether its events get through the gates. It raises
// the key for the gated firings that do, and keeps count of what the key waits for.
func (m *Machine[K]) admit(e *entry) (due, events bool) {
	s, gated := m.side(e.record), e.fired&m.cfg.Gated
	if s != nil {
		e.untidy = true
		if e.events == 0 {
			m.openGate(e, s, Debounce)
			s.hotEvent = s.hotEvent && gated != 0
		}
		if gated == 0 {
			m.setPriority(e.slot, ofGated, &s.gatedPriority, 0)
		}
	}
	waitsFor, firings := NoGate, false
	if e.events != 0 || gated != 0 {
		toEvents, toFirings := m.closedGates(e.record)
		events, firings = e.events != 0 && toEvents == 0, m.passes(gated, toFirings)
		if e.events != 0 && !events || toFirings != 0 {
			waitsFor, _ = m.lastGate(e, toEvents|toFirings)
			s = m.needSide(e)
		}
	}
	if s != nil && s.waitsFor != waitsFor {
		m.gated[s.waitsFor]--
		m.gated[waitsFor]++
		s.waitsFor = waitsFor
	}
	switch {
	case firings && s != nil:
		e.raise = max(e.raise, m.priority(e.slot, ofGated, s.gatedPriority))
	case firings:
		e.raise = max(e.raise, 0)
	}
	return events || firings || e.fired != gated, events
}

// lastGate returns which of some closed gates opens last, and when.
func (m *Machine[K]) lastGate(e *entry, closed gates) (last Gate, opens Time) {
	for g := OnHold; closed>>g != 0; g++ {
		var when Time
		switch {
		case !closed.has(g):
			continue
		case g == Backoff:
			when = m.timer(e, OnRetry).when
		default:
			when = m.extra(m.side(e.record), g.extraID()).when
		}
		if last == NoGate || when > opens {
			last, opens = g, when
		}
	}
	return last, opens
}

// closeGate sets the gate's alarm, and returns its extra.
func (m *Machine[K]) closeGate(e *entry, g Gate, until Time) *extra {
	s := m.needSide(e)
	x, a := m.extra(s, g.extraID()), m.newAlarm(until)
	if x == nil || a.before(x.alarm()) {
		m.fileExtra(e, a)
	}
	if x == nil {
		x, s.gates = m.addExtra(e, g.extraID()), s.gates|g.bit()
	}
	x.when, x.seq = a.when, a.seq
	return x
}

func (m *Machine[K]) openGate(e *entry, s *side, g Gate) {
	if !s.gates.has(g) {
		return
	}
	s.gates &^= g.bit()
	m.dropExtra(e, s, g.extraID())
	if g == Throttle && s.hot {
		s.hot = false
		m.hot--
	}
}

func (m *Machine[K]) openGates(e *entry, s *side) {
	for g := range numGates {
		m.openGate(e, s, g)
	}
}

// ringGate acts on the gate's alarm.
func (m *Machine[K]) ringGate(e *entry, g Gate, now Time) {
	s := m.side(e.record)
	if g == Throttle {
		x := m.extra(s, g.extraID())
		if next, missed := nextTick(x.when, now, m.cfg.Refill); missed < uint64(x.value-1) {
			x.when, x.value = next, x.value-1-int64(missed)
			return
		}
	}
	m.openGate(e, s, g)
}

// Hold closes the key's hold gate until now+d, or opens it if d is not positive.
func (m *Machine[K]) Hold(now Time, key K, d time.Duration) {
	e := m.find(now, key, true)
	if e.record == nil {
		return
	}
	if d > 0 {
		m.closeGate(&e, OnHold, now.Add(d))
	} else if s := m.side(e.record); s != nil {
		m.openGate(&e, s, OnHold)
	}
	m.settle(&e)
}

// gateEvent shows the gates an event, before it is recorded.
func (m *Machine[K]) gateEvent(e *entry) {
	if m.cfg.Quiet > 0 {
		quiet := m.now.Add(m.cfg.Quiet)
		if e.events == 0 {
			limit := m.now.Add(m.cfg.Max)
			m.closeGate(e, Debounce, min(quiet, limit)).value = int64(limit)
		} else if x := m.extra(m.side(e.record), Debounce.extraID()); x != nil && min(quiet, Time(x.value)) != x.when {
			m.closeGate(e, Debounce, min(quiet, Time(x.value)))
		}
	}
	m.checkHot(m.side(e.record))
}

// gateFiring shows the gates the firing of a gated timer, before it is recorded.
func (m *Machine[K]) gateFiring(e *entry, p int) {
	s := m.needSide(e)
	if e.fired&m.cfg.Gated == 0 || p > m.priority(e.slot, ofGated, s.gatedPriority) {
		m.setPriority(e.slot, ofGated, &s.gatedPriority, p)
	}
	m.checkHot(s)
}

func (m *Machine[K]) bucketEmpty(s *side) bool {
	return s.gates.has(Throttle) && m.extra(s, Throttle.extraID()).value == int64(m.cfg.Burst)
}

// checkHot makes the key hot if its bucket is empty. The side record may be nil.
func (m *Machine[K]) checkHot(s *side) {
	if s == nil || !m.bucketEmpty(s) {
		return
	}
	if !s.hot {
		m.hot++
	}
	s.hot, s.hotEvent = true, true
}

// takeToken charges a run to the key's bucket. Only with ObserveOnly can that be empty.
func (m *Machine[K]) takeToken(e *entry) {
	x := m.extra(m.side(e.record), Throttle.extraID())
	if x == nil {
		x = m.closeGate(e, Throttle, m.now.Add(m.cfg.Refill))
	}
	if x.value < int64(m.cfg.Burst) {
		x.value++
	}
}

// Gated returns the number of keys with something behind a gate, for which g opens last.
func (m *Machine[K]) Gated(g Gate) int { return m.gated[g] }

// Hot returns the number of keys whose bucket has been found empty since it was last full.
func (m *Machine[K]) Hot() int { return m.hot }
