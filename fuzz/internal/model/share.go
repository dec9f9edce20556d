package model

import (
	"slices"
	"time"
)

// rotations are a limit's for the workers that take any key, and for the further ones.
type rotations struct{ regular, extra rotation }

func (r *rotations) of(extra bool) *rotation {
	if extra {
		return &r.extra
	}
	return &r.regular
}

// A rotation gives the lower levels a hand-out, from the top down, once the higher ones have had
// seven, and seven times as long as the last low run took.
type rotation struct {
	passed int // hand-outs made while lower levels waited, since their last; more than seven are as seven
	lower  int // the lower level that was served last
	begun  bool

	// A run is low if it has a lower level's turn, or is no higher than the last low one, or is the first.
	lowLevel      int
	anyLow        bool
	lowTook       time.Duration // the last low run to end
	othersHaveHad time.Duration // in the runs that have ended since a low one began
}

// next returns one of the levels, which are in descending order, and whether its run is low.
func (r *rotation) next(levels []int) (level int, low bool) {
	level = levels[0]
	low = !r.anyLow || level <= r.lowLevel
	switch {
	case len(levels) == 1:
	case r.passed < 7 || !low && r.othersHaveHad/7 < r.lowTook:
		r.passed = min(r.passed+1, 7)
	default:
		i := slices.IndexFunc(levels[1:], func(l int) bool { return l < r.lower })
		if i < 0 || !r.begun {
			i = 0
		}
		level, low = levels[1+i], true
		r.passed, r.lower, r.begun = 0, level, true
	}
	if low {
		r.lowLevel, r.anyLow, r.othersHaveHad = level, true, 0
	}
	return level, low
}

// charge counts the length of a run that ends, at each depth at which its group takes turns.
func (m *Model) charge(g *group, r *Run) {
	if !r.timed {
		return
	}
	count := func(counts *rotations, depth int) {
		if c, took := counts.of(r.extra), since(m.now, r.since); r.low[depth] {
			c.lowTook = took
		} else {
			c.othersHaveHad = Later(c.othersHaveHad, took)
		}
	}
	count(&m.rotations, inQueue)
	if m.paced(g) {
		count(&m.buckets[g.bucket].rotations, inPace)
	}
	if g.confined {
		count(&g.rotations, inGroup)
	}
}
