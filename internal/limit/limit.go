// Package limit says whether a Ready key may start now. It keeps the groups, their pauses and caps, the
// count of slow runs and what is known of each rate limiter, and sets the limits of package order to match.
//
// A change only marks what it concerns, and Settle then acts on the facts. The package is told the
// time, and of a rate limiter it only asks to be told. It imports order, mono, table, paged and a btree.
package limit

import (
	"time"

	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
	"github.com/wakeq/wakeq/internal/paged"
	"github.com/wakeq/wakeq/internal/table"
)

// Config is fixed for the life of a Set.
type Config struct {
	Grouped bool
	Ask     func(group string) (running int, pace *Pace) // for a group's limits; or nil
	Pace    *Pace                                        // of the whole queue; or nil
	Slow    Slow
}

// Clocked reports whether any call may need the time.
func (c *Config) Clocked() bool { return c.Ask != nil || c.Pace != nil }

// A Set is the limits of one queue, and the Ready keys behind them.
type Set struct {
	Order order.Order
	cfg   Config

	paused  bool      // by Pause
	stopped bool      // there are no groups, and the group "" is paused
	resumed mono.Time // when either last ended, or Unread

	changed []order.Group // the groups that Settle has yet to look at
	unread  []*Pace       // the paces whose limiters the caller has yet to read

	// The groups that are tracked. Without groups no key has one, and only pauses are tracked.
	groups     table.Table[string, group]
	limits     paged.Array[*limits] // by the group's number; nil if it has none
	running    paged.Array[int32]   // by the group's number
	spares     []*limits
	pausedKeys int // Ready keys in paused groups

	alarms    alarms
	waitedFor int // paces that have an alarm

	slowness
}

// New returns a Set with no keys.
func New(cfg Config) Set {
	s := Set{
		Order: order.New(cfg.Grouped), cfg: cfg, resumed: mono.Unread, groups: table.New[string, group](),
		alarms: alarms{next: mono.Never}, slowness: slowness{lastSlowEnd: mono.Unread},
	}
	if cfg.Slow.After > 0 {
		s.Order.UseNumbers() // which keep slow keys and the others in one line
	}
	return s
}

// A Blocker is a reason why a Ready key may not start, beside a pause or the pace of the whole queue.
type Blocker uint8

// The blockers. A key has the first that holds.
const (
	NotBlocked Blocker = iota
	GroupPause
	GroupRunning
	GroupPace
	NoRoom // for a regular run, and the key is slow or suspect
)

func (b Blocker) String() string {
	return [...]string{"", "group-pause", "group-running", "group-pace", "slow"}[b]
}

// Blocker returns that of the Ready key in a slot.
func (s *Set) Blocker(slot int32, kind order.Kind) Blocker {
	if s.stopped {
		return GroupPause
	}
	l := s.limitsOf(s.Order.GroupOf(slot))
	if l.blocker() == NotBlocked && s.onlyExtra() && (kind == order.Slow || l.isSuspect()) {
		return NoRoom
	}
	return l.blocker()
}

// Blocked returns how many keys have a Blocker, given how many are Ready.
func (s *Set) Blocked(ready int) int {
	if s.stopped {
		return ready
	}
	return s.Order.ClosedIn() + s.SlowBlocked()
}

// hasTurn reports whether some of the Ready keys has only the queue's Pace to pass.
func (s *Set) hasTurn(ready int) bool { return !s.paused && ready > s.Blocked(ready) && s.hasWorker() }

// CanStart reports whether some of the Ready keys may start, for all that is known of the paces.
func (s *Set) CanStart(ready int) bool {
	return s.hasTurn(ready) && (s.cfg.Pace == nil || !s.cfg.Pace.dry)
}

// AllPaused reports whether each of the Ready keys, if any, is behind a pause.
func (s *Set) AllPaused(ready int) bool { return s.paused || s.stopped || ready == s.pausedKeys }

// Pause stops or resumes all turns.
func (s *Set) Pause(now mono.Time, paused bool) {
	if s.paused && !paused {
		s.resumed = now
	}
	s.paused = paused
}

// Paused reports what Pause was last told.
func (s *Set) Paused() bool { return s.paused }

// PauseGroup blocks a group until now+d, or ends its pause if d is not positive. With
// onlyLonger, a pause that would last longer stays as it is.
func (s *Set) PauseGroup(now mono.Time, name string, d time.Duration, onlyLonger bool) {
	until := mono.Unread
	switch {
	case mono.Time(d) == mono.Never:
		until = mono.Never // also on a clock that has gone back past 0
	case d > 0:
		until = now.Add(d)
	}
	l := s.needLimits(s.track(name))
	if !onlyLonger || until > l.pausedUntil {
		l.pausedUntil = until
	}
	s.touch(l.group)
}

// A Turn is the choice of a key, with the tokens that it needs.
type Turn struct {
	Slot  int32
	Group order.Group

	Own, Whole *Pace     // the group's and the queue's; each may be nil
	Resumed    mono.Time // when a pause of either last ended, or Unread
	After      Reading   // of Own, which the caller makes once it has spent the token
}

// Paced reports whether the turn needs a token.
func (t *Turn) Paced() bool { return t.Own != nil || t.Whole != nil }

// Next fills in whose turn it is among so many Ready keys, and reports false if each is paused or blocked.
// The Set must be settled.
func (s *Set) Next(ready int, t *Turn) bool {
	if !s.hasTurn(ready) {
		return false
	}
	t.Slot, t.Whole, t.Resumed = s.Order.Next(s.slowest()), s.cfg.Pace, s.resumed
	if s.cfg.Grouped {
		t.Group, t.Own = s.Order.GroupOf(t.Slot), nil
		if l := s.limitsOf(t.Group); l != nil {
			t.Own, t.Resumed = l.pace, max(t.Resumed, l.resumed)
		}
	}
	return true
}

// Refuse tells that a pace has had no token for the turn.
func (s *Set) Refuse(t *Turn, p *Pace, r Reading) {
	s.Read(p, r)
	if p == t.Own {
		s.touch(t.Group) // it is not behind the pace yet, if that was unlimited until now
	}
}

// Start takes the turn's key out of the order, and counts its run.
func (s *Set) Start(t *Turn, kind order.Kind) {
	if g := s.Order.Take(t.Slot, kind); g != order.NoGroup {
		*s.running.Reserve(int32(g))++
		s.countReady(g, -1)
	}
	if t.Own != nil {
		s.limitsOf(t.Group).fullAt = t.After.Full
		s.Read(t.Own, t.After)
	}
	if t.Whole != nil && t.Whole.dry {
		s.open(t.Whole)
	}
}

// End counts the end of a run of a group's.
func (s *Set) End(g order.Group) {
	*s.running.At(int32(g))--
	s.touch(g)
}
