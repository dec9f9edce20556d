package queue

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/wakeq/wakeq/internal/machine"
)

// names are a queue's trigger names, by id. Each is written once, before its id is
// used, so a Reason reads them without the lock.
type names [machine.MaxTriggers]string

var builtIn = names{machine.OnAdd: "add", machine.OnAfter: "after", machine.OnRetry: "retry"}

// register returns the id of a name, which it adds if it is new, and false if there is no room.
func (n *names) register(name string) (machine.TriggerID, bool) {
	i := slices.IndexFunc(n[:], func(other string) bool { return other == name || other == "" })
	if i >= 0 && n[i] == "" {
		n[i] = name
	}
	return machine.TriggerID(i), i >= 0
}

func (n *names) reason(s machine.Set) Reason {
	if s == 0 {
		return Reason{}
	}
	return Reason{s, n}
}

// A Reason is a set of trigger names. The zero value is empty. Two Reasons of one
// queue are == if they have the same names.
type Reason struct {
	set   machine.Set
	names *names
}

// Has reports whether the trigger with this name is in r.
func (r Reason) Has(name string) bool {
	for s := uint32(r.set); s != 0; s &= s - 1 {
		if r.names[bits.TrailingZeros32(s)] == name {
			return true
		}
	}
	return false
}

// Names returns the names, sorted.
func (r Reason) Names() []string {
	all := make([]string, 0, bits.OnesCount32(uint32(r.set)))
	for s := uint32(r.set); s != 0; s &= s - 1 {
		all = append(all, r.names[bits.TrailingZeros32(s)])
	}
	slices.Sort(all)
	return all
}

// String returns the names, sorted and joined as in "drain+resync".
func (r Reason) String() string { return strings.Join(r.Names(), "+") }
