package machine

// Work is what a hand-out tells the worker.
type Work[K comparable] struct {
	Key      K
	Reason   Set
	Priority int
	Hot      bool
}

// Choose returns the key to hand out next, for Preview and Take, which must follow with no
// other change between. It reports false if it has found none in a batch of work. Another
// call may then find one if CanStart or Behind is true.
func (m *Machine[K]) Choose(now Time) (t Turn, ok bool) {
	behind := m.setTime(now)
	if behind {
		m.keepUp()
	} else if m.top == noLane && m.cfg.Group == nil && !m.timed { // the loop below, for a plain queue
		return Turn{slot: m.ready.next}, m.ready.next != mainList && !m.paused && !m.stopped
	}
	for range Batch {
		if m.Sort(); !m.unblocked() {
			break
		}
		if t = m.nextTurn(); behind && m.ringChosen(t) {
			continue
		}
		if !m.timed || m.charge(t.group) {
			return t, true
		}
		if m.pace != nil && m.pace.dry {
			break
		}
	}
	m.Sort() // the caller may let go of the lock
	return t, false
}

// ringChosen rings the overdue alarms of the chosen key, and reports whether that has raised it.
// A lower lane has then had its turn, or one call would go through all of a level whose keys
// each have an overdue deadline of a higher priority.
func (m *Machine[K]) ringChosen(t Turn) (raised bool) {
	e := m.entry(t.slot)
	if e.inline == 0 { // it has no alarm
		return false
	}
	was := m.priority(t.slot, ofKey, e.keyPriority)
	for e.state == Ready && m.ringOverdue(t.slot) { //nolint:revive // the condition does the work
	}
	if e.state == Ready && m.priority(t.slot, ofKey, e.keyPriority) == was {
		return false
	}
	m.rotation.skip(was)
	if l := m.limitsOf(t.group); l != nil {
		l.rotation.skip(was)
	}
	return true
}

// Describe fills in the zero Work w for the chosen key.
func (m *Machine[K]) Describe(t Turn, w *Work[K]) {
	c := m.keys.At(t.slot)
	if w.Key, w.Reason = c.Key, c.Val.events|c.Val.fired; m.ranked {
		w.Priority = m.priority(t.slot, ofKey, c.Val.keyPriority)
	}
	if s := m.side(&c.Val); s != nil {
		w.Reason, w.Hot = w.Reason|s.carried, s.hotEvent
	}
}

// Take hands out the chosen key, whose Work is w. It logs no Change: Preview has told of it.
// This is the one change of state that settle does not make.
func (m *Machine[K]) Take(t Turn, w *Work[K]) {
	e := m.entry(t.slot)
	if m.handOuts++; m.handOuts%WarmBatch == 0 && m.counts[Ready] >= readyAhead && m.large() {
		m.warmNext()
	}
	if m.earnCredit(); t.level != noLane {
		m.passTurn(t)
	}
	if m.timed {
		m.spend(t.group)
		if m.cfg.Refill > 0 && e.fired&^m.cfg.Gated == 0 && !m.closed {
			m.takeToken(&e)
		}
	}
	if m.dequeue(&e) != noGroup {
		m.group(t.group).running++
	}
	if e.fired != 0 && e.inline&(periodic|hasSide) != 0 {
		m.unpark(&e, e.fired)
	}
	if m.ranked {
		m.setPriority(e.slot, ofKey, &e.keyPriority, 0)
		m.setPriority(e.slot, ofEvents, &e.eventPriority, 0)
	}
	m.counts[Ready]--
	m.counts[Running]++
	events, fired := e.events, e.fired
	e.state, e.events, e.fired = Running, 0, 0
	e.links = links{prev: isRunning, next: int32(len(m.runs))}
	m.runs = append(m.runs, run{})
	r := &m.runs[len(m.runs)-1]
	r.slot, r.group, r.reason, r.priority, r.start = t.slot, t.group, w.Reason, w.Priority, m.now
	r.events, r.fired = events, fired
	if s := m.side(e.record); s != nil && (s.carried != 0 || s.gated()) {
		s.carried, e.untidy = 0, true
		m.settle(&e)
	}
}
