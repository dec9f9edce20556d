package shadow

import (
	"slices"
	"sync"
)

// maxShutDown is how many queues that have shut down a Set remembers, so that a program
// that keeps starting and stopping controllers does not grow.
const maxShutDown = 32

// A Member is a Tracker of any type of key.
type Member interface {
	Summary() Summary
	IsShutDown() bool
}

// A Set is the Trackers of one report. The zero value is empty.
type Set struct {
	mu      sync.Mutex
	members []Member
}

// Add puts t in the Set.
func (s *Set) Add(t Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shutDown := 0
	for i := len(s.members) - 1; i >= 0; i-- {
		if s.members[i].IsShutDown() {
			if shutDown++; shutDown > maxShutDown {
				s.members = slices.Delete(s.members, i, i+1)
			}
		}
	}
	s.members = append(s.members, t)
}

// Summaries returns one for each Member, oldest first.
func (s *Set) Summaries() []Summary {
	s.mu.Lock()
	members := slices.Clone(s.members)
	s.mu.Unlock()

	all := make([]Summary, len(members))
	for i, m := range members {
		all[i] = m.Summary()
	}
	return all
}
