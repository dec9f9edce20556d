package machine

import (
	"time"

	"github.com/wakeq/wakeq/internal/paged"
)

// A Change is a key's move to another state, or a raise.
type Change struct {
	From, To State
	Outcome  Outcome // of a run that ends
	Fired    bool    // a hand-out serves a deadline

	Priority int // the key's, if it is due or was until now
	Was      int // the one before, if From is due
	At       Time

	// Only while measuring.
	Since    Time // of a hand-out, when the key became due; of a run that ends, its start
	Deadline Time // of a hand-out that has Fired
}

// A KeyChange is a Change in the log.
type KeyChange[K comparable] struct {
	Change
	Key K
	Err error // that a run has ended with
}

// An Outcome is what became of a run.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota + 1
	Failed
	Interrupted
)

// HandOut reports whether c starts a run.
func (c *Change) HandOut() bool { return c.From == Ready && c.To == Running }

// EndsRun reports whether c ends one.
func (c *Change) EndsRun() bool { return c.From >= Running && c.To < Running }

// A log collects Changes, so that observers run only when the machine is whole.
type log[K comparable] struct {
	logging  bool
	changes  []KeyChange[K]
	reported int // how many of them NextChange has returned

	dueSince  stamps // when each key last became due
	deadlines stamps // of the first of each key's unserved firings

}

// stamps keep a time for each key's slot, while they are on. They store it less the time
// at which they were turned on. So a key that was due before then, and has no stamp, reads
// as due since then, and turning them on visits no key.
type stamps struct {
	paged.Array[Time]
	on    bool
	since Time
}

func (s *stamps) turn(on bool, now Time) {
	if on != s.on {
		*s = stamps{on: on, since: now}
	}
}

func (s *stamps) set(slot int32, t Time) {
	if s.on {
		*s.Reserve(slot) = t - s.since
	}
}

func (s *stamps) get(slot int32) Time { return s.since + s.Get(slot) }

// Measure says whether Changes tell how long keys have waited and run, and whether
// they also tell how late deadlines are. Each costs 8 bytes a key.
func (m *Machine[K]) Measure(now Time, durations, lateness bool) {
	if durations && !m.dueSince.on {
		for i := range m.runs {
			m.runs[i].start = now
		}
	}
	m.logging = durations || m.cfg.Observed
	m.dueSince.turn(durations, now)
	m.deadlines.turn(lateness, now)
}

// Logging reports whether anyone hears of Changes.
func (m *Machine[K]) Logging() bool { return m.logging }

// logChange logs the change that settle has just made.
func (m *Machine[K]) logChange(e *entry, from State, was, priority int) {
	n := len(m.changes)
	if n == cap(m.changes) {
		m.changes = append(m.changes, KeyChange[K]{})
	}
	m.changes = m.changes[:n+1]
	c := &m.changes[n]
	c.Key, c.From, c.To, c.At = m.keys.At(e.slot).Key, from, e.state, m.now
	if c.Was, c.Priority = was, priority; !e.state.Due() {
		c.Priority = was
	} else if !from.Due() {
		m.dueSince.set(e.slot, m.now)
	}
}

// Preview describes in the zero Change c what Take would do with w.
func (m *Machine[K]) Preview(t Turn, w *Work[K], c *Change) {
	c.From, c.To, c.Priority, c.Was, c.At = Ready, Running, w.Priority, w.Priority, m.now
	if c.Since = m.dueSince.get(t.slot); m.deadlines.on {
		c.Fired, c.Deadline = m.keys.At(t.slot).Val.fired&^m.cfg.eventful != 0, m.deadlines.get(t.slot)
	}
}

// SincePause returns how long ago a pause of the queue, or of the chosen key's group, last ended.
func (m *Machine[K]) SincePause(t Turn) time.Duration {
	resumed := m.resumed
	if l := m.limitsOf(t.group); l != nil {
		resumed = max(resumed, l.resumed)
	}
	return m.now.Since(resumed)
}

// Unreported reports whether NextChange has any to return.
func (m *Machine[K]) Unreported() bool { return len(m.changes) > 0 }

// NextChange takes the oldest Change from the log, which must have one. It is valid until
// the machine next changes. The caller clears its Key and Err, or the log would keep them alive.
func (m *Machine[K]) NextChange() *KeyChange[K] {
	c := &m.changes[m.reported]
	if m.reported++; m.reported == len(m.changes) {
		m.changes, m.reported = m.changes[:0], 0
	}
	return c
}
