package slots

import "time"

// A waiter that has been woken may never come: it keeps failing, or its queue is paused. Nothing here can
// tell, so places are only on offer for a time. Each waiter in turn gets half of what is left of that,
// and so any number of them are passed within it.
const (
	offerFor = 50 * time.Second
	// openAfter is when the places go to any waiter that asks. Where waiters only stand in a long queue,
	// to go on and wake all the others would make that longer still.
	openAfter = 30 * time.Second
)

// An offer is of the places that are set aside for a claim.
type offer struct {
	since time.Time // when they were offered to the first of those that have passed them up, or to this one
	lapse *time.Timer
}

func (s *Set) makeOffer(c *claim) {
	c.withdrawOffer()
	o := &offer{since: s.unused}
	if o.since.IsZero() {
		o.since = time.Now()
	}
	c.offer = o
	o.lapse = time.AfterFunc((offerFor-time.Since(o.since))/2, func() {
		s.mu.Lock()
		defer s.unlock()
		if c.offer == o {
			s.passOver(c)
		}
	})
}

func (c *claim) withdrawOffer() {
	if c.offer != nil {
		c.offer.lapse.Stop()
		c.offer = nil
	}
}

// passOver takes c from among the waiters until it asks again. It has been woken, so it needs no other wake.
func (s *Set) passOver(c *claim) {
	s.leave(c)
	c.absent, c.missing = true, len(c.tickets)
	for _, t := range c.tickets {
		t.line.absent++
	}
}

// mayTake reports whether each line of a waiter that asks has a place for it.
func (s *Set) mayTake(c *claim) bool {
	for _, t := range c.tickets {
		if !t.reserved && (!t.line.hasOpenOffer() || s.withholds()) {
			return false
		}
	}
	return true
}

func (l *line) hasOpenOffer() bool {
	for place := l.waiters.Front(); place != l.next; place = place.Next() {
		if o := ticketOf(place).claim.offer; o != nil && time.Since(o.since) > openAfter {
			return true
		}
	}
	return false
}
