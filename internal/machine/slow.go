package machine

import "github.com/wakeq/wakeq/internal/order"

// A run that turns slow lets further workers start, so it is an alarm. All runs share one, timeline.nextSlow,
// which a run that ends leaves alone. Each call looks at it before it rings any other.

// timesRuns reports whether there is a cap on slow runs.
func (m *Machine[K]) timesRuns() bool { return m.cfg.Limits.Slow.After > 0 }

// timeRun follows the hand-out of a key.
func (m *Machine[K]) timeRun(e *entry, g order.Group) {
	r := m.limits.Time(m.now, g, e.kind())
	m.timed = append(m.timed, r)
	if r.SlowAt < m.nextSlow {
		m.nextSlow = r.SlowAt
		m.updateNext()
	}
}

// ageRuns makes the keys slow whose runs have lasted long enough. It visits the runs only if one may have.
func (m *Machine[K]) ageRuns() {
	if m.now < m.nextSlow {
		return
	}
	m.nextSlow = Never
	for i := range m.timed {
		r := &m.timed[i]
		if r.SlowAt <= m.now {
			e := m.entry(m.runs[i].slot)
			m.limits.Overrun(m.now, r, e.kind())
			e.flags |= isSlow
		}
		m.nextSlow = min(m.nextSlow, r.SlowAt)
	}
	m.updateNext()
}

// judgeRun comes before the end of a key's run.
func (m *Machine[K]) judgeRun(e *entry) {
	r, last := &m.timed[*m.limits.Order.Spare(e.slot)], len(m.timed)-1
	m.limits.Judge(m.now, r)
	if !r.Overran {
		e.flags &^= isSlow
	}
	*r, m.timed = m.timed[last], m.timed[:last]
}
