package heap

import (
	"math/bits"
	"slices"

	"github.com/google/btree"
)

const (
	bucketSize = 1 << bucketBits
	samples    = min(32, bucketSize) // entries read to choose where to split
	maxSpares  = 4                   // emptied buckets and arrays kept, so that a steady flow allocates nothing
	maxIdleIDs = bucketSize / 4      // kept by a heap that is down to one bucket, likewise
	degree     = 32                  // of the btree
)

// A bucket holds the entries from lo up to, but without, hi.
type bucket struct {
	entries    []entry
	lo, hi     entry
	id         uint32
	prev, next *bucket
}

func (b *bucket) covers(e entry) bool { return e.less(b.hi) > e.less(b.lo) }
func (b *bucket) place(i int) place   { return place(b.id<<bucketBits | uint32(i)) }

// A fence files a bucket in the btree under its lower bound.
type fence struct {
	lo     entry
	bucket *bucket
}

// find returns the bucket that covers e.
func (h *Slots) find(e entry) *bucket {
	if h.first == nil {
		h.index = btree.NewG(degree, func(a, b fence) bool { return a.lo.before(b.lo) })
		h.first = &bucket{hi: highest, id: 1}
		h.recent = h.first
		h.resetIDs()
	}
	if !h.recent.covers(e) {
		h.recent = h.search(e)
	}
	return h.recent
}

// search tries the bucket that last served about this time, and the one after it,
// before the btree. For deadlines that are spread evenly one of them is nearly always right.
func (h *Slots) search(e entry) *bucket {
	hint := &h.hints[e.time>>h.hintShift&uint64(len(h.hints)-1)]
	if b := h.buckets[*hint]; b != nil {
		if b.covers(e) {
			return b
		}
		if b.next != nil && b.next.covers(e) {
			return b.next
		}
	}
	found := h.first
	h.index.DescendLessOrEqual(fence{lo: e}, func(f fence) bool {
		found = f.bucket
		return false
	})
	*hint = found.id
	return found
}

// split divides the full bucket b, and returns the part that covers e.
func (h *Slots) split(b *bucket, e entry) *bucket {
	upper := h.newBucket(pivot(b.entries, e), b.hi)
	upper.prev, upper.next = b, b.next
	if b.next != nil {
		b.next.prev = upper
	}
	b.hi, b.next = upper.lo, upper
	h.index.ReplaceOrInsert(fence{upper.lo, upper})

	// Both parts get every entry and only one keeps it: there is no branch to mispredict.
	h.resize(upper, bucketSize)
	low, high := b.entries, upper.entries[:bucketSize]
	nLow, nHigh := 0, 0
	for _, x := range low {
		low[nLow], high[nHigh] = x, x
		isLow := x.less(upper.lo)
		nLow += isLow
		nHigh += 1 - isLow
	}
	b.entries, upper.entries = low[:nLow], high[:nHigh]
	h.resize(b, nLow)
	h.resize(upper, nHigh)
	h.record(b)
	h.record(upper)
	if b == h.first {
		h.heapify()
	} else if len(h.hints) < 4*len(h.buckets) {
		h.hints = make([]uint32, 2*len(h.hints))
		h.hintShift = uint(bits.Len64((b.hi.time - b.lo.time) / 4)) // at most half of b's span
	}
	if upper.covers(e) {
		return upper
	}
	return b
}

// pivot picks an entry near the median, and never the least. If the newcomer e
// lies off to one side, deadlines are probably coming in order and the other
// side will get no more of them, so that side is left nearly full.
func pivot(entries []entry, e entry) entry {
	var sample [samples]entry
	for i := range sample {
		sample[i] = entries[i*(bucketSize/samples)]
	}
	slices.SortFunc(sample[:], func(a, b entry) int { return b.less(a) - a.less(b) })
	switch {
	case e.before(sample[0]):
		return sample[samples/8]
	case sample[samples-1].before(e):
		return sample[samples-samples/8]
	}
	return sample[samples/2]
}

// record notes the place of each of b's entries.
func (h *Slots) record(b *bucket) {
	for i, e := range b.entries {
		*h.places.At(e.slot()) = b.place(i)
	}
}

// merge joins the small bucket b to a neighbour, if b is empty or the two fit
// in half a bucket.
func (h *Slots) merge(b *bucket) {
	fits := func(o *bucket) bool {
		return o != nil && (len(b.entries) == 0 || len(b.entries)+len(o.entries) <= bucketSize/2)
	}
	switch {
	case fits(b.prev):
		h.absorbNext(b.prev)
	case fits(b.next):
		h.absorbNext(b)
	}
}

// absorbNext moves the entries and the range of the bucket after b into b.
func (h *Slots) absorbNext(b *bucket) {
	gone := b.next
	if n := len(b.entries) + len(gone.entries); n > cap(b.entries) {
		h.resize(b, n)
	}
	b.entries = append(b.entries, gone.entries...)
	b.hi, b.next = gone.hi, gone.next
	if b.next != nil {
		b.next.prev = b
	}
	if len(gone.entries) > 0 {
		h.record(b)
		if b == h.first {
			h.heapify()
		}
	}

	h.index.Delete(fence{lo: gone.lo})
	h.buckets[gone.id] = nil
	h.freeIDs = append(h.freeIDs, gone.id)
	if h.recent == gone {
		h.recent = b
	}
	if h.recycle(gone.entries); len(h.spares) < maxSpares {
		*gone = bucket{}
		h.spares = append(h.spares, gone)
	}
	if h.first.next == nil && len(h.buckets) > maxIdleIDs {
		h.resetIDs()
	}
}

// resetIDs is for when the first bucket, whose id is always 1, is the only one.
func (h *Slots) resetIDs() {
	h.buckets, h.freeIDs, h.hints = []*bucket{nil, h.first}, nil, make([]uint32, 8)
}

func (h *Slots) newBucket(lo, hi entry) *bucket {
	var b *bucket
	if n := len(h.spares) - 1; n >= 0 {
		b, h.spares[n], h.spares = h.spares[n], nil, h.spares[:n]
	} else {
		b = new(bucket)
	}
	b.lo, b.hi = lo, hi
	if n := len(h.freeIDs) - 1; n >= 0 {
		b.id, h.freeIDs = h.freeIDs[n], h.freeIDs[:n]
		h.buckets[b.id] = b
	} else {
		b.id = uint32(len(h.buckets))
		h.buckets = append(h.buckets, b)
	}
	return b
}
