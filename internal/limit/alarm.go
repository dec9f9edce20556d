package limit

import (
	"github.com/google/btree"

	"github.com/wakeq/wakeq/internal/mono"
)

// An alarm is when a group or a pace needs another look. The zero value is not set.
type alarm struct {
	when mono.Time
	seq  uint64
}

func (a alarm) isSet() bool { return a.seq != 0 }

type alarms struct {
	tree *btree.BTreeG[ownedAlarm]
	next mono.Time // of the first, or Never
	seq  uint64
}

type ownedAlarm struct {
	alarm
	group *limits
	pace  *Pace
}

// set moves a, which is the alarm of the group or the pace. Never clears it.
func (s *alarms) set(a *alarm, when mono.Time, l *limits, p *Pace) {
	if a.isSet() && a.when == when || !a.isSet() && when == mono.Never {
		return
	}
	if s.tree == nil {
		less := func(a, b ownedAlarm) bool { return a.when < b.when || a.when == b.when && a.seq < b.seq }
		s.tree = btree.NewWithFreeListG(16, less, btree.NewFreeListG[ownedAlarm](4))
	}
	if a.isSet() {
		s.tree.Delete(ownedAlarm{alarm: *a})
	}
	*a, s.next = alarm{}, mono.Never
	if when != mono.Never {
		s.seq++
		*a = alarm{when, s.seq}
		s.tree.ReplaceOrInsert(ownedAlarm{*a, l, p})
	}
	if first, ok := s.tree.Min(); ok {
		s.next = first.when
	}
}

// NextAlarm returns when Ring is next due, or Never.
func (s *Set) NextAlarm() mono.Time { return s.alarms.next }

// Ring acts on the first alarm, which is overdue.
func (s *Set) Ring(now mono.Time) {
	a, _ := s.alarms.tree.Min()
	if a.pace != nil {
		s.lookAgain(now, a.pace)
		return
	}
	l := a.group
	s.alarms.set(&l.alarm, mono.Never, l, nil)
	if l.pausedUntil <= now {
		l.pausedUntil = mono.Unread
	}
	if s.lapse(l) <= now {
		l.suspectSince = mono.Unread
	}
	s.touch(l.group)
}
