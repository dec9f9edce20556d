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

	// These are empty whenever mu is free.
	changed []*line  // to be settled
	woken   []*claim // those whose last place has been reserved
}

// A line is the state of one slot. Its free places are reserved for the first of its waiters.
//
// A claim joins all of its lines at once, so they agree on who came first. The first waiter
// of all therefore waits only for holders, and those wait for nothing.
type line struct {
	name     string
	limit    int
	held     int
	reserved int
	waiters  list.List     // of *ticket
	next     *list.Element // the first waiter with no place reserved, or nil
}

// A claim is what one key holds or waits for.
type claim struct {
	tickets []ticket // by name
	held    bool
	missing int // the tickets of a waiter that have no place reserved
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

// enter counts c among the holders of its lines, or puts it at their backs.
func (s *Set) enter(c *claim, held bool) {
	c.held, c.since, c.missing = held, time.Now(), len(c.tickets)
	for i := range c.tickets {
		t := &c.tickets[i]
		if held {
			t.line.held++
			continue
		}
		t.place = t.line.waiters.PushBack(t)
		if t.line.next == nil {
			t.line.next = t.place
		}
	}
}

// leave undoes enter.
func (s *Set) leave(c *claim) {
	for i := range c.tickets {
		t := &c.tickets[i]
		l := t.line
		s.changed = append(s.changed, l)
		switch {
		case c.held:
			l.held--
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
		for l.held+l.reserved < l.limit && l.next != nil {
			if c := l.reserve(); c.missing == 0 {
				s.woken = append(s.woken, c)
			}
		}
		for l.held+l.reserved > l.limit && l.reserved > 0 {
			l.takeBack()
		}
		if l.held == 0 && l.waiters.Len() == 0 {
			s.lines.Discard(l.name)
		}
	}
	s.changed = nil
}

// reserve gives a place to the first waiter that has none, and returns that waiter.
func (l *line) reserve() *claim {
	t := l.next.Value.(*ticket)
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
	t := l.next.Value.(*ticket)
	l.reserved--
	t.reserved = false
	t.claim.missing++
}

// unlock ends a change. It wakes keys only once the lock is free, so a callback may take any other.
func (s *Set) unlock() {
	s.settle()
	var wakes []func()
	for _, c := range s.woken {
		if c.setAside() {
			wakes = append(wakes, c.wake)
		}
	}
	s.woken = nil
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
