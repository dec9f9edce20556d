package machine

import (
	"math"

	"github.com/google/btree"
)

// A ladder is a set of lanes with different priorities. The queue has one, with the lane
// whose turn it is in each level, and each group has one, with its own lanes.
//
// The highest lane is kept out of the tree, so that a single priority never touches it.
// All groups share one tree, so that a group of one lane costs four bytes.
type ladder struct {
	order *order
	top   *int32 // or noLane
	lower *btree.BTreeG[rung]
	owner groupID
}

type rung struct {
	owner    groupID
	lane     int32
	priority int
}

func newRungs() *btree.BTreeG[rung] {
	return btree.NewG(16, func(a, b rung) bool { return a.owner < b.owner || a.owner == b.owner && a.priority < b.priority })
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

// remove takes out a lane that is there.
func (l ladder) remove(link int32) {
	if link == *l.top {
		if link = l.below(math.MaxInt); link == noLane {
			*l.top = noLane
			return
		}
		*l.top = link
	}
	l.lower.Delete(rung{owner: l.owner, priority: l.priority(link)})
}

// below returns the highest lane that is under a priority and is not the top, or noLane.
func (l ladder) below(priority int) (link int32) {
	if l.lower.Len() == 0 || priority == math.MinInt {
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

// lowerShare is the share of hand-outs, one in this many, that goes to a ladder's
// lower lanes while they wait.
const lowerShare = 8

// A rotation gives the lower lanes of a ladder their share, from the top down.
type rotation struct {
	passed  int  // hand-outs from the top, made while they waited, since one was served
	started bool // one has been served
	last    int  // and had this priority
}

// next returns the lane to serve.
func (r *rotation) next(l ladder) int32 {
	if r.passed < lowerShare-1 {
		return *l.top
	}
	if link := l.below(r.last); r.started && link != noLane {
		return link
	}
	if link := l.below(math.MaxInt); link != noLane {
		return link
	}
	return *l.top
}

// served notes that a lane of the ladder has had a turn.
func (r *rotation) served(l ladder, link int32) {
	switch {
	case link != *l.top:
		*r = rotation{started: true, last: l.priority(link)}
	case l.below(math.MaxInt) != noLane:
		r.passed++
	}
}

// skip ends the lower lanes' turn, if it has come, as though that of a priority had been served.
func (r *rotation) skip(priority int) {
	if r.passed >= lowerShare-1 {
		*r = rotation{started: true, last: priority}
	}
}
