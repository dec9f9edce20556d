package machine

import (
	"math"

	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/paged"
	"github.com/wakeq/wakeq/internal/table"
)

// A Machine is the state of one queue.
//
// Its methods are told the time, which is below Never. It may be Unread if the
// method is given no duration, and NeedsTime is false.
type Machine[K comparable] struct {
	store[K]
	Effects[K]
	cfg     Config[K]
	clocked bool // the Config makes every call depend on the time
	repeats Set  // the triggers on which a second event means no more than the first
	gating  bool // it lets a key that has no side record wait behind a gate

	counts   [numStates]int // keys in each state; that of Idle means nothing
	gated    [numGates]int  // keys that wait for each gate; that of NoGate means nothing
	hot      int            // keys that are hot
	unserved int            // keys that have gone with the flag isUnserved
	runs     []run
	timed    []limit.Run // beside runs, if there is a cap on slow ones

	pins   int // iterations in progress; keys and groups stay in their slots while there are any
	credit int // how many keys a mass expiry may make Ready: see keepUp

	limits limit.Set // has the Ready keys
	offer  Offer

	checks uint32 // calls of Check
	warmer[K]
}

// Generic code is compiled in the package that instantiates it, and Go can inline its
// calls there only if each package on the way has instantiated it too. This line,
// and those like it further up, make a cycle a quarter faster.
var _ *Machine[int]

// New returns a Machine with no keys.
func New[K comparable](cfg Config[K]) Machine[K] {
	cfg.prompt = OnRetry.bit()
	clocked := cfg.Quiet > 0 || cfg.Refill > 0 || cfg.Limits.Clocked()
	repeats := ^cfg.Interrupts
	if cfg.Quiet > 0 || cfg.Refill > 0 {
		repeats = 0
	}
	always := clocked || cfg.Observed || cfg.Limits.Slow.After > 0
	return Machine[K]{
		store: store[K]{
			timeline:       timeline{next: Never, nextLimit: Never, nextSlow: Never, alwaysTimed: always, needsTime: always},
			keys:           table.New[K, record](),
			widePriorities: table.New[wideKey[K], int](),
			ranked:         cfg.Group != nil,
		},
		Effects: Effects[K]{logging: cfg.Observed},
		cfg:     cfg,
		clocked: clocked,
		repeats: repeats,
		gating:  cfg.Backoff || cfg.Gated != 0,
		limits:  limit.New(cfg.Limits),
	}
}

// Count returns the number of keys in a state other than Idle.
func (m *Machine[K]) Count(s State) int { return m.counts[s] }

// find brings the machine up to the time now, as far as one batch goes, and key
// all the way. It returns the key's entry, whose record is nil if there is none.
//
// With create it makes the record, except for a key that is not equal to itself
// or once the machine is closed. The caller must then settle it.
func (m *Machine[K]) find(now Time, key K, create bool) entry {
	if m.setTime(now) {
		m.catchUpKey(key)
	}
	if create && m.closed {
		return entry{}
	}
	// A worker's calls are for the key that it was just given, and need no search.
	if n := len(m.runs); n > 0 {
		slot := m.runs[n-1].slot
		if c := m.keys.At(slot); c.Key == key {
			return entry{record: &c.Val, slot: slot, raise: math.MinInt}
		}
	}
	hash := m.keys.Hash(key)
	slot, c := m.keys.Find(key, hash)
	switch {
	case c == nil && create:
		slot, r := m.insert(key, hash)
		return entry{record: r, slot: slot, raise: math.MinInt}
	case c == nil:
		return entry{}
	case m.Large():
		m.warmKey(slot)
	}
	return entry{record: &c.Val, slot: slot, raise: math.MinInt}
}

// insert makes the record of a key that has none, or returns nil if it is not equal to itself.
func (m *Machine[K]) insert(key K, hash uint32) (int32, *record) {
	if key != key { //nolint:gocritic,staticcheck // NaN
		return 0, nil
	}
	slot, c := m.keys.Insert(key, hash)
	m.earnCredit()
	return slot, &c.Val
}

// settle derives the key's state from its facts and puts it where that state
// belongs. It may free the record and move others, so e is void afterwards.
func (m *Machine[K]) settle(e *entry) {
	r := e.record
	pending, armed := r.events|r.fired != 0, r.inline.mode() != 0
	due, events, gated := pending, r.events != 0, m.gating
	if r.inline&hasSide != 0 {
		s := m.side(r)
		armed, gated = armed || s.timers > 0, gated || s.gated()
	}
	if gated {
		due, events = m.admit(e)
	}
	from, to := r.state(), derive(r.running(), due, pending, armed)

	was, priority := 0, 0
	switch {
	case !m.ranked:
	case m.stock:
		was, priority = m.rankAsStock(e, due)
	default:
		was, priority = m.rank(e, due, events)
	}
	if to != from || priority != was {
		if from == Ready {
			m.limits.Leave(e.slot, r.kind())
		}
		if to == Ready && m.limits.Order.Numbered() {
			m.insertNumbered(e, priority)
		} else if to == Ready {
			m.limits.Order.Push(e.slot, priority)
		}
		m.counts[from]--
		m.counts[to]++
		r.setState(to)
		if m.logging {
			m.logChange(e, from, was, priority)
		}
	}

	if r.flags&isWatched != 0 && !m.owed(r) {
		m.notify(e, NothingOwed)
		r.flags &^= isWatched
	}
	if e.untidy || to == Idle {
		m.tidy(e)
	}
}

// tidy frees what a key that has been settled no longer needs.
func (m *Machine[K]) tidy(e *entry) {
	if s := m.side(e.record); s != nil {
		if e.state() == Idle {
			s.carried = 0
			e.flags &^= isSlow
		}
		if e.inline.mode() == 0 && s.extras == noExtra {
			m.unfile(e.slot)
		}
		m.tidySide(e, s)
	} else if e.untidy && e.inline == 0 {
		m.unfile(e.slot)
	}
	if e.state() == Idle && e.inline == 0 {
		if e.flags&isUnserved != 0 {
			m.unserved++
		}
		m.keys.Delete(e.slot)
		if m.keys.Sparse() || m.keys.Top()%paged.PageSize == paged.PageSize-1 {
			m.compactKeys()
		}
	}
}

// Remove clears the key's facts, but for what has come during its run. A carried Reason
// goes as the key becomes Idle, and so does the slowness of a key that is in the order.
func (m *Machine[K]) Remove(now Time, key K) {
	e := m.find(now, key, false)
	if e.record == nil {
		return
	}
	var keep Set
	if e.running() {
		e.flags &^= isSlow
		keep = m.asked(e.slot)
	} else {
		e.events, e.fired = 0, 0
	}
	e.flags &^= isUnserved
	m.disarmAll(&e, keep)
	m.endPeriods(&e)
	if s := m.side(e.record); s != nil {
		m.openGates(&e, s)
	}
	m.settle(&e)
}
