package machine

import "github.com/wakeq/wakeq/internal/limit"

// Work is what a hand-out tells the worker.
type Work[K comparable] struct {
	Key      K
	Reason   Set
	Priority int
	Hot      bool
}

// An Offer is a hand-out that Take would make.
type Offer struct {
	limit.Turn        // with the tokens that the caller must get first
	Change     Change // for observers, if the machine is Logging
}

// Choose fills in the zero Work w for the key whose turn it is. Take or Refuse may follow, with no
// other change between. It returns nil if it has found no key in a batch of work. Another call may
// then find one if CanStart or Behind is true.
func (m *Machine[K]) Choose(now Time, w *Work[K]) *Offer {
	o := &m.offer
	if m.setTime(now) || m.cfg.Group != nil && m.limits.Unsettled() {
		if !m.chooseBehind() {
			return nil
		}
	} else if !m.limits.Next(m.counts[Ready], &o.Turn) {
		return nil
	}
	c := m.keys.At(o.Slot)
	w.Key, w.Reason = c.Key, c.Val.events|c.Val.fired
	if m.ranked {
		w.Priority = m.priority(o.Slot, ofKey, c.Val.keyPriority)
	}
	if s := m.side(&c.Val); s != nil {
		w.Reason, w.Hot = w.Reason|s.carried, s.hotEvent
	}
	if m.logging {
		ch := &o.Change
		ch.From, ch.To, ch.Priority, ch.Was = Ready, Running, w.Priority, w.Priority
		ch.Slot, ch.At, ch.Since, ch.Fired = o.Slot, m.now, m.dueSince.get(o.Slot), false
		if m.deadlines.on {
			ch.Fired, ch.Deadline = c.Val.fired&^m.cfg.eventful != 0, m.deadlines.get(o.Slot)
		}
	}
	return o
}

// chooseBehind is limit.Set.Next for while alarms are overdue, or a panic has left groups unsettled.
func (m *Machine[K]) chooseBehind() bool {
	m.keepUp()
	if m.stock && m.Behind(m.now) {
		return false // stock looks at every overdue deadline before it chooses
	}
	for raises := 0; ; raises++ {
		m.SettleGroups()
		if raises == Batch || !m.limits.Next(m.counts[Ready], &m.offer.Turn) {
			return false
		}
		if !m.ringChosen(m.offer.Slot) {
			return true
		}
	}
}

// ringChosen rings the overdue alarms of the chosen key, and reports whether that has raised it.
// A lower level has then had its turn, or one call would go through all of a level whose keys
// each have an overdue deadline of a higher priority.
func (m *Machine[K]) ringChosen(slot int32) (raised bool) {
	e := m.entry(slot)
	if e.inline == 0 { // it has no alarm
		return false
	}
	was := m.priority(slot, ofKey, e.keyPriority)
	for e.state() == Ready && m.ringOverdue(slot) { //nolint:revive // the condition does the work
	}
	if e.state() == Ready && m.priority(slot, ofKey, e.keyPriority) == was {
		return false
	}
	m.limits.Order.Skip()
	return true
}

// Refuse turns the Offer down, as one of its paces has no token.
func (m *Machine[K]) Refuse(p *limit.Pace, r limit.Reading) {
	m.limits.Refuse(&m.offer.Turn, p, r)
	m.limitsChanged()
}

// Take hands out the key of the Offer, whose Work is w. It logs no Change, as the Offer has told of it.
// This is the one change of state that settle does not make.
func (m *Machine[K]) Take(w *Work[K]) {
	t := &m.offer.Turn
	e := m.entry(t.Slot)
	m.handOuts++
	if m.handOuts%WarmBatch == 0 && m.counts[Ready] >= readyAhead && m.Large() {
		m.warmNext()
	}
	m.earnCredit()
	m.limits.Start(t, e.kind())
	if m.clocked {
		m.limitsChanged()
		if m.cfg.Refill > 0 && e.fired&^m.cfg.Gated == 0 && !m.closed {
			m.takeToken(&e)
		}
	}
	if e.fired != 0 && e.inline&(periodic|hasSide) != 0 {
		m.unpark(&e, e.fired)
	}
	if m.ranked {
		m.setPriority(e.slot, ofKey, &e.keyPriority, 0)
		if !m.stock {
			m.setPriority(e.slot, ofEvents, &e.eventPriority, 0)
		} else if e.flags&claimIsDue != 0 {
			m.dropClaim(&e)
		}
	}
	*m.limits.Order.Spare(e.slot), *m.limits.Order.SecondSpare(e.slot) = int32(len(m.runs)), 0
	m.runs = append(m.runs, run{})
	r := &m.runs[len(m.runs)-1]
	r.slot, r.group, r.reason, r.priority, r.start = t.Slot, t.Group, w.Reason, w.Priority, m.now
	r.events, r.fired, r.due = e.events, e.fired, m.offer.Change.Since
	if m.limits.Order.Timed() {
		r.account = m.limits.Order.Account()
	}
	m.dueSince.clear(t.Slot)
	m.deadlines.clear(t.Slot)
	if m.timesRuns() {
		m.timeRun(&e, t.Group)
	}

	m.counts[Ready]--
	m.counts[Running]++
	e.setState(Running)
	e.flags = e.flags&^isUnserved | isRunning
	e.events, e.fired = 0, 0
	if s := m.side(e.record); s != nil && (s.carried != 0 || s.gated()) {
		s.carried, e.untidy = 0, true
		m.settle(&e)
	}
}
