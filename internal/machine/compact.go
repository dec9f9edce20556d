package machine

import "github.com/wakeq/wakeq/internal/paged"

// Compact takes one step in giving back the memory of keys and groups that have left,
// and reports whether it had any to take. Only Unpin leaves more than other calls keep up with.
func (m *Machine[K]) Compact() bool {
	keys, groups := m.compactKeys(), m.pins == 0 && m.limits.Compact()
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
	m.claims.Trim(top)
	m.limits.Order.TrimKeys(top)
	m.dueSince.Trim(top)
	m.deadlines.Trim(top)
	return sparse
}

// keyMoved points everything that knew a record's old slot at its new one.
func (m *Machine[K]) keyMoved(from, to int32) {
	e := m.entry(to)
	switch {
	case e.running():
		m.limits.Order.MoveSpare(from, to)
		m.run(to).slot = to
	case e.state() == Ready:
		m.limits.Order.MoveKey(from, to)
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
	paged.Move(&m.claims, from, to)
	m.dueSince.Move(from, to)
	m.deadlines.Move(from, to)
}
