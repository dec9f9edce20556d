package machine

// This file orders keys as controller-runtime's priority queue does, for a caller that stands in for it.
//
// That queue has one entry for a key, into which it merges every request until the key is handed out. The
// machine keeps the same thing beside its facts, and calls it the key's claim: a number in the line, a
// priority, and whether it is due. A key whose claim is due stands where that says.
//
// A timer has the claim's number as its sequence number. So equal deadlines fire in stock's order, and
// a timer with any other number is one that stock has lost. The firing of such a timer leaves the claim alone.
// It makes the key due by the machine's own rules, and that run leaves the claim alone too.
//
// The number is in store.claims. The priority is the record's eventPriority, as every event is part of the claim.

// OrderAsStock is for a machine that has no key yet. It also takes away the lower levels' share.
func (m *Machine[K]) OrderAsStock() {
	m.stock, m.ranked = true, true
	m.limits.Order.UseNumbers()
	m.limits.Order.Share(false)
}

// ShareTurns gives lower levels their share again.
func (m *Machine[K]) ShareTurns() { m.limits.Order.Share(true) }

func (m *Machine[K]) claimPriority(e *entry) int {
	return m.priority(e.slot, ofEvents, e.eventPriority)
}

// claim merges a request, for now or for later, into the key's claim. Only the first, or a raise, draws a number.
func (m *Machine[K]) claim(e *entry, priority int, now bool) {
	if old := m.claims.Get(e.slot); old == 0 || priority > m.claimPriority(e) {
		m.setPriority(e.slot, ofEvents, &e.eventPriority, priority)
		*m.claims.Reserve(e.slot) = m.draw()
		m.renumberTimers(e, old)
	}
	if now {
		e.flags |= claimIsDue
	}
}

// renumberTimers gives the claim's new number to the timers that have its old one.
func (m *Machine[K]) renumberTimers(e *entry, old uint32) {
	for id := range m.timersNumbered(e, old).all {
		was := m.timer(e, id)
		t := was
		t.seq = m.claims.Get(e.slot)
		m.arm(e, was, t)
	}
}

// timersNumbered returns the triggers whose timers have a sequence number.
func (m *Machine[K]) timersNumbered(e *entry, seq uint32) (found Set) {
	if seq == 0 {
		return 0
	}
	if m.inlineNumbered(e, seq) {
		found = e.inline.trigger().bit()
	}
	if s := m.side(e.record); s != nil {
		for i := s.extras; i != noExtra; {
			x := m.extras.At(i)
			if x.id.isTimer() && x.seq == seq {
				found = found.With(TriggerID(x.id))
			}
			i = x.next
		}
	}
	return found
}

func (m *Machine[K]) inlineNumbered(e *entry, seq uint32) bool {
	if e.inline.mode() == 0 {
		return false
	}
	own, _ := m.inlineDetails(e)
	return own == seq
}

// claimByDeadline comes before the firing of a timer whose time has come.
func (m *Machine[K]) claimByDeadline(e *entry, a alarm) {
	if e.flags&claimIsDue == 0 && a.seq == m.claims.Get(e.slot) {
		*m.claims.At(e.slot) = m.draw()
		e.flags |= claimIsDue
	}
}

func (m *Machine[K]) dropClaim(e *entry) {
	e.flags &^= claimIsDue
	m.setPriority(e.slot, ofEvents, &e.eventPriority, 0)
	if m.claims.Get(e.slot) != 0 {
		*m.claims.At(e.slot) = 0
	}
}

// rankAsStock is rank. It also ends a claim whose requests have all been taken back, and moves
// a Ready key to its claim's place if settle, which sees only states and priorities, will not.
func (m *Machine[K]) rankAsStock(e *entry, due bool) (was, now int) {
	if e.events|e.fired == 0 {
		e.flags &^= claimIsDue
		if seq := m.claims.Get(e.slot); seq != 0 && !m.inlineNumbered(e, seq) && m.timersNumbered(e, seq) == 0 {
			m.dropClaim(e)
		}
	}
	was, claimed := m.priority(e.slot, ofKey, e.keyPriority), e.flags&claimIsDue != 0
	switch {
	case !due:
	case claimed:
		now = m.claimPriority(e)
	case e.state().Due():
		now = max(e.raise, was)
	default:
		now = e.raise
	}
	m.setPriority(e.slot, ofKey, &e.keyPriority, now)
	if due && claimed && now == was && e.state() == Ready && !m.standsAtClaim(e) {
		m.limits.Leave(e.slot, e.kind())
		m.insertNumbered(e, now)
	}
	return was, now
}

func (m *Machine[K]) standsAtClaim(e *entry) bool {
	return uint32(m.limits.Order.NumberOf(e.slot)) == m.claims.Get(e.slot)
}

// insertNumbered puts a key in an order that has numbers: where its claim says if that is due, and otherwise at the back.
func (m *Machine[K]) insertNumbered(e *entry, priority int) {
	seq := m.claims.Get(e.slot)
	if e.flags&claimIsDue == 0 {
		seq = m.draw()
	}
	m.limits.Order.Insert(e.slot, priority, e.kind(), m.widen(seq))
}
