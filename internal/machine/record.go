package machine

import (
	"math"
	"time"
)

// A record holds the facts of a key in 28 bytes, which with a string key and
// its hash make a cell of 48. What does not fit goes in a side record.
type record struct {
	// A Ready key is linked into a list. A running key has prev == isRunning, and
	// next is its index in Machine.runs.
	links

	events, fired Set

	// With timer == inSide, the index of the side record. Otherwise the period
	// of the inline timer, in milliseconds.
	aux uint32

	priority [3]int16 // by ofKey, ofEvents and ofTimer; unused with a side record
	state    State    // as of the last settle

	// noTimer, inSide, or 1 + the trigger of the one inline timer, whose time and
	// sequence number are those of the key's entry in Machine.alarms.
	timer uint8
}

const (
	isRunning = math.MinInt32

	noTimer = 0
	inSide  = math.MaxUint8
)

// The priorities that a key has.
const (
	ofKey    = iota // while it is due
	ofEvents        // while it has events
	ofTimer         // while it has an inline timer
)

func (r *record) running() bool { return r.prev == isRunning }

// A side record holds the facts that most keys never have. It exists only while
// there are any, and then it holds all of the key's timers and priorities. The
// key's entry in Machine.alarms is the first of its timers and gates.
type side struct {
	timers   []timer
	priority [2]int
	owner    int32 // the record's slot
	carried  Set   // the Reason of a failed run
	alarm    alarm // the key's entry in Machine.alarms
	gates
}

// An entry is a key while a call works on it.
type entry struct {
	*record
	slot  int32
	raise int // the highest priority that has fired since the last settle
}

func (m *Machine[K]) entry(slot int32) entry {
	return entry{&m.keys.At(slot).Val, slot, math.MinInt}
}

// side returns the key's side record, or nil.
func (m *Machine[K]) side(r *record) *side {
	if r.timer != inSide {
		return nil
	}
	return m.sides.At(int32(r.aux))
}

// spill returns the key's side record, which it makes if there is none.
func (m *Machine[K]) spill(e *entry) *side {
	if s := m.side(e.record); s != nil {
		return s
	}
	s := m.sides.Reserve(m.numSides)
	*s = side{timers: s.timers[:0], owner: e.slot}
	s.priority = [2]int{int(e.priority[ofKey]), int(e.priority[ofEvents])}
	if e.timer != noTimer {
		t := m.inlineTimer(e)
		s.timers, s.alarm = append(s.timers, t), t.alarm
	}
	e.timer, e.aux = inSide, uint32(m.numSides)
	m.numSides++
	return s
}

// unspill frees the side record s if the record can hold all that it says.
func (m *Machine[K]) unspill(e *entry, s *side) {
	if s.carried != 0 || len(s.timers) > 1 || len(s.timers) == 1 && !s.timers[0].fitsInline() ||
		s.gated() ||
		e.state.due() && !narrow(s.priority[ofKey]) || e.events != 0 && !narrow(s.priority[ofEvents]) {
		return
	}
	index := e.aux
	e.timer, e.priority = noTimer, [3]int16{int16(s.priority[ofKey]), int16(s.priority[ofEvents])}
	if len(s.timers) == 1 {
		e.setInline(s.timers[0])
	}

	// The last side record fills the gap, and leaves this one's slice for reuse.
	m.numSides--
	if last := m.sides.At(m.numSides); last != s {
		*s, last.timers = *last, s.timers
		m.keys.At(s.owner).Val.aux = index
	}
	m.sides.Trim(m.numSides)
}

func narrow(priority int) bool { return priority == int(int16(priority)) }

func (m *Machine[K]) priority(r *record, of int) int {
	if s := m.side(r); s != nil {
		return s.priority[of]
	}
	return int(r.priority[of])
}

func (m *Machine[K]) setPriority(e *entry, of, p int) {
	if e.timer == inSide || p != int(int16(p)) {
		m.spill(e).priority[of] = p
		return
	}
	e.priority[of] = int16(p)
}

func (t timer) fitsInline() bool {
	return narrow(t.Priority) && t.period%time.Millisecond == 0 && t.period/time.Millisecond <= math.MaxUint32
}

func (r *record) setInline(t timer) {
	r.timer, r.priority[ofTimer], r.aux = uint8(t.Trigger)+1, int16(t.Priority), uint32(t.period/time.Millisecond)
}

func (m *Machine[K]) inlineTimer(e *entry) timer {
	when, seq, _ := m.alarms.Get(e.slot)
	return timer{
		alarm:  alarm{Time(when), seq},
		Cause:  Cause{TriggerID(e.timer - 1), int(e.priority[ofTimer])},
		period: time.Duration(e.aux) * time.Millisecond,
	}
}
