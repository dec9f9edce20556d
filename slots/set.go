package slots

import (
	"container/list"
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/table"
)

// A Set is the slots that some queues share. Each queue uses it through [NewHolders].
// The zero value is ready to use, and must not be copied after that.
type Set struct {
	mu    sync.Mutex
	ready sync.Once
	lines table.Table[string, *line] // of the names that some key holds or waits for
	turns uint64                     // counts the claims

	withheld []*time.Time // the end of each Withhold
	reopen   *time.Timer  // for the last of those, once it has kept a place from a waiter

	// These are empty whenever mu is free.
	changed []*line   // to be settled
	woken   []*claim  // those whose last place has been reserved
	unused  time.Time // since when the places that have just been passed up have been on offer
}

// A line is the state of one slot. Its free places are reserved for the first of its waiters.
//
// Every line is in the order of its claims' turns, so all agree on who came first. The first waiter
// of all therefore waits only for holders, and those wait for nothing.
type line struct {
	name     string
	limit    int
	held     int
	reserved int
	absent   int           // the claims that have a turn, and are not among the waiters
	waiters  list.List     // of *ticket
	next     *list.Element // the first waiter with no place reserved, or nil
}

// A claim is what one key holds or waits for.
type claim struct {
	tickets []ticket // by name
	turn    uint64
	held    bool
	absent  bool   // it has let an offer lapse, and has not asked since
	missing int    // the tickets of a waiter that have no place reserved
	offer   *offer // from when it is woken, for as long as its places are set aside
	since   time.Time
	wake    func()
}

// A ticket is a claim's part in one line.
type ticket struct {
	claim    *claim
	line     *line
	place    *list.Element // while it waits
	reserved bool
}

// setAside reports whether c has only to ask again.
func (c *claim) setAside() bool { return !c.held && c.missing == 0 }

// line returns the line of a slot, with that slot's Limit.
func (s *Set) line(slot Slot) *line {
	_, cell := s.lines.Put(slot.Name)
	if cell.Val == nil {
		cell.Val = &line{name: slot.Name}
	}
	cell.Val.limit = max(slot.Limit, 1)
	s.changed = append(s.changed, cell.Val)
	return cell.Val
}

// enter counts c among the holders of its lines, or among their waiters.
func (s *Set) enter(c *claim, held bool) {
	c.held, c.absent, c.missing = held, false, len(c.tickets)
	for i := range c.tickets {
		if t := &c.tickets[i]; held {
			t.line.held++
		} else {
			t.line.insert(t)
		}
	}
}

// insert puts t where its turn is. Ahead of a waiter that has a place it gets one too, and settle takes back the last.
func (l *line) insert(t *ticket) {
	behind := l.firstAfter(t.claim.turn)
	if behind == nil {
		t.place = l.waiters.PushBack(t)
	} else {
		t.place = l.waiters.InsertBefore(t, behind)
	}
	if behind == l.next {
		l.next = t.place
	} else if behind != nil && ticketOf(behind).reserved {
		l.reserved++
		t.reserved = true
		t.claim.missing--
	}
}

// firstAfter returns the first waiter with a later turn, or nil. It looks from both ends, as a new claim
// belongs at the back, and one that was absent near the front.
func (l *line) firstAfter(turn uint64) *list.Element {
	for front, back := l.waiters.Front(), l.waiters.Back(); front != nil; front, back = front.Next(), back.Prev() {
		if ticketOf(back).claim.turn < turn {
			return back.Next()
		}
		if ticketOf(front).claim.turn > turn {
			return front
		}
	}
	return nil
}

func ticketOf(place *list.Element) *ticket { return place.Value.(*ticket) }

// leave undoes enter.
func (s *Set) leave(c *claim) {
	if c.offer != nil {
		s.unused = c.offer.since
		c.withdrawOffer()
	}
	for i := range c.tickets {
		t := &c.tickets[i]
		l := t.line
		s.changed = append(s.changed, l)
		switch {
		case c.held:
			l.held--
			continue
		case c.absent:
			l.absent--
			continue
		case t.reserved:
			l.reserved--
		case l.next == t.place:
			l.next = t.place.Next()
		}
		l.waiters.Remove(t.place)
		t.place, t.reserved = nil, false
	}
}

// settle reserves the free places of each changed line, takes back those that it no longer
// has, and forgets the line if nobody needs it. Nothing else decides who gets a place.
func (s *Set) settle() {
	for _, l := range s.changed {
		for l.held+l.reserved < l.limit && l.next != nil && !s.withholds() {
			if c := l.reserve(); c.missing == 0 {
				s.woken = append(s.woken, c)
			}
		}
		for l.held+l.reserved > l.limit && l.reserved > 0 {
			l.takeBack()
		}
		if l.held == 0 && l.absent == 0 && l.waiters.Len() == 0 {
			s.lines.Discard(l.name)
		}
	}
	s.changed = nil
}

// reserve gives a place to the first waiter that has none, and returns that waiter.
func (l *line) reserve() *claim {
	t := ticketOf(l.next)
	l.next = l.next.Next()
	l.reserved++
	t.reserved = true
	t.claim.missing--
	return t.claim
}

// takeBack undoes the last reserve.
func (l *line) takeBack() {
	if l.next == nil {
		l.next = l.waiters.Back()
	} else {
		l.next = l.next.Prev()
	}
	t := ticketOf(l.next)
	l.reserved--
	t.reserved = false
	t.claim.missing++
	t.claim.withdrawOffer()
}

// unlock ends a change. It wakes keys only once the lock is free, so a callback may take any other.
func (s *Set) unlock() {
	s.settle()
	var wakes []func()
	for _, c := range s.woken {
		if c.setAside() {
			s.makeOffer(c)
			wakes = append(wakes, c.wake)
		}
	}
	s.woken, s.unused = nil, time.Time{}
	s.mu.Unlock()
	callAll(wakes)
}

// callAll calls each function, even if an earlier one panics.
func callAll(funcs []func()) {
	defer func() {
		if len(funcs) > 0 {
			callAll(funcs)
		}
	}()
	for len(funcs) > 0 {
		f := funcs[0]
		funcs = funcs[1:]
		f()
	}
}
