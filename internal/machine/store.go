package machine

import (
	"math"
	"time"

	"github.com/wakeq/wakeq/internal/paged"
	"github.com/wakeq/wakeq/internal/table"
)

// A store holds the facts of the keys, and files their alarms. It knows none of the rules.
// This file has the part for timers, which are inline or extras.
type store[K comparable] struct {
	timeline
	keys           table.Table[K, record]
	times          paged.Array[Time] // by slot: of the inline timer
	sides          paged.Slab[side]
	extras         paged.Slab[extra]
	widePriorities table.Table[wideKey[K], int]
	claims         paged.Array[uint32] // by slot, in stock order: see stock.go
	ranked         bool                // there are groups, the order is stock's, or some call has had a priority other than 0
	stock          bool                // the order is stock's
}

// An extra is a timer that is not inline, or a gate's alarm.
type extra struct {
	when  Time
	value int64 // a timer's period, the latest end of a debounce, or the tokens missing from a throttle
	seq   uint32
	owner int32 // the record's slot
	next  int32 // of the same key, or noExtra

	priority priority
	id       extraID
	parked   bool
}

const noExtra = -1

// An extraID is a TriggerID, or MaxTriggers plus a Gate.
type extraID uint8

func (id extraID) isTimer() bool { return id < MaxTriggers }

// alarm returns when x next needs attention.
func (x *extra) alarm() alarm {
	if x.parked {
		return alarm{Never, x.seq}
	}
	return alarm{x.when, x.seq}
}

// extra returns the extra with this id, or nil. The side record may be nil.
func (m *store[K]) extra(s *side, id extraID) *extra {
	if s == nil {
		return nil
	}
	for i := s.extras; i != noExtra; {
		x := m.extras.At(i)
		if x.id == id {
			return x
		}
		i = x.next
	}
	return nil
}

// addExtra gives the key an extra, whose alarm is not set yet.
func (m *store[K]) addExtra(e *entry, id extraID) *extra {
	s := m.needSide(e)
	if id.isTimer() {
		s.timers++
	}
	s.extras = m.extras.Append(extra{owner: e.slot, next: s.extras, id: id})
	return m.extras.At(s.extras)
}

// dropExtra takes away an extra that the key has.
func (m *store[K]) dropExtra(e *entry, s *side, id extraID) {
	link := &s.extras
	for m.extras.At(*link).id != id {
		link = &m.extras.At(*link).next
	}
	index := *link
	*link, e.untidy = m.extras.At(index).next, true
	if id.isTimer() {
		s.timers--
	}
	if m.extras.Delete(index) {
		link = &m.side(&m.keys.At(m.extras.At(index).owner).Val).extras
		for *link != m.extras.Len() {
			link = &m.extras.At(*link).next
		}
		*link = index
	}
}

// inlineDetails returns the inline timer's sequence number, and its period in milliseconds.
// A record has room for one of them, so the heap's entry for a lone periodic timer is
// always exact, and holds the other.
func (m *store[K]) inlineDetails(e *entry) (seq, period uint32) {
	if s := m.side(e.record); s != nil {
		return s.seq, s.period
	}
	if e.inline.mode() < periodic {
		return e.aux, 0
	}
	return m.filed(e.slot).seq, e.aux
}

func (m *store[K]) inlineAlarm(e *entry, seq uint32) alarm {
	if e.inline.mode() == parked {
		return alarm{Never, seq}
	}
	return alarm{*m.times.At(e.slot), seq}
}

func fitsInline(period time.Duration) bool {
	return period == 0 || period%time.Millisecond == 0 && period/time.Millisecond <= math.MaxUint32
}

// isArmed reports whether the trigger has a timer for the key.
func (m *store[K]) isArmed(r *record, id TriggerID) bool {
	return r.inline.is(id) || r.inline&hasSide != 0 && m.extra(m.side(r), extraID(id)) != nil
}

// timer returns the trigger's timer, or the zero timer, which is not set.
func (m *store[K]) timer(e *entry, id TriggerID) (t timer) {
	if e.inline.is(id) {
		seq, period := m.inlineDetails(e)
		t.alarm, t.period = alarm{*m.times.At(e.slot), seq}, time.Duration(period)*time.Millisecond
		t.Cause, t.parked = Cause{id, m.priority(e.slot, priorityOf(id), e.timerPriority)}, e.inline.mode() == parked
	} else if x := m.extra(m.side(e.record), extraID(id)); x != nil {
		t.alarm, t.period = alarm{x.when, x.seq}, time.Duration(x.value)
		t.Cause, t.parked = Cause{id, m.priority(e.slot, priorityOf(id), x.priority)}, x.parked
	}
	if t.parked && t.when <= m.latest {
		t.when, _ = nextTick(t.when, m.latest, t.period)
	}
	return t
}

