package kit

import (
	"slices"
	"sync"
)

// maxNames leaves the reconciler 6 of a queue's 32 names, beside the 12 that are built in.
const maxNames = 14

// names are the Reasons of one controller's watches and wake-ups.
type names struct {
	mu       sync.Mutex
	given    []string
	register func(string) bool // false if the reconciler has left no room; nil until that can run
}

// offer returns name if that is or can be a Reason, and otherwise "".
func (n *names) offer(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case slices.Contains(n.given, name):
	case name == "" || len(n.given) >= maxNames || n.register != nil && !n.register(name):
		return ""
	default:
		n.given = append(n.given, name)
	}
	return name
}

// insist makes name a Reason, however many there are.
func (n *names) insist(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Contains(n.given, name) {
		n.given = append(n.given, name)
	}
}

func (n *names) soFar() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.given)
}

func (n *names) registerWith(register func(string) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.register = register
}
