package order

import "github.com/wakeq/wakeq/internal/invariants"

// Check panics if the order is damaged. It tells visit of each key, and of its lane if it is in one.
func (o *Order) Check(visit func(slot int32, g Group, inLane bool, priority int, kind Kind)) {
	must := invariants.Must
	walk := func(list int32, g Group, priority int, kind Kind) (n int) {
		for slot := o.linksOf(list).next; slot != list; slot = o.links.At(slot).next {
			must(slot >= 0 && o.linksOf(o.links.At(slot).next).prev == slot && o.groupOf.Get(slot) == g, "a list links keys of one group")
			visit(slot, g, list != mainList, priority, kind)
			n++
		}
		return n
	}
	walk(mainList, NoGroup, 0, Quick)

	lens := map[*Limit][numKinds]int{}
	var closedIn, slow, ringed, rungs, seats, early int
	for i := range o.lanes.Len() {
		link, lane, kind := laneLink(i), o.lanes.At(i), Quick
		must(lane.keys.next >= 0, "a lane has keys")
		g := o.groupOf.Get(lane.keys.next)
		if o.lanesOf(g, Quick).find(lane.priority) != link {
			kind = Slow
		}
		own, l := o.lanesOf(g, kind), o.limits.Get(int32(g))
		must(own.find(lane.priority) == link && (l == nil) == (lane.ring.next != noLane), "a lane is on its ladder, and in a ring unless confined")
		if l == nil {
			ringed++
		}
		if g != NoGroup && *own.top != link {
			rungs++
		}
		n, open := walk(link, g, lane.priority, kind), true
		if o.numbers != nil {
			early += o.checkNumbers(link, g, kind)
		}
		for ; l != nil; l = l.state.Parent {
			sum := lens[l]
			if open {
				sum[kind] += n
			}
			lens[l], open, kind = sum, open && !l.state.Closed, l.counts(kind)
		}
		if !open {
			closedIn += n
		} else if kind == Slow {
			slow += n
		}
	}
	lens[&o.root] = o.root.len
	for l, sum := range lens {
		must(l.len == sum, "a limit counts its keys")
		for kind := range numKinds {
			must(l == &o.root || l.seats[kind].place == o.due(l, kind), "a limit stands where its first lane does")
			if l.seats[kind].ticket != 0 {
				seats++
			}
			if l.inner != nil {
				seats -= l.inner[kind].check()
			}
		}
	}
	for kind := range numKinds {
		for first := range o.levels(kind).all {
			for link := first; ; {
				l := o.lane(link)
				link = l.ring.next
				ringed--
				must(o.lane(link).priority == l.priority && o.lane(o.lane(link).ring.prev) == l, "a ring links lanes of one priority")
				if link == first {
					break
				}
				must(l.ticket < o.lane(link).ticket, "a ring is sorted")
			}
		}
	}
	must(o.numbers == nil || early == o.numbers.early.Len(), "the tree has only early keys")
	must(closedIn == o.closedIn && slow == o.slow, "the keys that wait are counted")
	must(ringed == 0 && seats == 0 && rungs == o.groupRungs.Len(), "the rings, seats and rungs are those of the lanes")
}

// checkNumbers returns the number of a lane's early keys.
func (o *Order) checkNumbers(link int32, g Group, kind Kind) (early int) {
	n, l, prev := o.numbers, o.lane(link), isEarly
	for slot := l.keys.next; slot != link; slot = o.links.At(slot).next {
		t := n.tag(slot)
		invariants.Must(t.number() > 0 && t.kind() == kind, "a key has a number, and the Kind of its lane")
		invariants.Must(t&isEarly < prev&isEarly || t&isEarly == prev&isEarly && t.number() >= prev.number(), "a lane is two sorted stretches")
		if t&isEarly != 0 {
			k := n.earlyKey(slot, g)
			invariants.Must(k.priority == l.priority && n.early.Has(k), "an early key is in the tree")
			early++
		}
		prev = t
	}
	return early
}

// check returns the number of seats.
func (s *seats) check() (n int) {
	var prev *seatLink
	for link := s.first; link != nil; prev, link = link, link.next {
		invariants.Must(link.prev == prev && (prev == nil || prev.priority == link.priority && prev.ticket < link.ticket), "a list of seats is sorted")
		n++
	}
	invariants.Must(s.last == prev, "a list of seats knows its end")
	if s.others != nil {
		n += s.others.Len()
	}
	return n
}
