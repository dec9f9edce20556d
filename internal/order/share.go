package order

import (
	"math"
	"time"
)

// higherShare is how many turns, and how many times the workers' time, higher levels get for each turn of a lower one.
const higherShare = 7

// A rotation gives the lower levels of a limit their share, from the top down.
//
// The share of time needs the length of a lower level's latest run, which may have begun when nothing higher
// was waiting. A record for each level would grow with the priorities. So there is one, of the low runs: those of a
// lower level's turn, and those that follow at its priority or below. Each other run counts towards the next turn.
//
// Each limit has one rotation for while Slow keys may start and one for while they may not. If the two shared
// a count, a level of Slow keys could find that its turn always came when there was no room.
type rotation struct {
	last int // the priority of the lower level that was served last
	low  int // that of the latest low run

	took time.Duration // by the low run that has ended last
	paid time.Duration // to other runs, since a low one began

	hasLast, hasLow bool
	passed          uint8 // turns of the top level since last, taken while lower ones waited; up to higherShare
}

// owesTurn reports whether the top level has had its share. One whose own runs are low has no time to make up.
func (r *rotation) owesTurn(top int) bool {
	return r.passed == higherShare && (r.paid/higherShare >= r.took || top <= r.low)
}

// A step is what one limit has chosen. It counts once the key is taken.
type step struct {
	limit    *Limit
	priority int
	move     move
}

type move uint8

const (
	onlyLevel move = iota
	passing        // the top level, while lower ones wait
	lowerTurn
)

// take counts a step, and reports whether its run is a low one.
func (r *rotation) take(s step) (low bool) {
	switch s.move {
	case passing:
		r.passed = min(r.passed+1, higherShare)
	case lowerTurn:
		r.last, r.hasLast, r.passed = s.priority, true, 0
	}
	low = s.move == lowerTurn || !r.hasLow || s.priority <= r.low
	if low {
		r.low, r.hasLow, r.paid = s.priority, true, 0
	}
	return low
}

// An Account says how the length of a run counts. The zero value is for a run whose length does not.
type Account uint8

const (
	lowInRoot Account = 1 << iota
	lowInParent
	lowInGroup
	onlyQuick // no Slow key could start
	counted
)

func (o *Order) lowIn(l *Limit) Account {
	switch {
	case l == &o.root:
		return lowInRoot
	case l.group == NoGroup:
		return lowInParent
	}
	return lowInGroup
}

// Share says whether lower levels get turns while a higher one waits, as they do at first.
func (o *Order) Share(on bool) { o.strict = !on }

// Timed reports whether the lengths of runs count. They do not until some key has had a priority other than 0.
func (o *Order) Timed() bool { return o.ranked && !o.strict }

// takeSteps counts the steps of the last Next.
func (o *Order) takeSteps() {
	o.account = counted
	if o.most == Quick {
		o.account |= onlyQuick
	}
	for _, s := range o.path {
		if s.limit.rotations[o.most].take(s) {
			o.account |= o.lowIn(s.limit)
		}
	}
}

// Skip ends the turn of each lower level that the last Next went to, though its key has not been taken.
func (o *Order) Skip() {
	for _, s := range o.path {
		if s.move == lowerTurn {
			s.limit.rotations[o.most].take(s)
		}
	}
	o.path = o.path[:0]
}

// Account returns that of the run whose key was taken last, from an order that is Timed.
func (o *Order) Account() Account { return o.account }

// Charge tells how long a run of a group has taken.
func (o *Order) Charge(g Group, a Account, d time.Duration) {
	most := Slow
	if a&onlyQuick != 0 {
		most = Quick
	}
	charge := func(l *Limit) {
		if r := &l.rotations[most]; a&o.lowIn(l) != 0 {
			r.took = d
		} else {
			r.paid += min(d, math.MaxInt64-r.paid)
		}
	}
	charge(&o.root)
	for l := o.limits.Get(int32(g)); l != nil; l = l.state.Parent {
		charge(l)
	}
}
