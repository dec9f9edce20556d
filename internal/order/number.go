package order

import (
	"math"

	"github.com/google/btree"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/paged"
)

// numbers keep each lane in the order of the numbers that its keys come with.
//
// Nearly every key has a higher number than the last, and joins the back. Finding a place far up
// the list would take an index of all its keys. So those that belong there are early: they form a
// sorted stretch of their own at the front, which a tree indexes, and a turn goes to the first of either stretch.
type numbers struct {
	tags       paged.Sparse // by slot
	priorities paged.Sparse // by slot, of the early keys
	early      *btree.BTreeG[earlyKey]
}

// A tag is a key's number, its Kind, and whether it is early.
type tag int64

const (
	isEarly tag = 1 << iota
	isSlow
	tagBits = iota
)

func (t tag) number() int64 { return int64(t >> tagBits) }

func (t tag) kind() Kind {
	if t&isSlow != 0 {
		return Slow
	}
	return Quick
}

func (n *numbers) tag(slot int32) tag { return tag(n.tags.Get(slot)) }

type earlyKey struct {
	priority int
	number   int64
	owner    int32 // the group and the Kind
	slot     int32
}

func (a earlyKey) sameLane(b earlyKey) bool { return a.owner == b.owner && a.priority == b.priority }

func (a earlyKey) less(b earlyKey) bool {
	switch {
	case a.owner != b.owner:
		return a.owner < b.owner
	case a.priority != b.priority:
		return a.priority < b.priority
	case a.number != b.number:
		return a.number < b.number
	}
	return a.slot < b.slot
}

// UseNumbers is for an empty order, whose keys will all come by Insert in place of Push.
func (o *Order) UseNumbers() {
	o.numbers = &numbers{early: btree.NewWithFreeListG(32, earlyKey.less, btree.NewFreeListG[earlyKey](spareNodes))}
}

// Numbered reports whether UseNumbers has been called.
func (o *Order) Numbered() bool { return o.numbers != nil }

// Insert is Push for a key that goes before those of its group and priority with a higher number, which is positive.
func (o *Order) Insert(slot int32, priority int, kind Kind, number int64) {
	t := tag(number << tagBits)
	if kind == Slow {
		t |= isSlow
	}
	o.numbers.tags.Set(slot, int64(t))
	o.links.Reserve(slot)
	o.ranked = o.ranked || priority != 0
	if o.grouped {
		o.link(slot, mainList, &o.main)
	} else {
		o.enter(slot, NoGroup, priority, kind)
	}
}

// NumberOf returns the number of a key that has been inserted.
func (o *Order) NumberOf(slot int32) int64 { return o.numbers.tag(slot).number() }

// earlyKey returns the tree's entry for an early key of a group.
func (n *numbers) earlyKey(slot int32, g Group) earlyKey {
	t := n.tag(slot)
	return earlyKey{int(n.priorities.Get(slot)), t.number(), 2*int32(g) + int32(t.kind()), slot}
}

// lastUpTo returns the last early key of k's lane that is not after k, or else the lane's link.
func (n *numbers) lastUpTo(k earlyKey, lane int32) int32 {
	n.early.DescendLessOrEqual(k, func(other earlyKey) bool {
		if other.sameLane(k) {
			lane = other.slot
		}
		return false
	})
	return lane
}

// shortWalk is how far from the back of a lane a key's place is looked for, which in a queue that keeps up spares the tree.
const shortWalk = 16 >> (3 * invariants.Tiny)

// linkByNumber puts a key in a lane of a group.
func (o *Order) linkByNumber(slot int32, g Group, link int32) {
	n, l := o.numbers, o.lane(link)
	t, prev := n.tag(slot), l.keys.prev
	for range shortWalk {
		if prev == link {
			o.linkAfter(slot, prev)
			return
		}
		if other := n.tag(prev); other&isEarly != 0 || other.number() <= t.number() {
			o.linkAfter(slot, prev)
			return
		}
		prev = o.links.At(prev).prev
	}
	n.tags.Set(slot, int64(t|isEarly))
	n.priorities.Set(slot, int64(l.priority))
	k := n.earlyKey(slot, g)
	o.linkAfter(slot, n.lastUpTo(k, link))
	n.early.ReplaceOrInsert(k)
}

func (o *Order) linkAfter(slot, prev int32) {
	next := o.linksOf(prev).next
	*o.links.At(slot) = links{prev, next}
	o.linksOf(prev).next, o.linksOf(next).prev = slot, slot
}

// lowest returns the key of a lane that has the lowest number.
func (o *Order) lowest(link int32) int32 {
	n, first := o.numbers, o.lane(link).keys.next
	if n.tag(first)&isEarly == 0 {
		return first
	}
	end := n.earlyKey(first, o.groupOf.Get(first))
	end.number = math.MaxInt64
	if other := o.links.At(n.lastUpTo(end, link)).next; other != link && n.tag(other).number() < n.tag(first).number() {
		return other
	}
	return first
}

// drop forgets a key of a group.
func (n *numbers) drop(slot int32, g Group) {
	if n.tag(slot)&isEarly != 0 {
		n.early.Delete(n.earlyKey(slot, g))
		n.priorities.Set(slot, 0)
	}
	n.tags.Set(slot, 0)
}

// move follows a key to another slot, or to another number of its group.
func (n *numbers) move(from, to int32, was, g Group) {
	t, priority := n.tag(from), n.priorities.Get(from)
	n.drop(from, was)
	n.tags.Set(to, int64(t))
	if t&isEarly != 0 {
		n.priorities.Set(to, priority)
		n.early.ReplaceOrInsert(n.earlyKey(to, g))
	}
}
