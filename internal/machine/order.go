package machine

import (
	"github.com/google/btree"

	"github.com/wakeq/wakeq/internal/paged"
)

// An order sorts the Ready keys into lanes, one for each priority and group that has any.
// The lanes of one priority form a ring, a level, and take turns. Those of a blocked
// group are in no ring, so they cost a hand-out nothing.
type order struct {
	lanes paged.Slab[lane]

	// The ladder of levels.
	top      int32
	lower    *btree.BTreeG[rung]
	rotation rotation

	groupRungs *btree.BTreeG[rung] // the tree of every group's ladder
}

type lane struct {
	priority int
	keys     links // never empty
	ring     links // the other lanes of its level; zero if it is in none
}

// noLane is no link to a lane, as those are below mainList.
const noLane = 0

func newOrder() order { return order{lower: newRungs(), groupRungs: newRungs()} }

// laneLink turns a lane's index into the link to its list, and back.
func laneLink(n int32) int32 { return mainList - 1 - n }

func (o *order) lane(link int32) *lane { return o.lanes.At(laneLink(link)) }

func (o *order) levels() ladder { return ladder{o, &o.top, o.lower, noGroup} }

// lanesOf returns the group's ladder. Without groups, each level is one lane.
func (m *Machine[K]) lanesOf(g groupID) ladder {
	if g == noGroup {
		return m.levels()
	}
	return ladder{&m.order, &m.group(g).top, m.groupRungs, g}
}

// laneFor returns the link to a lane, which it makes if there is none.
func (m *Machine[K]) laneFor(g groupID, priority int) int32 {
	own := m.lanesOf(g)
	link := own.find(priority)
	if link != noLane {
		return link
	}
	link = laneLink(m.lanes.Len())
	m.lanes.Append(lane{priority: priority, keys: links{link, link}})
	if g != noGroup {
		own.put(link)
	}
	if m.blocker(g) == NotBlocked {
		m.joinLevel(link)
	}
	return link
}

// dropLane frees a lane that has no keys left.
func (m *Machine[K]) dropLane(g groupID, link int32) {
	if m.lane(link).ring.next != noLane {
		m.leaveLevel(link)
	}
	if g != noGroup {
		m.lanesOf(g).remove(link)
	}
	if m.lanes.Delete(laneLink(link)) {
		m.laneMoved(laneLink(m.lanes.Len()), link)
	}
}

// laneMoved points everything that knew a lane's old link at its new one. The old
// still leads to a copy.
func (m *Machine[K]) laneMoved(from, to int32) {
	m.adopt(to)
	l := m.lane(to)
	if g := m.groupOf.Get(l.keys.next); g != noGroup {
		m.lanesOf(g).put(to)
	}
	if l.ring.next == noLane {
		return
	}
	if l.ring.next == from {
		l.ring = links{to, to}
	}
	m.lane(l.ring.prev).ring.next, m.lane(l.ring.next).ring.prev = to, to
	if m.levels().find(l.priority) == from {
		m.levels().put(to)
	}
}

// joinLevel gives a lane the last turn in its level.
func (o *order) joinLevel(link int32) {
	l := o.lane(link)
	turn := o.levels().find(l.priority)
	if turn == noLane {
		l.ring = links{link, link}
		o.levels().put(link)
		return
	}
	l.ring = links{prev: o.lane(turn).ring.prev, next: turn}
	o.lane(l.ring.prev).ring.next, o.lane(turn).ring.prev = link, link
}

func (o *order) leaveLevel(link int32) {
	l := o.lane(link)
	if l.ring.next == link {
		o.levels().remove(link)
	} else {
		o.lane(l.ring.prev).ring.next, o.lane(l.ring.next).ring.prev = l.ring.next, l.ring.prev
		if o.levels().find(l.priority) == link {
			o.levels().put(l.ring.next)
		}
	}
	l.ring = links{}
}

// A Turn is the choice of a key to hand out.
type Turn struct {
	slot  int32
	level int32 // the lane whose turn it is, or noLane for the main list
	lane  int32 // the one to serve: that, or a lower one of its limited group
	group groupID
}

// nextTurn chooses among the Ready keys that are not blocked, of which there is one.
func (m *Machine[K]) nextTurn() Turn {
	if m.top == noLane {
		return Turn{slot: m.ready.next}
	}
	link := m.rotation.next(m.levels())
	t := Turn{slot: m.lane(link).keys.next, level: link, lane: link}
	t.group = m.groupOf.Get(t.slot)
	if l := m.limitsOf(t.group); l.limited() && link == m.group(t.group).top {
		t.lane = l.rotation.next(m.lanesOf(t.group))
		t.slot = m.lane(t.lane).keys.next
	}
	return t
}

// passTurn moves the rotations and the level's ring on, past t, which is not of the main list.
func (m *Machine[K]) passTurn(t Turn) {
	m.rotation.served(m.levels(), t.level)
	if l := m.limitsOf(t.group); l.limited() {
		l.rotation.served(m.lanesOf(t.group), t.lane)
	}
	if next := m.lane(t.level).ring.next; next != t.level {
		m.levels().put(next)
	}
}
