package order

// Next returns the slot of the key whose turn it is, among those that are behind no closed limit and whose
// Kind is at most the one given. There must be such a key, and the inbox must be empty.
func (o *Order) Next(most Kind) int32 {
	if o.lanes.Len() == 0 {
		return o.main.next
	}
	return o.choose(most)
}

func (o *Order) choose(most Kind) int32 {
	o.path, o.most = o.path[:0], most
	if o.slow == 0 {
		most = Quick // there is no need to look
	}
	s := seat{limit: &o.root}
	for s.limit != nil {
		s = o.turnIn(s.limit, most)
	}
	o.chosen, o.twin = s.lane, noLane
	if o.numbers == nil {
		return o.lane(s.lane).keys.next
	}
	slot := o.lowest(s.lane)
	if most == Slow {
		return o.lowestOfTwins(slot)
	}
	return slot
}

// lowestOfTwins is for when Slow keys may start. A group's two lanes of one priority are then as one line,
// so the first key of the chosen lane yields to that of the other if it came later.
func (o *Order) lowestOfTwins(slot int32) int32 {
	g, t := o.groupOf.Get(slot), o.numbers.tag(slot)
	if g != NoGroup && o.limits.Get(int32(g)) == nil {
		return slot // it has only Quick keys
	}
	o.twin = o.lanesOf(g, Slow-t.kind()).find(o.lane(o.chosen).priority)
	if o.twin == noLane {
		return slot
	}
	if other := o.lowest(o.twin); o.NumberOf(other) < t.number() {
		o.chosen, o.twin = o.twin, o.chosen
		return other
	}
	return slot
}

// turnIn is the rule of turns: it chooses among the lanes and limits that are directly behind l.
func (o *Order) turnIn(l *Limit, most Kind) seat {
	top := o.first(l, Quick)
	if most == Slow {
		top = earlier(top, o.first(l, Slow))
	}
	if !o.Timed() {
		return top // there is one level, or the lower ones have no share
	}
	r, lower := &l.rotations[o.most], o.below(l, most, top.priority)
	switch {
	case lower.ticket == 0:
		o.path = append(o.path, step{l, top.priority, onlyLevel})
		return top
	case !r.owesTurn(top.priority):
		o.path = append(o.path, step{l, top.priority, passing})
		return top
	case r.hasLast && r.last <= lower.priority:
		if next := o.below(l, most, r.last); next.ticket != 0 {
			lower = next
		}
	}
	o.path = append(o.path, step{l, lower.priority, lowerTurn})
	return lower
}

func earlier(a, b seat) seat {
	if b.before(a.place) {
		return b
	}
	return a
}

func (o *Order) seatOf(link int32) seat {
	if link == noLane {
		return seat{}
	}
	return seat{place: o.lane(link).place, lane: link}
}

// first returns the first seat of the highest level of one Kind in l, or the zero seat.
func (o *Order) first(l *Limit, kind Kind) seat {
	s := o.seatOf(l.top[kind])
	if l.inner != nil {
		return earlier(s, l.inner[kind].top())
	}
	return s
}

// below returns the first seat of the highest level in l that is under a priority, or the zero seat.
func (o *Order) below(l *Limit, most Kind, priority int) (s seat) {
	hasRungs := o.levelRungs.Len()|o.groupRungs.Len() != 0
	for kind := range most + 1 {
		if top := l.top[kind]; top != noLane && (hasRungs || o.lane(top).priority < priority) {
			s = earlier(s, o.seatOf(o.lanesIn(l, kind).below(priority)))
		}
		if l.inner != nil {
			s = earlier(s, l.inner[kind].below(priority))
		}
	}
	return s
}

// Take is Remove for the key that Next has just returned, whose lane has so had its turn.
func (o *Order) Take(slot int32, kind Kind) Group {
	if o.lanes.Len() > 0 {
		o.passTurn(slot, kind)
		return o.Remove(slot, kind)
	}
	o.main.next = o.links.At(slot).next
	o.linksOf(o.main.next).prev = mainList
	return NoGroup
}

func (o *Order) passTurn(slot int32, kind Kind) {
	if o.Timed() {
		o.takeSteps()
	}
	if o.twin != noLane {
		o.lane(o.twin).ticket = o.newTicket()
		o.reseat(o.limits.Get(int32(o.groupOf.Get(slot))))
	}
	l := o.lane(o.chosen)
	if l.keys.prev == l.keys.next {
		return // the lane is about to go
	}
	l.ticket = o.newTicket()
	if l.ring.next == noLane {
		o.reseat(o.limits.Get(int32(o.groupOf.Get(slot))))
	} else if l.ring.next != o.chosen {
		o.levels(kind).put(l.ring.next)
	}
}

// Upcoming appends keys that will probably be next, for prefetching, until slots is full.
func (o *Order) Upcoming(slots []int32) []int32 {
	if o.main.next != mainList {
		slots = append(slots, o.main.next)
	}
	first := o.root.top[Quick]
	for link := first; link != noLane && len(slots) < cap(slots); {
		slots = append(slots, o.lane(link).keys.next)
		link = o.lane(link).ring.next
		if link == first {
			break
		}
	}
	// Each key is followed, a round later, by the next of its list.
	for i := 0; i < len(slots); i++ {
		if next := o.links.At(slots[i]).next; next >= 0 && len(slots) < cap(slots) {
			slots = append(slots, next)
		}
	}
	return slots
}

// Warm reads what Push will write for a slot, so that the processor fetches it.
func (o *Order) Warm(slot int32) int32 { return o.links.Get(slot).next }
