package order

import (
	"math"

	"github.com/google/btree"
)

// A ladder is a set of lanes of one Kind, with different priorities. The root has the first lane of
// each ring on its ladders, and a group has its own lanes.
//
// The highest lane is kept out of the tree, so that a single priority never touches it.
// All groups share one tree, so that a group of one lane costs four bytes.
type ladder struct {
	order *Order
	top   *int32 // or noLane
	lower *btree.BTreeG[rung]
	owner int32
}

type rung struct {
	owner    int32
	lane     int32
	priority int
}

// spareNodes is how many nodes a tree keeps for reuse.
const spareNodes = 4

func newRungs() *btree.BTreeG[rung] {
	less := func(a, b rung) bool { return a.owner < b.owner || a.owner == b.owner && a.priority < b.priority }
	return btree.NewWithFreeListG(16, less, btree.NewFreeListG[rung](spareNodes))
}

func (o *Order) levels(kind Kind) ladder {
	return ladder{o, &o.root.top[kind], o.levelRungs, int32(kind)}
}

// lanesIn returns the ladder of the lanes that are directly behind a limit.
func (o *Order) lanesIn(l *Limit, kind Kind) ladder {
	if l == &o.root {
		return o.levels(kind)
	}
	return ladder{o, &l.top[kind], o.groupRungs, 2*int32(l.group) + int32(kind)}
}

// lanesOf returns a group's ladder. Without groups, each ring is one lane.
func (o *Order) lanesOf(g Group, kind Kind) ladder {
	if g == NoGroup {
		return o.levels(kind)
	}
	if l := o.limits.Get(int32(g)); l != nil {
		return o.lanesIn(l, kind)
	}
	return ladder{o, o.tops.At(int32(g)), o.groupRungs, 2 * int32(g)}
}

func (l ladder) priority(link int32) int { return l.order.lane(link).priority }

// find returns the lane of a priority, or noLane.
func (l ladder) find(priority int) int32 {
	if *l.top == noLane || l.priority(*l.top) == priority {
		return *l.top
	}
	r, _ := l.lower.Get(rung{owner: l.owner, priority: priority})
	return r.lane
}

// put adds a lane, in place of any with its priority.
func (l ladder) put(link int32) {
	if *l.top == noLane || l.priority(link) == l.priority(*l.top) {
		*l.top = link
		return
	}
	if l.priority(link) > l.priority(*l.top) {
		link, *l.top = *l.top, link
	}
	l.lower.ReplaceOrInsert(rung{l.owner, link, l.priority(link)})
}

// replace puts a lane in place of another with its priority, and reports whether that one was there.
func (l ladder) replace(old, link int32) bool {
	there := *l.top == old || l.find(l.priority(link)) == old
	if there {
		l.put(link)
	}
	return there
}

// remove takes out a lane that is there.
func (l ladder) remove(link int32) {
	if link == *l.top {
		link = l.below(l.priority(link))
		*l.top = link
	}
	if link != noLane {
		l.lower.Delete(rung{owner: l.owner, priority: l.priority(link)})
	}
}

// below returns the highest lane that is under a priority, or noLane.
func (l ladder) below(priority int) (link int32) {
	switch {
	case *l.top == noLane || l.priority(*l.top) < priority:
		return *l.top
	case l.lower.Len() == 0 || priority == math.MinInt:
		return noLane
	}
	l.lower.DescendLessOrEqual(rung{owner: l.owner, priority: priority - 1}, func(r rung) bool {
		if r.owner == l.owner {
			link = r.lane
		}
		return false
	})
	return link
}

// all yields the lanes from the top down.
func (l ladder) all(yield func(link int32) bool) {
	for link := *l.top; link != noLane && yield(link); {
		link = l.below(l.priority(link))
	}
}
