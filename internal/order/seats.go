package order

import (
	"math"

	"github.com/google/btree"
)

// A seat is the place of a limit in its parent, or else that of a lane.
type seat struct {
	place
	limit *Limit
	lane  int32
}

// seats are those of the limits within one parent, for one Kind, in order.
//
// Most come with the newest ticket, and all at one priority. So those form a list, and only the others need the tree.
type seats struct {
	first, last *seatLink
	others      *btree.BTreeG[seat] // or nil
}

// A seatLink is a limit's own record of one of its seats.
type seatLink struct {
	place
	limit      *Limit
	prev, next *seatLink // in the list
}

func (s *seatLink) seat() seat { return seat{place: s.place, limit: s.limit} }

func (s *seats) hasOthers() bool { return s.others != nil && s.others.Len() > 0 }

func (s *seats) add(link *seatLink, nodes *btree.FreeListG[seat]) {
	switch {
	case s.last == nil:
		s.first, s.last = link, link
	case s.last.priority == link.priority && s.last.ticket < link.ticket:
		link.prev = s.last
		s.last.next = link
		s.last = link
	default:
		if s.others == nil {
			s.others = btree.NewWithFreeListG(8, func(a, b seat) bool { return a.before(b.place) }, nodes)
		}
		s.others.ReplaceOrInsert(link.seat())
	}
}

func (s *seats) remove(link *seatLink) {
	switch {
	case link.prev != nil:
		link.prev.next = link.next
	case link == s.first:
		s.first = link.next
	default:
		s.others.Delete(link.seat())
		return
	}
	if link.next != nil {
		link.next.prev = link.prev
	} else {
		s.last = link.prev
	}
	link.prev, link.next = nil, nil
}

// top returns the first seat of the highest level, or the zero seat.
func (s *seats) top() (first seat) {
	if s.first != nil {
		first = s.first.seat()
	}
	if s.hasOthers() {
		other, _ := s.others.Min()
		return earlier(first, other)
	}
	return first
}

// below is top for the levels under a priority.
func (s *seats) below(priority int) (first seat) {
	if s.first != nil && s.first.priority < priority {
		first = s.first.seat()
	}
	if !s.hasOthers() {
		return first
	}
	if last, _ := s.others.Max(); last.priority < priority {
		s.others.AscendGreaterOrEqual(seat{place: place{priority, math.MaxUint64}}, func(other seat) bool {
			first = earlier(first, other)
			return false
		})
	}
	return first
}
