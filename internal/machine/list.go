package machine

// links joins the Ready keys into circular lists. A link is a key's slot or, if
// it is negative, the head of a list.
type links struct {
	prev, next int32
}

// mainList is the link to Machine.ready. Without Config.Group, that list is the whole order
// for as long as every Ready key has priority 0. With it, it is an inbox, which Sort empties.
const mainList = -1

func (m *Machine[K]) links(link int32) *links {
	switch {
	case link >= 0:
		return &m.keys.At(link).Val.links
	case link == mainList:
		return &m.ready
	}
	return &m.lane(link).keys
}

// link puts a key at the back of a list.
func (m *Machine[K]) link(e *entry, list int32, head *links) {
	last := head
	if head.prev != list {
		last = &m.keys.At(head.prev).Val.links
	}
	e.prev, e.next = head.prev, list
	last.next, head.prev = e.slot, e.slot
}

// enqueue puts a key at the back of its priority's lane, in a queue without groups.
func (m *Machine[K]) enqueue(e *entry, priority int) {
	if m.ready.next != mainList { // the keys so far become the lane of priority 0
		link := m.laneFor(noGroup, 0)
		m.lane(link).keys, m.ready = m.ready, links{mainList, mainList}
		m.adopt(link)
	}
	link := m.laneFor(noGroup, priority)
	m.link(e, link, &m.lane(link).keys)
}

// dequeue takes a Ready key out of its list, and returns the group that it had there.
func (m *Machine[K]) dequeue(e *entry) (g groupID) {
	prev, next := e.prev, e.next
	if prev == mainList && next >= 0 { // the commonest case, which the lines below would cover too
		m.ready.next, m.keys.At(next).Val.prev = next, prev
	} else {
		m.links(prev).next, m.links(next).prev = next, prev
	}
	if m.cfg.Group != nil {
		g = m.leaveGroup(e.slot)
	}
	if prev == next && prev != mainList {
		m.dropLane(g, prev)
	}
	return g
}

// adopt points the ends of a lane's list at its head.
func (m *Machine[K]) adopt(link int32) {
	keys := m.lane(link).keys
	m.links(keys.next).prev, m.links(keys.prev).next = link, link
}
