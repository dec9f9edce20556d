package model

import (
	"slices"
	"strings"
)

// A Trigger is a set of one name.
type Trigger = Set

// A Set has a bit for each of some [Names].
type Set uint64

// The triggers that are built in.
const (
	OnAdd Trigger = 1 << iota
	OnAfter
	OnRetry
)

// Names are the triggers of one script. The zero value has those that are built in.
type Names struct{ list []string }

// Set returns the set of these names, and makes room for those that are new.
func (n *Names) Set(names ...string) (s Set) {
	if n.list == nil {
		n.list = []string{"add", "after", "retry"}
	}
	for _, name := range names {
		i := slices.Index(n.list, name)
		if i < 0 {
			i, n.list = len(n.list), append(n.list, name)
		}
		s |= 1 << i
	}
	return s
}

// Format returns the names in s, sorted and joined as in "drain+resync".
func (n *Names) Format(s Set) string {
	n.Set()
	var names []string
	for i, name := range n.list {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, "+")
}
