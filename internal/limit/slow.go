package limit

import (
	"time"

	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
)

// Slow says what further workers may do. The zero value makes no difference between workers.
type Slow struct {
	After   time.Duration // a run that lasts this long is slow
	Running int           // how many regular runs there may be
}

// patience is how many times Slow.After a suspicion lasts while no slow run ends. So runs that hang
// for ever cannot keep a healthy key from an idle worker for ever.
const patience = 60

// slowness is what is known of slow runs. Which keys are slow is the caller's to remember.
//
// Workers have no names, so it is runs that are regular or extra. A run is regular if there is room for
// another at its start, and it stays what it is. Were a slow extra run to take the next regular place,
// a stream of new slow keys could keep the known ones from ever running.
type slowness struct {
	regularRuns int
	noRoom      bool // for another, so only an extra run may start
	slowRuns    int
	lastSlowEnd mono.Time // or Unread
}

// A Run is one in progress, in a Set that has a Slow.
type Run struct {
	SlowAt  mono.Time // when Overrun is due
	Group   order.Group
	Extra   bool
	Slow    bool // it has overrun, or its key was slow or suspect at its start
	Overran bool
}

// SlowRuns returns how many runs count as slow.
func (s *Set) SlowRuns() int { return s.slowRuns }

// SlowBlocked returns how many Ready keys have the Blocker NoRoom.
func (s *Set) SlowBlocked() int {
	if !s.onlyExtra() || s.stopped {
		return 0
	}
	return s.Order.Slow()
}

// Suspect reports whether the Ready key in a slot, if it is not slow itself, is taken to be.
func (s *Set) Suspect(slot int32) bool { return s.limitsOf(s.Order.GroupOf(slot)).isSuspect() }

func (l *limits) isSuspect() bool { return l != nil && l.suspectSince != mono.Unread }

// hasWorker reports whether a regular or an extra run may start.
func (s *Set) hasWorker() bool { return !s.noRoom || s.slowRuns > 0 }

// onlyExtra reports whether an extra run may start, and no regular one. Slow and suspect keys are then passed over.
func (s *Set) onlyExtra() bool { return s.noRoom && s.slowRuns > 0 }

// slowest returns the slowest Kind of key that may start.
func (s *Set) slowest() order.Kind {
	if s.noRoom {
		return order.Quick
	}
	return order.Slow
}

// count adds a run to the counts, or with -1 takes it out.
func (s *Set) count(r *Run, n int) {
	if r.Slow {
		s.slowRuns += n
	}
	if !r.Extra {
		s.regularRuns += n
		s.noRoom = s.regularRuns >= s.cfg.Slow.Running
	}
}

// Time follows Start in a Set that has a Slow.
func (s *Set) Time(now mono.Time, g order.Group, kind order.Kind) Run {
	r := Run{SlowAt: now.Add(s.cfg.Slow.After), Group: g, Extra: s.noRoom, Slow: kind == order.Slow || s.limitsOf(g).isSuspect()}
	s.count(&r, 1)
	return r
}

// Overrun tells that a run has lasted until its SlowAt. The kind is that of its key until now.
func (s *Set) Overrun(now mono.Time, r *Run, kind order.Kind) {
	s.count(r, -1)
	r.SlowAt, r.Slow, r.Overran = mono.Never, true, true
	s.count(r, 1)
	if kind == order.Slow || r.Group == order.NoGroup {
		return
	}
	if l := s.needLimits(r.Group); !l.isSuspect() {
		l.suspectSince = now
		s.touch(r.Group)
	}
}

// Judge comes before End in a Set that has a Slow.
func (s *Set) Judge(now mono.Time, r *Run) {
	s.count(r, -1)
	if r.Slow {
		s.lastSlowEnd = max(s.lastSlowEnd, now)
	}
	if l := s.limitsOf(r.Group); l != nil && !r.Overran {
		l.suspectSince = mono.Unread
	}
}

// lapse returns when a group's suspicion ends if no slow run does, or Never if there is none.
func (s *Set) lapse(l *limits) mono.Time {
	if !l.isSuspect() || s.cfg.Slow.After > time.Duration(mono.Never)/patience {
		return mono.Never
	}
	return max(l.suspectSince, s.lastSlowEnd).Add(patience * s.cfg.Slow.After)
}
