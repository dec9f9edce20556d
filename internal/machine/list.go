package machine

// links joins the Ready keys into circular lists. A link is a key's slot or, if
// it is negative, the head of a list.
type links struct {
	prev, next int32
}

// mainList is the link to Machine.ready.
const mainList = -1

func (m *Machine[K]) links(link int32) *links {
	if link >= 0 {
		return &m.keys.At(link).Val.links
	}
	if link != mainList {
		return &m.order.lane(link).keys
	}
	return &m.ready
}

// enqueue puts a key that has become Ready, or has been raised, at the back.
func (m *Machine[K]) enqueue(e *entry, priority int) {
	if priority != 0 && m.order == nil {
		m.startOrder()
	}
	m.link(e, mainList, &m.ready)
}

func (m *Machine[K]) link(e *entry, list int32, head *links) {
	e.links = links{prev: head.prev, next: list}
	m.links(head.prev).next = e.slot
	head.prev = e.slot
}

func (m *Machine[K]) unlink(r *record) {
	m.links(r.prev).next = r.next
	m.links(r.next).prev = r.prev
	if r.prev == r.next && r.prev != mainList {
		m.dropLane(r.prev)
	}
}
