package limit

import (
	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
	"github.com/wakeq/wakeq/internal/paged"
	"github.com/wakeq/wakeq/internal/table"
)

// A group is tracked while it has a Ready or running key or a pause, and until its pace would be full.
// Its number is 1 more than its slot.
type group struct {
	ready int32
}

// limits are a group's. It has them if there is a Config.Ask, or since it was paused or had a slow or suspect key.
type limits struct {
	group order.Group
	turns order.Limit // which the group is behind once it has had a limit or been blocked

	asked   bool  // Config.Ask has been called
	running int   // the cap, or 0
	pace    *Pace // or nil

	pausedUntil  mono.Time // or Unread
	resumed      mono.Time // when a pause last ended, or Unread
	fullAt       mono.Time // when the pace would be full, as of the group's last run; or Unread
	suspectSince mono.Time // or Unread

	// As of the last Settle.
	own   Blocker // NotBlocked, GroupPause or GroupRunning
	alarm alarm   // the end of the pause or the suspicion, or of the tracking of a group with no keys
}

func (s *Set) group(g order.Group) *group     { return &s.groups.At(int32(g) - 1).Val }
func (s *Set) limitsOf(g order.Group) *limits { return s.limits.Get(int32(g)) }

// Name returns that of a group, or "" for NoGroup.
func (s *Set) Name(g order.Group) string {
	if g == order.NoGroup {
		return ""
	}
	return s.groups.At(int32(g) - 1).Key
}

func (s *Set) track(name string) order.Group {
	slot, _ := s.groups.Put(name)
	return order.Group(slot + 1)
}

// lookUp returns the limits of a group, or nil.
func (s *Set) lookUp(name string) *limits {
	if slot, c := s.groups.Lookup(name); c != nil {
		return s.limitsOf(order.Group(slot + 1))
	}
	return nil
}

// blocker returns that of the group's Ready keys. The limits may be nil.
func (l *limits) blocker() Blocker {
	switch {
	case l == nil:
		return NotBlocked
	case l.own == NotBlocked && l.turns.State().Parent != nil && l.pace.dry:
		return GroupPace
	}
	return l.own
}

// touch notes that a fact about the group has changed.
func (s *Set) touch(g order.Group) {
	if n := len(s.changed); n == 0 || s.changed[n-1] != g {
		s.changed = append(s.changed, g)
	}
}

// Join moves a key from the order's inbox to its group. It may call Config.Ask.
func (s *Set) Join(slot int32, name string, priority int, kind order.Kind) {
	g := s.track(name)
	if kind == order.Slow {
		s.confine(s.needLimits(g))
	}
	defer s.assign(slot, g, priority, kind) // also if Ask panics
	if s.cfg.Ask != nil {
		if l := s.needLimits(g); !l.asked {
			s.ask(l)
		}
	}
}

func (s *Set) assign(slot int32, g order.Group, priority int, kind order.Kind) {
	s.Order.Assign(slot, g, priority, kind)
	s.countReady(g, 1)
}

// Leave takes out a key that is no longer Ready, and has not started.
func (s *Set) Leave(slot int32, kind order.Kind) {
	if g := s.Order.Remove(slot, kind); g != order.NoGroup {
		s.countReady(g, -1)
	}
}

func (s *Set) countReady(g order.Group, n int32) {
	group, l := s.group(g), s.limitsOf(g)
	group.ready += n
	if l != nil && l.own == GroupPause {
		s.pausedKeys += int(n)
	}
	if group.ready == 0 || l != nil {
		s.touch(g)
	}
}

// AskAgain calls Config.Ask for a group that it has been called for.
func (s *Set) AskAgain(name string) {
	if l := s.lookUp(name); l != nil && l.asked {
		s.ask(l)
	}
}

// ask leaves the group with no limits if Config.Ask panics.
func (s *Set) ask(l *limits) {
	s.touch(l.group)
	s.release(l.pace)
	l.asked, l.running, l.pace = true, 0, nil
	running, pace := s.cfg.Ask(s.Name(l.group))
	l.running, l.pace = max(running, 0), pace
	if pace != nil {
		pace.users++
	}
	if running > 0 {
		s.confine(l)
	}
}

// confine makes the group choose among its own keys from now on.
func (s *Set) confine(l *limits) { s.Order.Confine(l.group, int(s.group(l.group).ready), &l.turns) }

// maxSpares is how many limits are kept for reuse, as groups come and go with their keys.
const maxSpares = 64

func (s *Set) needLimits(g order.Group) *limits {
	l := s.limitsOf(g)
	if l != nil {
		return l
	}
	if n := len(s.spares) - 1; n >= 0 {
		l, s.spares = s.spares[n], s.spares[:n]
	} else {
		l = new(limits)
	}
	l.group, l.pausedUntil, l.resumed, l.fullAt, l.suspectSince = g, mono.Unread, mono.Unread, mono.Unread, mono.Unread
	*s.limits.Reserve(int32(g)) = l
	return l
}

func (s *Set) dropLimits(l *limits) {
	s.release(l.pace)
	s.Order.Forget(l.group)
	*s.limits.At(int32(l.group)) = nil
	*l = limits{}
	if len(s.spares) < maxSpares {
		s.spares = append(s.spares, l)
	}
}

