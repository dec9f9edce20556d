package slots

import (
	"slices"
	"time"
)

// Withhold sets no further place aside until end is called, or d has passed. Keys that ask meanwhile stand
// in line. It is for after a restart, while the operations in flight take their places back with
// [Holders.Restore]. Calls may overlap, and each has its own end, which may be called more than once.
func (s *Set) Withhold(d time.Duration) (end func()) {
	until := time.Now().Add(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.withheld = append(s.withheld, &until)
	return func() {
		s.mu.Lock()
		defer s.unlock()
		s.withheld = slices.DeleteFunc(s.withheld, func(other *time.Time) bool { return other == &until })
		s.reconsider()
	}
}

// withholds reports whether a free place must be kept from a waiter. If so, it sees to it that the lines are settled in time.
func (s *Set) withholds() bool {
	if len(s.withheld) == 0 {
		return false
	}
	now := time.Now()
	s.withheld = slices.DeleteFunc(s.withheld, func(until *time.Time) bool { return !until.After(now) })
	if len(s.withheld) > 0 && s.reopen == nil {
		last := slices.MaxFunc(s.withheld, func(a, b *time.Time) int { return a.Compare(*b) })
		s.reopen = time.AfterFunc(last.Sub(now), func() {
			s.mu.Lock()
			defer s.unlock()
			s.reconsider()
		})
	}
	return len(s.withheld) > 0
}

// reconsider has every line settled, if any has had a place withheld.
func (s *Set) reconsider() {
	if s.reopen == nil {
		return
	}
	s.reopen.Stop()
	s.reopen = nil
	for cell := range s.lines.All {
		s.changed = append(s.changed, cell.Val)
	}
}
