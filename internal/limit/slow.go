package limit

import (
	"time"

	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
	"github.com/wakeq/wakeq/internal/paged"
)

// Slow is the cap on slow runs. The zero value is none.
type Slow struct {
	After   time.Duration // a run that lasts this long is slow
	Running int
}

// patience is how many times Slow.After a suspicion lasts while no slow run ends.
const patience = 60

// slowness is what is known of slow runs. Which keys are slow is the caller's to remember.
type slowness struct {
	slowRuns    int
	noRoom      bool      // for another
	lastSlowEnd mono.Time // or Unread

	// By the group's number: how many quick runs have ended beside another of its runs. Only
	// a change during a run means anything, so a count may wrap, or be left by an earlier group.
	quickEnds paged.Array[uint32]

	firstGroup string
	groupsSeen int // up to 2
}

// A Run is one in progress, as the cap on slow runs sees it.
type Run struct {
	SlowAt    mono.Time // when Overrun is due
	Group     order.Group
	quickEnds uint32 // of the group, at the start
	Slow      bool   // it counts against the cap
	Overran   bool
}

// SlowRuns returns how many runs count as slow.
func (s *Set) SlowRuns() int { return s.slowRuns }

// SlowBlocked returns how many Ready keys have the Blocker NoRoom.
func (s *Set) SlowBlocked() int {
	if !s.noRoom || s.stopped {
		return 0
	}
	return s.Order.Slow()
}

// Suspect reports whether the Ready key in a slot, if it is not slow itself, is taken to be.
func (s *Set) Suspect(slot int32) bool { return s.limitsOf(s.Order.GroupOf(slot)).isSuspect() }

func (l *limits) isSuspect() bool { return l != nil && l.suspectSince != mono.Unread }

// slowest returns the slowest Kind of key that may start.
func (s *Set) slowest() order.Kind {
	if s.noRoom {
		return order.Quick
	}
	return order.Slow
}

func (s *Set) countSlow(r *Run, slow bool) {
	switch {
	case slow && !r.Slow:
		s.slowRuns++
	case r.Slow && !slow:
		s.slowRuns--
	}
	r.Slow, s.noRoom = slow, s.slowRuns >= s.cfg.Slow.Running
}

func (s *Set) noteGroup(name string) {
	if s.groupsSeen == 0 {
		s.firstGroup, s.groupsSeen = name, 1
	} else if name != s.firstGroup {
		s.firstGroup, s.groupsSeen = "", 2
	}
}

// Time follows Start if there is a cap on slow runs.
func (s *Set) Time(now mono.Time, g order.Group, kind order.Kind) Run {
	r := Run{SlowAt: now.Add(s.cfg.Slow.After), Group: g, quickEnds: s.quickEnds.Get(int32(g))}
	if kind == order.Slow || s.limitsOf(g).isSuspect() {
		s.countSlow(&r, true)
	}
	return r
}

// Overrun tells that a run has lasted until its SlowAt. The kind is that of its key until now.
func (s *Set) Overrun(now mono.Time, r *Run, kind order.Kind) {
	r.SlowAt, r.Overran = mono.Never, true
	s.countSlow(r, true)
	if kind == order.Slow || s.groupsSeen < 2 || s.quickEnds.Get(int32(r.Group)) != r.quickEnds || s.quickKeys(r.Group) == 0 {
		return
	}
	if l := s.needLimits(r.Group); !l.isSuspect() {
		l.suspectSince = now
		s.touch(r.Group)
	}
}

// quickKeys returns how many of a group's Ready keys are not slow themselves.
func (s *Set) quickKeys(g order.Group) int {
	n := int(s.group(g).ready)
	if l := s.limitsOf(g); l != nil {
		n -= l.turns.LenOf(order.Slow)
	}
	return n
}

// Judge comes before End if there is a cap on slow runs.
func (s *Set) Judge(now mono.Time, r *Run) {
	if r.Slow {
		s.lastSlowEnd = max(s.lastSlowEnd, now)
		s.countSlow(r, false)
	}
	if r.Overran || r.Group == order.NoGroup {
		return
	}
	if l := s.limitsOf(r.Group); l != nil {
		l.suspectSince = mono.Unread
	}
	if s.running.Get(int32(r.Group)) > 1 {
		*s.quickEnds.Reserve(int32(r.Group))++
	}
}

// lapse returns when a group's suspicion ends if no slow run does, or Never if there is none.
func (s *Set) lapse(l *limits) mono.Time {
	if !l.isSuspect() || s.cfg.Slow.After > time.Duration(mono.Never)/patience {
		return mono.Never
	}
	return max(l.suspectSince, s.lastSlowEnd).Add(patience * s.cfg.Slow.After)
}
