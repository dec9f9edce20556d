package machine

import (
	"github.com/wakeq/wakeq/internal/paged"
	"github.com/wakeq/wakeq/internal/table"
)

// groups are those that the machine tracks: while they have a Ready or running key or a
// pause, and until their buckets would be full. Without Config.Group no key has a group,
// and only pauses are tracked.
type groups struct {
	byName  table.Table[string, group]
	limits  paged.Array[*limits] // by the group's slot; nil if it has none
	groupOf paged.Array[groupID] // by the key's slot, for a key that is in a lane

	changed []groupID        // those that Sort has yet to settle
	blocked [numBlockers]int // Ready keys, by their group's blocker; that of NotBlocked stays 0
	stopped bool             // there is no Config.Group, and the group "" is paused

	spareLimits []*limits
}

type group struct {
	ready, running int32
	top            int32 // of its ladder
}

// A groupID is 1 more than a group's slot.
type groupID int32

const noGroup groupID = 0

func (g groupID) slot() int32 { return int32(g) - 1 }

func newGroups() groups { return groups{byName: table.New[string, group]()} }

func (s *groups) group(g groupID) *group { return &s.byName.At(g.slot()).Val }
func (s *groups) name(g groupID) string  { return s.byName.At(g.slot()).Key }

// limitsOf returns nil for noGroup too.
func (s *groups) limitsOf(g groupID) *limits { return s.limits.Get(g.slot()) }

func (s *groups) track(name string) groupID {
	slot, _ := s.byName.Put(name)
	return groupID(slot + 1)
}

// touch notes that a fact about the group has changed.
func (s *groups) touch(g groupID) {
	if n := len(s.changed); n == 0 || s.changed[n-1] != g {
		s.changed = append(s.changed, g)
	}
}

// Unsorted reports whether Sort has work to do.
func (m *Machine[K]) Unsorted() bool {
	return len(m.changed) > 0 || m.cfg.Group != nil && m.ready.next != mainList
}

// Sort ends a call: it moves the keys that have become Ready to their groups' lanes, and then
// settles the groups that have changed. It is a step of its own so that the callbacks run only
// when the machine is whole, and so that a group outlasts a key's move from one lane to another.
func (m *Machine[K]) Sort() {
	if m.Unsorted() {
		m.sort()
	}
}

func (m *Machine[K]) sort() {
	defer m.settleGroups()
	for m.cfg.Group != nil && m.ready.next != mainList {
		m.sortFirst()
	}
}

// sortFirst moves the first key of the inbox.
func (m *Machine[K]) sortFirst() {
	var name string
	defer func() { m.joinGroup(m.track(name)) }() // also if Group panics, or this key would stop all others
	name = m.cfg.Group(m.keys.At(m.ready.next).Key)
}

func (m *Machine[K]) joinGroup(g groupID) {
	e := m.entry(m.ready.next)
	m.dequeue(&e)
	link := m.laneFor(g, m.priority(e.slot, ofKey, e.keyPriority))
	m.link(&e, link, &m.lane(link).keys)
	*m.groupOf.Reserve(e.slot) = g
	m.countReady(g, 1)
	if m.cfg.GroupLimits != nil {
		m.askLimits(g)
	}
}

// leaveGroup returns the group of a key that is no longer Ready, or noGroup if it was in the inbox.
func (m *Machine[K]) leaveGroup(slot int32) groupID {
	g := m.groupOf.Get(slot)
	if g != noGroup {
		*m.groupOf.At(slot) = noGroup
		m.countReady(g, -1)
	}
	return g
}

func (s *groups) countReady(g groupID, n int32) {
	group := s.group(g)
	group.ready += n
	if b := s.blocker(g); b != NotBlocked {
		s.blocked[b] += int(n)
	}
	if group.ready == 0 || s.limitsOf(g) != nil {
		s.touch(g)
	}
}

func (m *Machine[K]) settleGroups() {
	for i := 0; i < len(m.changed); i++ { // settling one may touch another
		if g := m.changed[i]; g.slot() < m.byName.Top() && m.byName.Used(g.slot()) {
			m.settleGroup(g)
		}
	}
	for range m.changed {
		m.compactGroups()
	}
	m.changed = m.changed[:0]
}

// settleGroup blocks, frees or forgets the group, as its facts say.
func (m *Machine[K]) settleGroup(g groupID) {
	group, l := m.group(g), m.limitsOf(g)
	unused := group.ready == 0 && group.running == 0
	if l != nil {
		if m.applyLimits(l, group); !unused || m.outlives(l) {
			return
		}
		m.dropLimits(l)
	}
	if unused {
		m.byName.Delete(g.slot())
	}
}