// deadline returns the part of timer's result that a Policy needs, and mostly without reading the heap.
func (m *store[K]) deadline(e *entry, id TriggerID) deadline {
	switch e.inline {
	case once | inline(id), once | inline(id) | hasSide:
		return deadline{*m.times.At(e.slot), m.priority(e.slot, priorityOf(id), e.timerPriority), 0, true}
	case periodic | inline(id):
		return deadline{*m.times.At(e.slot), m.priority(e.slot, priorityOf(id), e.timerPriority), time.Duration(e.aux) * time.Millisecond, true}
	case 0:
		return deadline{}
	}
	t := m.timer(e, id)
	return deadline{t.when, t.Priority, t.period, t.set()}
}

// armedTriggers returns the triggers that have a timer for the key.
func (m *store[K]) armedTriggers(r *record) (armed Set) {
	if r.inline.mode() != 0 {
		armed = r.inline.trigger().bit()
	}
	if s := m.side(r); s != nil {
		for i := s.extras; i != noExtra; i = m.extras.At(i).next {
			if id := m.extras.At(i).id; id.isTimer() {
				armed = armed.With(TriggerID(id))
			}
		}
	}
	return armed
}

// arm stores t in place of old, which is what timer returns for its trigger.
func (m *store[K]) arm(e *entry, old, t timer) {
	id, inline := extraID(t.Trigger), e.inline.is(t.Trigger)
	if inline && !fitsInline(t.period) {
		m.disarm(e, t.Trigger)
		old, inline = timer{}, false
	}
	if inline || !old.set() && e.inline.mode() == 0 && fitsInline(t.period) {
		m.setPriority(e.slot, priorityOf(id), &e.timerPriority, t.Priority)
		m.setInline(e, t)
		if t.period != 0 && e.inline&hasSide == 0 {
			m.fileExactly(e.slot, m.inlineAlarm(e, t.seq))
			return
		}
	} else {
		x := m.extra(m.side(e.record), id)
		if x == nil {
			x = m.addExtra(e, id)
		}
		x.when, x.seq, x.value, x.parked = t.when, t.seq, int64(t.period), t.parked
		m.setPriority(e.slot, priorityOf(id), &x.priority, t.Priority)
	}
	switch {
	case old.set() && !old.parked && !t.before(old.alarm):
	case e.inline.is(t.Trigger):
		m.fileBy(e.slot, t.alarm)
	default:
		m.fileExtra(e, t.alarm)
	}
}

// fileExtra is fileBy for an extra's alarm. If the inline timer is sooner, the entry is too.
func (m *store[K]) fileExtra(e *entry, a alarm) {
	if mode := e.inline.mode(); mode == 0 || mode == parked || a.when <= *m.times.At(e.slot) {
		m.fileBy(e.slot, a)
	}
}

func (m *store[K]) setInline(e *entry, t timer) {
	mode, period := once, uint32(0)
	if t.period != 0 {
		mode, period = periodic, uint32(t.period/time.Millisecond)
		if t.parked {
			mode = parked
		}
	}
	e.inline = e.inline&hasSide | mode | inline(t.Trigger)
	*m.times.Reserve(e.slot) = t.when
	switch s := m.side(e.record); {
	case s != nil:
		s.seq, s.period = t.seq, period
	case mode == once:
		e.aux = t.seq
	default:
		e.aux = period
	}
}

// promote makes the first extra inline, if it is a timer that fits. The key has no inline timer.
func (m *store[K]) promote(e *entry, s *side) {
	if x := *m.extras.At(s.extras); x.id.isTimer() && fitsInline(time.Duration(x.value)) {
		e.timerPriority = x.priority
		m.setInline(e, timer{alarm{x.when, x.seq}, Cause{Trigger: TriggerID(x.id)}, time.Duration(x.value), x.parked})
		m.dropExtra(e, s, x.id)
	}
}

// disarm takes away the trigger's timer, and reports whether there was one.
func (m *store[K]) disarm(e *entry, id TriggerID) bool {
	if e.inline.is(id) {
		m.setPriority(e.slot, priorityOf(id), &e.timerPriority, 0)
		e.inline, e.untidy = e.inline&hasSide, true
		return true
	}
	s := m.side(e.record)
	x := m.extra(s, extraID(id))
	if x != nil {
		m.setPriority(e.slot, priorityOf(id), &x.priority, 0)
		m.dropExtra(e, s, x.id)
	}
	return x != nil
}
