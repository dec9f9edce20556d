package machine

import "math"

// Progress counts the runs of a key for as long as anyone awaits it. All its waiters share one.
type Progress struct {
	waiters   int
	ended     int           // runs
	succeeded int           // the number of the last that has, from 1; MaxInt once the key is owed nothing
	advanced  chan struct{} // closed when succeeded next changes; nil unless someone blocks
}

// A Ticket is one wait for one key.
type Ticket[K comparable] struct {
	key      K
	progress *Progress
	run      int // the number of the first run that counts
}

// owed reports whether the key is owed a run.
func (m *Machine[K]) owed(r *record) bool {
	return r.running() || r.events|r.fired != 0 || m.isArmed(r, OnRetry)
}

// Await appends a Ticket for key, if it is owed a run. Each must go to EndAwait.
func (m *Machine[K]) Await(now Time, key K, tickets []Ticket[K]) []Ticket[K] {
	if e := m.find(now, key, false); e.record != nil {
		return m.await(e.slot, tickets)
	}
	return tickets
}

// AwaitSlot is Await for whichever key is in a slot, on the terms of Visit.
func (m *Machine[K]) AwaitSlot(slot int32, tickets []Ticket[K]) []Ticket[K] {
	if m.catchUp(slot) {
		return m.await(slot, tickets)
	}
	return tickets
}

func (m *Machine[K]) await(slot int32, tickets []Ticket[K]) []Ticket[K] {
	c := m.keys.At(slot)
	if !m.owed(&c.Val) {
		return tickets
	}
	_, a := m.awaited.Put(c.Key)
	if a.Val == nil {
		a.Val = new(Progress)
	}
	a.Val.waiters++
	t := Ticket[K]{c.Key, a.Val, a.Val.ended + 1}
	if c.Val.running() && c.Val.events|c.Val.fired != 0 {
		t.run++ // the one in progress started too early to serve them
	}
	return append(tickets, t)
}

// Pending returns nil if the wait is over, and otherwise a channel that is closed when it may be.
func (t Ticket[K]) Pending() <-chan struct{} {
	p := t.progress
	if p.succeeded >= t.run {
		return nil
	}
	if p.advanced == nil {
		p.advanced = make(chan struct{})
	}
	return p.advanced
}

// EndAwait gives a Ticket back.
func (m *Machine[K]) EndAwait(t Ticket[K]) {
	p := t.progress
	if p.waiters--; p.waiters == 0 && p.succeeded != math.MaxInt {
		m.awaited.Discard(t.key)
	}
}

// noteProgress counts the end of a run. Once the machine is closed, no wait ends well.
func (m *Machine[K]) noteProgress(slot int32, succeeded bool) {
	if _, a := m.awaited.Lookup(m.keys.At(slot).Key); a != nil && !m.closed {
		if a.Val.ended++; succeeded {
			a.Val.advance(a.Val.ended)
		}
	}
}

// releaseWaiters ends the waits for a key that is owed nothing.
func (m *Machine[K]) releaseWaiters(slot int32) {
	key := m.keys.At(slot).Key
	if _, a := m.awaited.Lookup(key); a != nil && !m.closed {
		a.Val.advance(math.MaxInt)
		m.awaited.Discard(key)
	}
}

func (p *Progress) advance(succeeded int) {
	if p.succeeded = succeeded; p.advanced != nil {
		close(p.advanced)
		p.advanced = nil
	}
}
