package machine

import (
	"math"

	"github.com/google/btree"

	"github.com/wakeq/wakeq/heap"
)

// A timeline is the time, and the alarms to come. What an alarm does is in alarm.go.
type timeline struct {
	now    Time // of the call in progress
	latest Time // the latest that any call has had, or 0
	next   Time // what NextAlarm returns

	alarms      heap.Slots // of the keys, by slot
	limitAlarms limitAlarms
	seq         uint32 // of the alarm set last

	closed   bool
	closedAt Time
}

// setTime starts a call, and reports whether it is Behind.
func (t *timeline) setTime(now Time) bool {
	if t.now = now; now > t.latest {
		t.latest = now
	}
	return t.Behind(now)
}

// NextAlarm returns a time before which nothing happens by itself, or Never.
func (t *timeline) NextAlarm() Time { return t.next }

// Behind reports whether Expire has work to do.
func (t *timeline) Behind(now Time) bool { return t.next <= now }

func (t *timeline) updateNext() {
	if t.next = min(Time(t.alarms.Next()), t.limitAlarms.next); t.closed && t.alarms.Len() > 0 {
		t.next = Unread // every key's alarm is overdue: it rings or is dropped
	}
}

// Close makes the machine ignore events, timers and holds from now on. Expire then
// rings the keys' alarms that were overdue at this time, and drops the rest.
func (t *timeline) Close(now Time) {
	if !t.closed {
		t.closed, t.closedAt, t.now = true, now, now
		t.updateNext()
	}
}

// Closed reports whether Close has been called.
func (t *timeline) Closed() bool { return t.closed }

// An alarm is when a timer fires, a gate opens or a limit needs another look. Alarms with
// equal times ring in the order they were set, except across the one point in 4 billion
// where the sequence number wraps. The zero alarm is not set.
type alarm struct {
	when Time
	seq  uint32
}

func (a alarm) set() bool { return a.seq != 0 }

func (a alarm) before(b alarm) bool { return a.when < b.when || a.when == b.when && a.seq < b.seq }

func (t *timeline) newAlarm(when Time) alarm {
	t.seq = t.seq%math.MaxUint32 + 1
	return alarm{when, t.seq}
}

// A key that has alarms has one entry in timeline.alarms, which is no later than the first
// of them. It may be earlier: an alarm that moves later, or goes while others stay, leaves
// the entry alone, and the key is filed again when that comes up. So most changes of a
// deadline do not touch the heap, which at a million keys saves four cache misses.

// filed returns the key's entry, which is not set if there is none.
func (t *timeline) filed(slot int32) alarm {
	when, seq, _ := t.alarms.Get(slot)
	return alarm{Time(when), uint32(seq)}
}

// fileBy makes the key's entry no later than a.
func (t *timeline) fileBy(slot int32, a alarm) {
	if f := t.filed(slot); !f.set() || a.before(f) {
		t.fileExactly(slot, a)
	}
}

func (t *timeline) fileExactly(slot int32, a alarm) {
	t.alarms.Set(slot, int64(a.when), uint64(a.seq))
	t.updateNext()
}

func (t *timeline) unfile(slot int32) {
	if t.alarms.Remove(slot) {
		t.updateNext()
	}
}

// limitAlarms are those of groups and lines. Unlike a key's, they go on after Close.
type limitAlarms struct {
	tree *btree.BTreeG[limitAlarm]
	next Time // of the first, or Never
}

// A limitAlarm belongs to a group or to a line.
type limitAlarm struct {
	alarm
	group *limits
	line  *line
}

func (s *limitAlarms) first() limitAlarm {
	a, _ := s.tree.Min()
	return a
}

func (t *timeline) clearLimitAlarm(a *alarm) {
	if !a.set() {
		return
	}
	s := &t.limitAlarms
	s.tree.Delete(limitAlarm{alarm: *a})
	if *a, s.next = (alarm{}), Never; s.tree.Len() > 0 {
		s.next = s.first().when
	}
	t.updateNext()
}

// setLimitAlarm sets a, which is the alarm of the group or the line.
func (t *timeline) setLimitAlarm(a *alarm, when Time, l *limits, n *line) {
	s := &t.limitAlarms
	if a.set() && a.when == when {
		return
	}
	if t.clearLimitAlarm(a); s.tree == nil {
		s.tree = btree.NewG(16, func(a, b limitAlarm) bool { return a.before(b.alarm) })
	}
	if when != Never {
		*a, s.next = t.newAlarm(when), min(s.next, when)
		s.tree.ReplaceOrInsert(limitAlarm{*a, l, n})
		t.updateNext()
	}
}
