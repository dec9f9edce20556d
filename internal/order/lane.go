package order

// links joins keys, or lanes, into a circular list. A link is a key's slot or, if it is negative, the head of a list.
type links struct {
	prev, next int32
}

const (
	mainList = -1 // the link to Order.main; those to lanes are below it
	noLane   = 0
)

// A place is where a lane or a limit stands. The zero place is none.
type place struct {
	priority int
	ticket   uint64
}

func (p place) before(other place) bool {
	if p.ticket == 0 || other.ticket == 0 {
		return p.ticket != 0
	}
	return p.priority > other.priority || p.priority == other.priority && p.ticket < other.ticket
}

func (o *Order) newTicket() uint64 {
	o.tickets++
	return o.tickets
}

// A lane is the keys of one group, priority and Kind. It is never empty.
//
// The lanes that are behind no limit form a ring for each priority and Kind. Such a lane only ever
// joins with a new ticket, so a ring is sorted, and a turn costs the same with any number of groups.
type lane struct {
	place
	keys links
	ring links // zero behind a limit
}

// laneLink turns a lane's index into its link, and back.
func laneLink(n int32) int32 { return mainList - 1 - n }

func (o *Order) lane(link int32) *lane { return o.lanes.At(laneLink(link)) }

func (o *Order) linksOf(link int32) *links {
	switch {
	case link >= 0:
		return o.links.At(link)
	case link == mainList:
		return &o.main
	}
	return &o.lane(link).keys
}

// link puts a key at the back of a list.
func (o *Order) link(slot, list int32, head *links) {
	*o.links.At(slot) = links{head.prev, list}
	if head.prev == list {
		head.next = slot
	} else {
		o.links.At(head.prev).next = slot
	}
	head.prev = slot
}

// unlink takes a key out of its list, and returns the lane that this has emptied, or noLane.
func (o *Order) unlink(slot int32) int32 {
	l := *o.links.At(slot)
	o.linksOf(l.prev).next, o.linksOf(l.next).prev = l.next, l.prev
	if l.prev == l.next && l.prev != mainList {
		return l.prev
	}
	return noLane
}

// adopt points the ends of a lane's list at its head.
func (o *Order) adopt(link int32) {
	keys := o.lane(link).keys
	o.links.At(keys.next).prev, o.links.At(keys.prev).next = link, link
}

// laneFor returns the link to a lane, which it makes if there is none.
func (o *Order) laneFor(g Group, priority int, kind Kind) int32 {
	own := o.lanesOf(g, kind)
	link := own.find(priority)
	if link != noLane {
		return link
	}
	link = laneLink(o.lanes.Len())
	o.lanes.Append(lane{place: place{priority, o.newTicket()}, keys: links{link, link}})
	if g != NoGroup {
		own.put(link)
	}
	if l := o.limits.Get(int32(g)); l != nil {
		o.reseat(l)
	} else {
		o.joinRing(link, kind)
	}
	return link
}

// dropLane frees a lane that has no keys left.
func (o *Order) dropLane(g Group, kind Kind, link int32) {
	if g != NoGroup {
		o.lanesOf(g, kind).remove(link)
	}
	if l := o.limits.Get(int32(g)); l != nil {
		o.reseat(l)
	} else {
		o.leaveRing(link, kind)
	}
	if o.lanes.Delete(laneLink(link)) {
		o.laneMoved(laneLink(o.lanes.Len()), link)
	}
}

// laneMoved points everything that knew a lane's old link at its new one. The old still leads to a copy.
func (o *Order) laneMoved(from, to int32) {
	o.adopt(to)
	l := o.lane(to)
	g := o.groupOf.Get(l.keys.next)
	if !o.lanesOf(g, Quick).replace(from, to) {
		o.lanesOf(g, Slow).replace(from, to)
	}
	if l.ring.next == noLane {
		return
	}
	if l.ring.next == from {
		l.ring = links{to, to}
	}
	o.lane(l.ring.prev).ring.next, o.lane(l.ring.next).ring.prev = to, to
	if g != NoGroup {
		o.levels(Quick).replace(from, to)
	}
}

func (o *Order) joinRing(link int32, kind Kind) {
	l, levels := o.lane(link), o.levels(kind)
	first := levels.find(l.priority)
	if first == noLane {
		l.ring = links{link, link}
		levels.put(link)
		return
	}
	l.ring = links{prev: o.lane(first).ring.prev, next: first}
	o.lane(l.ring.prev).ring.next, o.lane(first).ring.prev = link, link
}

func (o *Order) leaveRing(link int32, kind Kind) {
	l := o.lane(link)
	if l.ring.next == link {
		o.levels(kind).remove(link)
	} else {
		o.lane(l.ring.prev).ring.next, o.lane(l.ring.next).ring.prev = l.ring.next, l.ring.prev
		o.levels(kind).replace(link, l.ring.next)
	}
	l.ring = links{}
}