// Unsettled reports whether a key is in the inbox, Settle has work to do, or a pace is Unread.
func (s *Set) Unsettled() bool {
	_, unassigned := s.Order.Unassigned()
	return unassigned || len(s.changed)|len(s.unread) != 0
}

// Settle blocks, frees or forgets each group that has changed, as its facts say. Unless the groups
// are pinned, it may then give others new numbers.
func (s *Set) Settle(now mono.Time, pinned bool) {
	for _, g := range s.changed {
		if s.tracks(g) {
			s.settleGroup(now, g)
		}
	}
	for i := 0; i < len(s.changed) && !pinned && s.groups.Top() >= paged.PageSize; i++ {
		s.Compact()
	}
	s.changed = s.changed[:0]
}

func (s *Set) tracks(g order.Group) bool {
	return int32(g) <= s.groups.Top() && s.groups.Used(int32(g)-1)
}

func (s *Set) settleGroup(now mono.Time, g order.Group) {
	group, l := s.group(g), s.limitsOf(g)
	keep := group.ready > 0 || s.running.Get(int32(g)) > 0
	if l != nil {
		s.apply(now, l, group)
		alarm := mono.Never
		switch {
		case l.own == GroupPause:
			keep, alarm = true, l.pausedUntil
		case !keep && s.trackedUntil(l) > now:
			keep, alarm = true, s.trackedUntil(l)
		}
		alarm = min(alarm, s.lapse(l))
		if alarm != mono.Never || l.alarm.isSet() {
			s.alarms.set(&l.alarm, alarm, l, nil)
		}
	}
	if keep {
		return
	}
	if l != nil {
		s.dropLimits(l)
	}
	s.groups.Delete(int32(g) - 1)
}

// trackedUntil returns how long a group with no keys is tracked, so that its rate holds even if its limiter is
// new each time. A token that it alone has reserved counts too, or each new key would reserve another.
func (s *Set) trackedUntil(l *limits) mono.Time {
	if p := l.pace; p != nil && p.users == 1 && p.last.Reserved {
		return max(l.fullAt, p.last.Next)
	}
	return l.fullAt
}

// apply works out what blocks a group, and tells the order.
func (s *Set) apply(now mono.Time, l *limits, g *group) {
	was := l.own
	switch {
	case l.pausedUntil != mono.Unread:
		l.own = GroupPause
	case l.running > 0 && int(s.running.Get(int32(l.group))) >= l.running:
		l.own = GroupRunning
	default:
		l.own = NotBlocked
	}
	if was != GroupPause && l.own == GroupPause {
		s.pausedKeys += int(g.ready)
	} else if was == GroupPause && l.own != GroupPause {
		s.pausedKeys -= int(g.ready)
		l.resumed = now
	}
	if !s.cfg.Grouped && s.Name(l.group) == "" {
		s.stopped, s.resumed = l.own == GroupPause, max(s.resumed, l.resumed)
	}

	if g.ready == 0 && s.running.Get(int32(l.group)) == 0 {
		l.suspectSince = mono.Unread
	}

	state := order.State{Closed: l.own != NotBlocked, Suspect: l.isSuspect()}
	if p := l.pace; p != nil && (!p.Unlimited || l.turns.State().Parent == &p.turns) { // no limit is as no limiter, until there has been one
		state.Parent = &p.turns
	}
	if state != (order.State{}) {
		s.confine(l)
	}
	if was != NotBlocked && l.own == NotBlocked {
		s.Order.SendBack(&l.turns)
	}
	s.Order.Set(&l.turns, state)
	if l.pace != nil {
		s.review(now, l.pace)
	}
}

// maxMoved is the most Ready keys that a group may have, and still be moved within one call.
const maxMoved = 32

// Compact takes one step in giving back the memory of groups that have left, and reports whether it had any to take.
// No group may be waiting for Settle.
//
// A group with a run in progress or over maxMoved Ready keys cannot be moved in a bounded call. Until it has neither,
// it keeps about 45 bytes for each group that was tracked when it came. New groups reuse those.
func (s *Set) Compact() bool {
	top := s.groups.Top()
	if s.groups.Sparse() {
		if s.groups.Len() == 0 {
			s.groups = table.New[string, group]()
		}
		// Each key and run of a group knows its number, so a busy group stays where it is.
		s.groups.CompactIf(func(slot int32) bool {
			return s.running.Get(slot+1) == 0 && s.group(order.Group(slot+1)).ready <= maxMoved
		}, s.groupMoved)
	}
	s.limits.Trim(s.groups.Top() + 1)
	s.running.Trim(s.groups.Top() + 1)
	s.Order.TrimGroups(order.Group(s.groups.Top()))
	return s.groups.Top() < top
}

func (s *Set) groupMoved(fromSlot, toSlot int32) {
	from, to := order.Group(fromSlot+1), order.Group(toSlot+1)
	paged.Move(&s.limits, int32(from), int32(to))
	if l := s.limitsOf(to); l != nil {
		l.group = to
	}
	s.Order.MoveGroup(from, to)
}
