//go:build invariants

package heap

import (
	"fmt"
	"math"
	"math/bits"
)

// Tiny buckets split and merge within a few entries.
const bucketBits = 3

// check panics if the structure is damaged. It walks everything, so a large
// heap is checked only as its size passes a power of two.
func (h *Slots) check() {
	if h.len > 128 && bits.OnesCount(uint(h.len)) != 1 {
		return
	}
	must := func(ok bool, what string) {
		if !ok {
			panic(fmt.Sprintf("heap: invariant broken with %d entries: %s", h.len, what))
		}
	}
	entries, buckets := 0, 0
	for b := h.first; b != nil; b = b.next {
		buckets++
		entries += len(b.entries)
		must(h.buckets[b.id] == b, "a bucket is listed under its id")
		must(len(b.entries) > 0 || h.len == 0, "no bucket is empty")
		if b.next == nil {
			must(b.hi == highest, "the last bucket has no upper bound")
		} else {
			must(b.next.prev == b && b.next.lo == b.hi, "neighbours link up and share a bound")
			f, _ := h.index.Get(fence{lo: b.hi})
			must(f.bucket == b.next, "every bucket but the first is indexed")
		}
		for i, e := range b.entries {
			must(b.covers(e), "an entry lies within its bucket's bounds")
			must(h.places.Get(e.slot()) == b.place(i), "a slot knows where its entry is")
			must(b != h.first || i == 0 || b.entries[(i-1)/arity].before(e), "the first bucket is a heap")
		}
	}
	must(entries == h.len, "Len counts the entries")
	must(buckets == 0 || h.first.lo == entry{} && h.index.Len() == buckets-1, "the index holds nothing else")
	must(h.len == 0 || h.min == h.first.entries[0].when(), "the earliest time is cached")
	must(h.len > 0 || h.Next() == math.MaxInt64, "an empty heap has no next time")
}
