package machine

import (
	"math"

	"github.com/wakeq/wakeq/heap"
	"github.com/wakeq/wakeq/internal/paged"
	"github.com/wakeq/wakeq/internal/table"
)

// A Machine is the state of one queue.
//
// Its methods are told the time, which must be below Never. They depend on it
// only if they say so or Timed is true.
type Machine[K comparable] struct {
	cfg Config[K]
	now Time // of the call in progress

	keys     table.Table[K, record]
	sides    paged.Array[side]
	numSides int32
	runs     []run
	counts   [numStates]int // keys in each state; that of Idle means nothing
	pins     int            // iterations in progress; records stay in their slots while there are any

	alarms heap.Slots // by slot: when something next happens to the key
	seq    uint64     // of the alarm set last

	ready links // the Ready keys, first due first
	order *order
	gated [numGates]int // keys whose events wait for each gate
	hot   int           // keys that are hot

	takes  uint64 // hand-outs so far
	resume uint64 // the number of them at which a mass expiry goes on
	warmed int64  // keeps the compiler from dropping the loads in warm.go

	closed   bool
	closedAt Time

	log[K]
}

// Generic code is compiled in the package that instantiates it, and Go can inline its
// calls there only if each package on the way has instantiated it too. This line,
// and those like it further up, make a cycle a quarter faster.
var _ *Machine[int]

// New returns a Machine with no keys.
func New[K comparable](cfg Config[K]) Machine[K] {
	m := Machine[K]{cfg: cfg, keys: table.New[K, record](), ready: links{mainList, mainList}}
	m.logging = cfg.Observed
	if cfg.Group != nil {
		m.order = newOrder()
	}
	return m
}

// Timed reports whether the outcome of any call may depend on the time.
func (m *Machine[K]) Timed() bool { return m.alarms.Len() > 0 || m.logging }

// Closed reports whether Close has been called.
func (m *Machine[K]) Closed() bool { return m.closed }

// Count returns the number of keys in a state other than Idle.
func (m *Machine[K]) Count(s State) int { return m.counts[s] }

// Runs returns the number of running keys.
func (m *Machine[K]) Runs() int { return len(m.runs) }

// find brings the machine up to the time now, as far as one batch goes, and key
// all the way. It returns the key's entry, whose record is nil if there is none.
//
// With create it makes the record, except for a key that is not equal to itself
// or once the machine is closed. The caller must then settle it.
func (m *Machine[K]) find(now Time, key K, create bool) entry {
	m.now = now
	behind := m.Behind(now)
	if behind {
		m.keepUp()
	}
	if create && m.closed {
		return entry{}
	}
	for {
		var slot int32
		var c *table.Cell[K, record]
		if n := len(m.runs); n > 0 {
			slot = m.runs[n-1].slot
			c = m.keys.At(slot)
		}
		// A worker's calls are for the key that it was just given, and need no search.
		if c == nil || c.Key != key {
			hash := m.keys.Hash(key)
			if slot, c = m.keys.Find(key, hash); c == nil {
				if !create || key != key { //nolint:gocritic,staticcheck // NaN
					return entry{}
				}
				slot, c = m.keys.Insert(key, hash)
			}
		}
		if !behind || !m.overdue(slot) {
			return entry{&c.Val, slot, math.MinInt}
		}
		m.ring(slot)
	}
}

// settle derives the key's state from its facts and puts it where that state
// belongs. It may free the record and move others, so e is void afterwards.
func (m *Machine[K]) settle(e *entry) {
	r := e.record
	armed, open := r.timer != noTimer, r.events != 0
	if armed {
		open = m.admit(e)
		if s := m.side(r); s != nil {
			armed = len(s.timers) > 0
		}
	}
	from, to := r.state, derive(r.running(), open || r.fired != 0, r.events != 0, armed)

	was, priority := 0, 0
	if from.due() {
		was = m.priority(r, ofKey)
		priority = was
	}
	if to.due() {
		if open {
			e.raise = max(e.raise, m.priority(r, ofEvents))
		}
		if !from.due() || e.raise > was {
			priority = e.raise
			m.setPriority(e, ofKey, priority)
		}
	}

	if to != from || priority != was {
		if from == Ready {
			m.unlink(r)
		}
		if to == Ready {
			if priority != 0 && m.order == nil {
				m.startOrder()
			}
			m.link(e, mainList, &m.ready)
		}
		m.counts[from]--
		m.counts[to]++
		r.state = to
		if m.logging {
			m.note(e, from, was, priority)
		}
	}

	if s := m.side(r); s != nil {
		if to == Idle {
			s.carried = 0
		}
		m.schedule(e.slot, s)
		m.unspill(e, s)
	}
	if to == Idle && r.timer == noTimer {
		m.keys.Delete(e.slot)
		if m.keys.Sparse() || m.keys.Top()%paged.PageSize == paged.PageSize-1 {
			m.Compact()
		}
	}
}

// Compact takes one step in giving back the memory of keys that have left, and
// reports whether it had any to take. Only Unpin leaves more than settle keeps
// up with.
func (m *Machine[K]) Compact() bool {
	sparse := m.keys.Sparse() && m.pins == 0
	if sparse {
		m.keys.Compact(m.moved)
	}
	m.alarms.Trim(int(m.keys.Top()))
	m.stamps.Trim(m.keys.Top())
	return sparse
}

// moved points everything that knew a record's old slot at its new one.
func (m *Machine[K]) moved(from, to int32) {
	e := m.entry(to)
	switch {
	case e.running():
		m.runs[e.next].slot = to
	case e.state == Ready:
		m.links(e.prev).next, m.links(e.next).prev = to, to
	}
	if s := m.side(e.record); s != nil {
		s.owner = to
	}
	if when, seq, ok := m.alarms.Get(from); ok {
		m.alarms.Remove(from)
		m.alarms.Set(to, when, seq)
	}
	if m.measuring {
		*m.stamps.Reserve(to) = *m.stamps.Reserve(from)
	}
}

// Add records an event.
//
// With a debounce it depends on the time.
func (m *Machine[K]) Add(now Time, key K, c Cause) {
	e := m.find(now, key, true)
	if e.record == nil {
		return
	}
	if m.cfg.Quiet > 0 || e.timer == inSide {
		m.arrive(&e)
	}
	if e.events == 0 || c.Priority > m.priority(e.record, ofEvents) {
		m.setPriority(&e, ofEvents, c.Priority)
	}
	e.events |= c.Trigger.bit()
	m.settle(&e)
}

// Remove clears the key's facts, but for what has come during its run. A carried Reason
// goes as the key becomes Idle.
func (m *Machine[K]) Remove(now Time, key K) {
	e := m.find(now, key, false)
	if e.record == nil {
		return
	}
	var keep Set
	if !e.running() {
		e.events, e.fired = 0, 0
	} else if m.runs[e.next].retryAsked {
		keep = OnRetry.bit()
	}
	m.disarm(&e, ^keep)
	if s := m.side(e.record); s != nil {
		m.openGates(s)
	}
	m.settle(&e)
}
