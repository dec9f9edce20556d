// Package invariants tells the other internal packages whether the build has
// the tag "invariants". With it they check their own structures after every
// call, and make their pages, segments and batches tiny, so that growth,
// shrinking and backlogs happen within a few keys. It imports nothing of wakeq.
package invariants

import "math/bits"

// Enabled reports whether the build has the tag.
const Enabled = Tiny == 1

// Due reports whether a structure of n elements should check itself. A check
// walks everything, so a large one does only as n passes a power of two.
func Due(n int) bool { return Enabled && (n <= 128 || bits.OnesCount(uint(n)) == 1) }

// Must panics unless ok. It is told what should have held.
func Must(ok bool, what string) {
	if !ok {
		panic("wakeq: invariant broken: " + what)
	}
}
