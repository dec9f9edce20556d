package limit

import (
	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
)

// A GroupStatus is the facts of a group.
type GroupStatus struct {
	Name           string
	Ready, Running int
	Limit          int
	Slow           int // Ready keys that are slow or suspect
	Suspect        bool
	Blocker        Blocker
	PausedUntil    mono.Time // if the Blocker is GroupPause
}

// Slots returns a bound above every group's slot.
func (s *Set) Slots() int32 { return s.groups.Top() }

// Visit returns the group in a slot, and false unless there is one with a key or a pause. Without
// groups, the slot -1 has the group "", with all the keys that are Ready and running. The Set must be settled.
func (s *Set) Visit(now mono.Time, slot int32, ready, running int) (st GroupStatus, ok bool) {
	var l *limits
	switch g := order.Group(slot + 1); {
	case slot < 0 && !s.cfg.Grouped:
		st.Ready, st.Running, l = ready, running, s.lookUp("")
		st.Slow = s.Order.Slow()
	case slot >= 0 && s.tracks(g) && (s.cfg.Grouped || s.Name(g) != ""):
		st.Name, st.Ready, st.Running, l = s.Name(g), int(s.group(g).ready), int(s.running.Get(int32(g))), s.limitsOf(g)
	}
	if l != nil {
		st.Limit, st.Blocker, st.PausedUntil = l.running, l.blocker(), l.pausedUntil
		st.Slow, st.Suspect = st.Slow+l.turns.LenOf(order.Slow), l.isSuspect()
		if st.Suspect {
			st.Slow = st.Ready
		}
		if st.Blocker == GroupPace && st.Ready == 0 && l.pace.last.Next <= now {
			st.Blocker = NotBlocked // a pace that nobody waits for is not read again
		}
	}
	return st, st.Ready > 0 || st.Running > 0 || st.Blocker == GroupPause
}

// Paces returns the queue's pace and that of a group. Each may be nil.
func (s *Set) Paces(group string) (whole, own *Pace) {
	if l := s.lookUp(group); l != nil {
		own = l.pace
	}
	return s.cfg.Pace, own
}
