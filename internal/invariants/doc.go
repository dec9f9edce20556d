// Package invariants tells the other internal packages whether the build has
// the tag "invariants". With it they check their own structures after every
// call, and make their pages, segments and batches tiny, so that growth,
// shrinking and backlogs happen within a few keys. It imports nothing of wakeq.
package invariants

import "math/bits"

// Enabled reports whether the build has the tag.
const Enabled = Tiny == 1

// Due reports whether a structure of n elements should check itself, at the given call. A check
// walks everything and damage lasts, so past 24 it does at every fourth call, and past 128 only
// as n passes a power of two.
func Due(n int, call uint32) bool {
	if n > 128 {
		return Enabled && bits.OnesCount(uint(n)) == 1
	}
	return Enabled && (n <= 24 || call%4 == 0)
}

// Must panics unless ok. It is told what should have held.
func Must(ok bool, what string) {
	if !ok {
		panic("wakeq: invariant broken: " + what)
	}
}
