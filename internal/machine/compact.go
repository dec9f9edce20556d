package machine

import (
	"slices"

	"github.com/wakeq/wakeq/internal/paged"
	"github.com/wakeq/wakeq/internal/table"
)

// Compact takes one step in giving back the memory of keys and groups that have left,
// and reports whether it had any to take. Only Unpin leaves more than other calls keep up with.
func (m *Machine[K]) Compact() bool {
	keys, groups := m.compactKeys(), m.compactGroups()
	return keys || groups
}

func (m *Machine[K]) compactKeys() bool {
	sparse := m.keys.Sparse() && m.pins == 0
	if sparse {
		m.keys.Compact(m.keyMoved)
	}
	top := m.keys.Top()
	m.alarms.Trim(int(top))
	m.times.Trim(top)
	m.groupOf.Trim(top)
	m.dueSince.Trim(top)
	m.deadlines.Trim(top)
	return sparse
}

// keyMoved points everything that knew a record's old slot at its new one.
func (m *Machine[K]) keyMoved(from, to int32) {
	e := m.entry(to)
	switch {
	case e.running():
		m.runs[e.next].slot = to
	case e.state == Ready:
		m.links(e.prev).next, m.links(e.next).prev = to, to
	}
	if s := m.side(e.record); s != nil {
		s.owner = to
		for i := s.extras; i != noExtra; i = m.extras.At(i).next {
			m.extras.At(i).owner = to
		}
	}
	if a := m.filed(from); a.set() {
		m.unfile(from)
		m.fileExactly(to, a)
	}
	if e.inline.mode() != 0 {
		*m.times.Reserve(to) = m.times.Get(from)
	}
	move(&m.groupOf, from, to)
	move(&m.dueSince.Array, from, to)
	move(&m.deadlines.Array, from, to)
}

// move moves an element and leaves the zero value. It reserves nothing for a zero that is not there.
func move[T comparable](a *paged.Array[T], from, to int32) {
	var zero T
	if v := a.Get(from); v != zero {
		*a.At(from) = zero
		*a.Reserve(to) = v
	} else if a.Get(to) != zero {
		*a.At(to) = zero
	}
}

// compactGroups is compactKeys for groups. No other change to a group may be waiting for Sort.
func (m *Machine[K]) compactGroups() bool {
	top := m.byName.Top()
	if m.byName.Sparse() && m.pins == 0 {
		if m.byName.Len() == 0 {
			m.byName = table.New[string, group]()
		}
		// Each key of a group knows its slot, so a busy group stays where it is.
		m.byName.CompactIf(func(slot int32) bool {
			group := m.group(groupID(slot + 1))
			return group.running == 0 && group.ready <= Batch
		}, m.groupMoved)
	}
	m.limits.Trim(m.byName.Top())
	return m.byName.Top() < top
}

func (m *Machine[K]) groupMoved(fromSlot, toSlot int32) {
	from, to := groupID(fromSlot+1), groupID(toSlot+1)
	if move(&m.limits, fromSlot, toSlot); m.limitsOf(to) != nil {
		m.limitsOf(to).group = to
	}
	old := ladder{&m.order, &m.group(to).top, m.groupRungs, from}
	for _, link := range slices.Collect(old.all) {
		if link != *old.top {
			old.remove(link)
			m.lanesOf(to).put(link)
		}
		for slot := m.lane(link).keys.next; slot != link; slot = m.links(slot).next {
			*m.groupOf.At(slot) = to
		}
	}
}
