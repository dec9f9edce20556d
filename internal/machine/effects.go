package machine

import "github.com/wakeq/wakeq/internal/paged"

// A Change is a key's move to another state, or a raise.
type Change struct {
	From, To State
	Outcome  Outcome // of a run that ends
	Fired    bool    // a hand-out serves a deadline
	Slot     int32   // that the key had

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
	Succeeded Outcome = iota
	Failed
	Interrupted
)

// HandOut reports whether c starts a run.
func (c *Change) HandOut() bool { return c.From == Ready && c.To == Running }

// EndsRun reports whether c ends one.
func (c *Change) EndsRun() bool { return c.From >= Running && c.To < Running }

// A Notice tells of a key that is watched.
type Notice[K comparable] struct {
	Key  K
	What Happening
}

// A Happening is what a Notice tells.
type Happening uint8

// The happenings.
const (
	RunInterrupted Happening = iota
	RunSucceeded
	RunFailed   // or has ended after an interrupt
	NothingOwed // so it is no longer watched
)

// Effects are what the machine leaves for its caller to act on, once it is whole.
// The third kind is the limiters that it wants read: see [Machine.Unread].
type Effects[K comparable] struct {
	Notices []Notice[K] // the caller empties it

	logging  bool
	changes  []KeyChange[K]
	reported int // how many of them NextChange has returned

	dueSince  stamps // when each key last became due
	deadlines stamps // of the first of each key's unserved firings
}

// stamps keep a time for each key's slot, while they are on. They store it less the time
// at which they were turned on. So a key that was due before then, and has no stamp, reads
// as due since then, and turning them on visits no key. A hand-out clears them, so keys that wait take no room.
type stamps struct {
	paged.Sparse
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
		s.Set(slot, int64(t-s.since))
	}
}

func (s *stamps) get(slot int32) Time { return s.since + Time(s.Get(slot)) }

func (s *stamps) clear(slot int32) {
	if s.on {
		s.Set(slot, 0)
	}
}

// Measure says whether Changes tell how long keys have waited and run, and whether
// they also tell how late deadlines are. Each costs up to 8 bytes a key.
func (m *Machine[K]) Measure(now Time, durations, lateness bool) {
	if durations && !m.dueSince.on {
		for i := range m.runs {
			m.runs[i].start = now
		}
	}
	m.logging = durations || m.cfg.Observed
	m.alwaysTimed = m.logging || m.clocked || m.timesRuns()
	m.updateNext()
	m.dueSince.turn(durations, now)
	m.deadlines.turn(lateness, now)
}

// Logging reports whether anyone hears of Changes.
func (f *Effects[K]) Logging() bool { return f.logging }

// logChange logs the change that settle has just made.
func (m *Machine[K]) logChange(e *entry, from State, was, priority int) {
	n := len(m.changes)
	if n == cap(m.changes) {
		m.changes = append(m.changes, KeyChange[K]{})
	}
	m.changes = m.changes[:n+1]
	c := &m.changes[n]
	c.Key, c.From, c.To, c.At = m.keys.At(e.slot).Key, from, e.state(), m.now
	c.Slot, c.Was, c.Priority = e.slot, was, priority
	if !c.To.Due() {
		c.Priority = was
		if from.Due() {
			m.dueSince.clear(e.slot)
		}
	} else if !from.Due() {
		m.dueSince.set(e.slot, m.now)
	}
}

// owed reports whether the key is owed a run.
func (m *store[K]) owed(r *record) bool {
	return r.running() || r.events|r.fired != 0 || m.isArmed(r, OnRetry)
}

// A Debt is what a key is owed.
type Debt struct {
	Running, Interrupted bool
	Pending              bool // it has an event or a firing
}

// Watch asks for Notices of key, for as long as it is owed a run. It reports false if it is owed none.
func (m *Machine[K]) Watch(now Time, key K) (Debt, bool) {
	if e := m.find(now, key, false); e.record != nil {
		return m.watch(&e)
	}
	return Debt{}, false
}

// WatchSlot is Watch for whichever key is in a slot, on the terms of Visit.
func (m *Machine[K]) WatchSlot(slot int32) (key K, d Debt, ok bool) {
	if m.catchUp(slot) {
		e := m.entry(slot)
		key = m.keys.At(slot).Key
		d, ok = m.watch(&e)
	}
	return key, d, ok
}

func (m *Machine[K]) watch(e *entry) (Debt, bool) {
	if !m.owed(e.record) {
		return Debt{}, false
	}
	e.flags |= isWatched
	return Debt{e.running(), e.running() && m.run(e.slot).interrupted, e.events|e.fired != 0}, true
}

func (m *Machine[K]) notify(e *entry, what Happening) {
	m.Notices = append(m.Notices, Notice[K]{m.keys.At(e.slot).Key, what})
}

// Unreported reports whether NextChange has any to return.
func (f *Effects[K]) Unreported() bool { return len(f.changes) > 0 }

// NextChange takes the oldest Change from the log, which must have one. It is valid until
// the machine next changes. The caller clears its Key and Err, or the log would keep them alive.
func (f *Effects[K]) NextChange() *KeyChange[K] {
	c := &f.changes[f.reported]
	f.reported++
	if f.reported == len(f.changes) {
		f.changes, f.reported = f.changes[:0], 0
	}
	return c
}
