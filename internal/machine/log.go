package machine

import (
	"time"

	"github.com/wakeq/wakeq/internal/paged"
)

// A Change is a key's move to another state, or a raise.
type Change[K comparable] struct {
	Work[K]  // only Key and Priority, unless this is a hand-out
	From, To State
	Was      int // the priority before, if From is due
	At       Time

	// Only while measuring.
	Fired             bool
	Waited, Late, Ran time.Duration
}

// A log collects Changes, so that observers run only when the machine is whole.
type log[K comparable] struct {
	logging bool
	changes []Change[K]
	told    int // how many of them NextChange has returned

	measuring  bool
	measuredAt Time
	stamps     paged.Array[stamp] // by slot
	ended      Time               // the start of the run that Done is ending
}

// A stamp's times count from measuredAt, which so stands in for any before it.
type stamp struct {
	due      Time // when the key last became due
	deadline Time // of the first of its unserved firings
}

// Measure starts or stops the timing of Changes.
func (m *Machine[K]) Measure(now Time, on bool) {
	if on == m.measuring {
		return
	}
	m.measuring, m.logging = on, on || m.cfg.Observed
	m.measuredAt, m.stamps = now, paged.Array[stamp]{}
	for i := range m.runs {
		m.runs[i].start = now
	}
}

// note logs the change that settle has just made.
func (m *Machine[K]) note(e *entry, from State, was, priority int) {
	m.changes = append(m.changes, Change[K]{})
	c := &m.changes[len(m.changes)-1]
	c.Key, c.From, c.To, c.At = m.keys.At(e.slot).Key, from, e.state, m.now
	c.Was, c.Priority = was, priority
	if m.measuring {
		if e.state.due() && !from.due() {
			m.stamps.Reserve(e.slot).due = m.now - m.measuredAt
		}
		if from >= Running && !e.running() {
			c.Ran = m.now.Since(m.ended)
		}
	}
}

// Preview describes in the zero Change c what Take would do.
func (m *Machine[K]) Preview(slot int32, c *Change[K]) {
	m.describe(m.keys.At(slot), &c.Work)
	c.From, c.To, c.Was, c.At = Ready, Running, c.Priority, m.now
	if m.measuring {
		s := m.stamps.Reserve(slot)
		c.Waited = m.now.Since(m.measuredAt + s.due)
		if c.Fired = m.keys.At(slot).Val.fired != 0; c.Fired {
			c.Late = m.now.Since(m.measuredAt + s.deadline)
		}
	}
}

// Untold reports whether NextChange has any to return.
func (m *Machine[K]) Untold() bool { return len(m.changes) > 0 }

// NextChange takes the oldest Change from the log, which must have one. It is
// valid until the machine next changes.
func (m *Machine[K]) NextChange() *Change[K] {
	c := &m.changes[m.told]
	if m.told++; m.told == len(m.changes) {
		m.changes, m.told = m.changes[:0], 0
	}
	return c
}
