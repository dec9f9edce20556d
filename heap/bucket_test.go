//go:build !invariants

package heap

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// spread returns a heap of n deadlines at random in one hour, some days from the start.
func spread(n int) (*Slots, *rand.Rand) {
	h, r := new(Slots), rand.New(rand.NewPCG(7, 7))
	for slot := range int32(n) {
		h.Set(slot, 1e15+r.Int64N(3600e9), uint64(slot))
	}
	return h, r
}

func TestAFewDeadlinesTakeASmallArray(t *testing.T) {
	for n := 1; n < bucketSize; n += 9 {
		if h, _ := spread(n); cap(h.first.entries) > min(3*n, bucketSize) {
			t.Fatalf("%d deadlines have room for %d", n, cap(h.first.entries))
		}
	}
}

func TestEachBucketHasTheSmallerArrayThatFits(t *testing.T) {
	const n = 20_000
	h, r := spread(n)
	for b := h.first; b != nil; b = b.next {
		if _, size := sizeClass(len(b.entries)); cap(b.entries) != size {
			t.Fatalf("a bucket of %d has room for %d", len(b.entries), cap(b.entries))
		}
	}
	for _, slot := range r.Perm(n)[:n*9/10] {
		h.Remove(int32(slot))
	}
	for b := h.first; b != nil; b = b.next {
		if size := cap(b.entries); size != smallSize && size != bucketSize {
			t.Fatalf("after merges, a bucket has room for %d", size)
		}
	}
}

func TestMostSearchesForEvenlySpreadDeadlinesNeedNoBtree(t *testing.T) {
	const probes = 1000
	h, r := spread(50_000)
	if len(h.hints) > 8*len(h.buckets) {
		t.Errorf("%d hints for %d buckets", len(h.hints), len(h.buckets))
	}
	h.index.Clear(false) // so that a search is right only by its hint
	hints, hits := slices.Clone(h.hints), 0
	for range probes {
		b := h.buckets[1+r.IntN(len(h.buckets)-1)]
		if h.search(b.entries[r.IntN(len(b.entries))]) == b {
			hits++
		}
		copy(h.hints, hints)
	}
	if hits < probes*9/10 {
		t.Errorf("%d of %d searches were right", hits, probes)
	}
}

func TestAHeapThatHasEmptiedKeepsNothingForItsBuckets(t *testing.T) {
	const n = 50_000
	h, r := spread(n)
	for _, slot := range r.Perm(n) {
		h.Remove(int32(slot))
	}
	if kept := cap(h.buckets) + cap(h.freeIDs) + cap(h.hints); kept > 10 {
		t.Errorf("it has room for %d ids and hints", kept)
	}
}
