package machine

import (
	"math"

	"github.com/wakeq/wakeq/internal/order"
)

// A key's facts are stored by how common they are:
//
//	record  every key: its state, events, firings, and one timer, the inline one
//	side    while there is more: a carried Reason, and what the gates need
//	extra   each further timer, and each gate that has an alarm
//
// The record is 20 bytes, which with a string key and its hash make a cell of 40. The
// inline timer's time is in store.times, so that a queue without timers has none.
type record struct {
	events, fired Set

	// With a side record, its index. Otherwise the inline timer's sequence number or,
	// if that is periodic, its period in milliseconds.
	aux uint32

	keyPriority   priority // while the key is due
	eventPriority priority // while it has events or, in stock order, a claim
	timerPriority priority // while it has an inline timer

	flags  flags
	inline inline
}

// flags holds the key's State as of the last settle, and the facts that take one bit.
type flags uint8

const (
	stateBits  flags = 1<<3 - 1
	isRunning  flags = 1 << 3
	isWatched  flags = 1 << 4 // the caller wants Notices of it
	isSlow     flags = 1 << 5
	claimIsDue flags = 1 << 6 // see stock.go
	isUnserved flags = 1 << 7 // see owed.go
)

func (r *record) state() State     { return State(r.flags & stateBits) }
func (r *record) setState(s State) { r.flags = r.flags&^stateBits | flags(s) }
func (r *record) running() bool    { return r.flags&isRunning != 0 }

func (r *record) kind() order.Kind {
	if r.flags&isSlow != 0 {
		return order.Slow
	}
	return order.Quick
}

// inline holds the inline timer's trigger and mode, and the flag hasSide.
type inline uint8

const (
	triggerBits inline = MaxTriggers - 1

	// The modes. None of them means that there is no inline timer.
	once     inline = 1 << 5
	periodic inline = 2 << 5
	parked   inline = 3 << 5 // and periodic
	modeBits inline = 3 << 5

	hasSide inline = 1 << 7
)

func (i inline) mode() inline       { return i & modeBits }
func (i inline) trigger() TriggerID { return TriggerID(i & triggerBits) }

func (i inline) is(t TriggerID) bool { return i.mode() != 0 && i.trigger() == t }

// A side record exists only while it says something.
type side struct {
	owner  int32 // the record's slot
	extras int32 // the first of a chain, or noExtra

	seq, period uint32 // of the inline timer, since aux is taken

	carried       Set      // the Reason of a failed run
	gatedPriority priority // shared by the firings of gated timers, while there are any

	timers   uint8 // how many of the extras are timers
	gates    gates // which of them are gates
	waitsFor Gate  // where Machine.gated counts the key
	hotEvent bool  // something pending found the throttle's bucket empty
	hot      bool  // something has, since the bucket was last full
}

// gated reports whether there is anything for admit to look at.
func (s *side) gated() bool {
	return s.gates != 0 || s.waitsFor != NoGate || s.hotEvent || s.gatedPriority != 0
}

// An entry is a key while a call works on it.
type entry struct {
	*record
	slot   int32
	untidy bool // it may no longer need its side record, or its entry in the heap
	raise  int  // the highest priority that has fired since the last settle
}

func (m *store[K]) entry(slot int32) entry {
	return entry{record: &m.keys.At(slot).Val, slot: slot, raise: math.MinInt}
}

// side returns the key's side record, or nil.
func (m *store[K]) side(r *record) *side {
	if r.inline&hasSide == 0 {
		return nil
	}
	return m.sides.At(int32(r.aux))
}

// needSide returns the key's side record, which it makes if there is none.
func (m *store[K]) needSide(e *entry) *side {
	if e.inline&hasSide == 0 {
		s := side{owner: e.slot, extras: noExtra}
		s.seq, s.period = m.inlineDetails(e)
		e.inline, e.aux, e.untidy = e.inline|hasSide, uint32(m.sides.Append(s)), true
	}
	return m.sides.At(int32(e.aux))
}

// tidySide frees the side record s if the record can hold all that it says.
func (m *store[K]) tidySide(e *entry, s *side) {
	if s.timers > 0 && e.inline.mode() == 0 {
		m.promote(e, s)
	}
	if s.extras != noExtra || s.carried != 0 || s.gated() {
		return
	}
	index := int32(e.aux)
	e.inline &^= hasSide
	e.aux = s.seq
	if e.inline.mode() >= periodic {
		e.aux = s.period
		m.fileExactly(e.slot, m.inlineAlarm(e, s.seq))
	}
	if m.sides.Delete(index) {
		m.keys.At(m.sides.At(index).owner).Val.aux = uint32(index)
	}
}
