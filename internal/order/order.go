// Package order says whose turn it is among the Ready keys. It knows a key by its slot, and
// nothing of clocks or of why a limit is closed. It imports paged, invariants and a btree.
//
// The keys of one group, priority and Kind form a lane, first in, first out. A lane draws a ticket
// when it is made and after each of its turns. The lanes of one priority are a level, and the
// highest level is served, but for the lower ones' share. Within a level the oldest ticket is next.
//
// A [Limit] stands in for the lanes behind it, with the priority and the ticket of the first.
// When it has a turn, it chooses among them by the same rule, with a share of its own.
package order

import (
	"github.com/google/btree"

	"github.com/wakeq/wakeq/internal/paged"
)

// A Group is a small number that the caller gives to a tenant.
type Group int32

// NoGroup is the group of a key that has none, or none yet.
const NoGroup Group = 0

// A Kind says whether a key needs room for a slow run.
type Kind uint8

// The kinds.
const (
	Quick Kind = iota
	Slow
	numKinds
)

// An Order is the Ready keys of one queue.
type Order struct {
	links   paged.Array[links] // by slot
	room    int32              // the links of the slots below this are known to be reserved
	groupOf paged.Array[Group] // by slot
	numbers *numbers           // or nil

	// The keys that are in no lane. With groups this list is an inbox, which Assign empties.
	// Without, it is the whole order for as long as every key has had priority 0, and no number.
	main    links
	grouped bool

	lanes   paged.Slab[lane]
	tickets uint64
	strict  bool // lower levels have no share
	ranked  bool // some key has had a priority other than 0

	root       Limit               // stands for the whole queue, and is never closed
	limits     paged.Array[*Limit] // by group; nil unless it is confined
	tops       paged.Array[int32]  // by group: the top of its ladder, unless it is confined
	levelRungs *btree.BTreeG[rung] // the tree of the root's ladders
	groupRungs *btree.BTreeG[rung] // the tree of every group's
	seatNodes  *btree.FreeListG[seat]

	closedIn int // keys behind a closed limit
	slow     int // the others that are Slow, or behind a suspect limit

	// What Next has chosen.
	chosen, twin int32 // the lane, and its group's other lane of that priority if the turn is of both
	most         Kind
	path         []step
	account      Account
}

// New returns an empty order.
func New(grouped bool) Order {
	return Order{
		main: links{mainList, mainList}, grouped: grouped,
		levelRungs: newRungs(), groupRungs: newRungs(), seatNodes: btree.NewFreeListG[seat](spareNodes),
	}
}

// Push puts a Quick key at the back of its lane or, if there are groups, of the inbox.
func (o *Order) Push(slot int32, priority int) {
	if slot >= o.room {
		o.links.Reserve(slot)
		if slot == o.room {
			o.room++
		}
	}
	if priority != 0 {
		o.ranked = true
	}
	if o.grouped || !o.ranked {
		o.link(slot, mainList, &o.main)
		return
	}
	if o.main.next != mainList {
		link := o.laneFor(NoGroup, 0, Quick)
		o.lane(link).keys = o.main
		o.main = links{mainList, mainList}
		o.adopt(link)
	}
	o.enter(slot, NoGroup, priority, Quick)
}

// Unassigned returns the first key of the inbox, if there is one.
func (o *Order) Unassigned() (slot int32, ok bool) {
	return o.main.next, o.grouped && o.main.next != mainList
}

// Assign moves a key from the inbox to the back of its lane. The group of a Slow one must be confined.
func (o *Order) Assign(slot int32, g Group, priority int, kind Kind) {
	o.unlink(slot)
	o.tops.Reserve(int32(g))
	*o.groupOf.Reserve(slot) = g
	o.enter(slot, g, priority, kind)
}

func (o *Order) enter(slot int32, g Group, priority int, kind Kind) {
	o.count(o.limits.Get(int32(g)), kind, 1)
	link := o.laneFor(g, priority, kind)
	if o.numbers != nil {
		o.linkByNumber(slot, g, link)
	} else {
		o.link(slot, link, &o.lane(link).keys)
	}
}

// Remove takes a key out, and returns the group that it had.
func (o *Order) Remove(slot int32, kind Kind) Group {
	emptied := o.unlink(slot)
	g := o.groupOf.Get(slot)
	if o.numbers != nil {
		o.numbers.drop(slot, g)
	}
	if g != NoGroup {
		*o.groupOf.At(slot) = NoGroup
	} else if o.grouped || o.lanes.Len() == 0 {
		return NoGroup
	}
	o.count(o.limits.Get(int32(g)), kind, -1)
	if emptied != noLane {
		o.dropLane(g, kind, emptied)
	}
	return g
}

// GroupOf returns the group of a key that is in a lane, and otherwise NoGroup.
func (o *Order) GroupOf(slot int32) Group { return o.groupOf.Get(slot) }

// Spare returns four bytes that are the caller's, from when a key is taken out until it is pushed again.
func (o *Order) Spare(slot int32) *int32 { return &o.links.At(slot).next }

// SecondSpare returns four more.
func (o *Order) SecondSpare(slot int32) *int32 { return &o.links.At(slot).prev }

// ClosedIn returns the number of keys behind a closed limit.
func (o *Order) ClosedIn() int { return o.closedIn }

// Slow returns how many of the other keys need room for a slow run.
func (o *Order) Slow() int { return o.slow }

// MoveKey gives another slot to a key that is in the order.
func (o *Order) MoveKey(from, to int32) {
	l := *o.links.At(from)
	*o.links.Reserve(to) = l
	o.linksOf(l.prev).next, o.linksOf(l.next).prev = to, to
	paged.Move(&o.groupOf, from, to)
	if g := o.groupOf.Get(to); o.numbers != nil {
		o.numbers.move(from, to, g, g)
	}
}

// MoveSpare gives another slot to a key that has been taken out.
func (o *Order) MoveSpare(from, to int32) {
	spares := *o.links.At(from)
	*o.links.Reserve(to) = spares
}

// MoveGroup gives a group a number that is not in use. It visits each of the group's keys.
func (o *Order) MoveGroup(from, to Group) {
	var lanes [numKinds][]int32
	o.tops.Reserve(int32(from))
	for kind := range numKinds {
		for old := o.lanesOf(from, kind); *old.top != noLane; old.remove(*old.top) {
			lanes[kind] = append(lanes[kind], *old.top)
		}
		if o.limits.Get(int32(from)) == nil {
			break // it has only Quick keys
		}
	}
	o.tops.Reserve(int32(to))
	paged.Move(&o.limits, int32(from), int32(to))
	if l := o.limits.Get(int32(to)); l != nil {
		l.group = to
	}
	for kind := range numKinds {
		for _, link := range lanes[kind] {
			o.lanesOf(to, kind).put(link)
			for slot := o.lane(link).keys.next; slot != link; slot = o.links.At(slot).next {
				*o.groupOf.At(slot) = to
				if o.numbers != nil {
					o.numbers.move(slot, slot, from, to)
				}
			}
		}
	}
}

// TrimKeys gives back the memory of the slots from top up, which are unused.
func (o *Order) TrimKeys(top int32) {
	o.room = min(o.room, top)
	o.links.Trim(top)
	o.groupOf.Trim(top)
	if o.numbers != nil {
		o.numbers.tags.Trim(top)
		o.numbers.priorities.Trim(top)
	}
}

// TrimGroups gives back the memory of the groups above top, which are unused.
func (o *Order) TrimGroups(top Group) {
	o.limits.Trim(int32(top) + 1)
	o.tops.Trim(int32(top) + 1)
}
