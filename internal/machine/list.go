package machine

// links joins the Ready keys into circular lists. A link is a key's slot or, if
// it is negative, the head of a list.
type links struct {
	prev, next int32
}

// mainList is the link to Machine.ready.
const mainList = -1

func (m *Machine[K]) links(link int32) *links {
	switch {
	case link >= 0:
		return &m.keys.At(link).Val.links
	case link == mainList:
		return &m.ready
	}
	return &m.order.lane(link).keys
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

func (m *Machine[K]) unlink(r *record) {
	prev, next := r.prev, r.next
	m.links(prev).next = next
	m.links(next).prev = prev
	if prev == next && prev != mainList {
		m.dropLane(prev)
	}
}
