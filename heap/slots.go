package heap

import (
	"fmt"
	"math"

	"github.com/google/btree"

	"github.com/wakeq/wakeq/internal/paged"
)

// Slots holds at most one deadline for each slot, a small integer that the
// caller hands out, such as an index into its own records. It spends four bytes
// for each slot number in use, so keep them dense. The zero value is empty and
// ready to use.
//
// Deadlines are ordered by time, then by sequence number, then by slot.
type Slots struct {
	min    int64 // the earliest time, if len > 0
	len    int
	places paged.Array[place] // by slot

	// The buckets form a list whose bounds tile all possible entries. Only the
	// first can be empty, and then it is the only one.
	first   *bucket
	index   *btree.BTreeG[fence] // every bucket but the first
	recent  *bucket              // where the last search ended: deadlines mostly come in order
	buckets []*bucket            // by id
	freeIDs []uint32
	spares  []*bucket
	arrays  [2][][]entry // spare ones, of smallSize and of bucketSize

	hints     []uint32 // guesses at bucket ids, by time>>hintShift; the length is a power of two
	hintShift uint
}

// Len returns the number of deadlines.
func (h *Slots) Len() int { return h.len }

// Next returns the earliest time, or math.MaxInt64 if there is none.
func (h *Slots) Next() int64 {
	if h.len == 0 {
		return math.MaxInt64
	}
	return h.min
}

// First returns the slot with the earliest deadline, and false if there is none.
func (h *Slots) First() (slot int32, ok bool) {
	if h.len == 0 {
		return 0, false
	}
	return h.first.entries[0].slot(), true
}

// Near fills slots with some that are near the front, in no order, and returns how
// many. It is for a caller that wants to fetch their records ahead of time.
func (h *Slots) Near(slots []int32) int {
	if h.len == 0 {
		return 0
	}
	n := min(len(slots), len(h.first.entries))
	for i, e := range h.first.entries[:n] {
		slots[i] = e.slot()
	}
	return n
}

// Get returns the slot's deadline, and false if it has none.
func (h *Slots) Get(slot int32) (when int64, seq uint64, ok bool) {
	p := h.places.Get(slot)
	if p == 0 {
		return 0, 0, false
	}
	e := h.buckets[p.bucket()].entries[p.index()]
	return e.when(), e.seq(), true
}

// Set gives the slot a deadline, in place of any that it had. It panics unless
// 0 <= slot < [MaxSlots] and seq <= [MaxSeq].
func (h *Slots) Set(slot int32, when int64, seq uint64) {
	if uint32(slot) >= MaxSlots || seq > MaxSeq {
		panic(fmt.Sprintf("heap: slot %d or sequence number %d is out of range", slot, seq))
	}
	if p := h.places.Get(slot); p != 0 {
		h.take(p)
	} else {
		h.places.Reserve(slot)
		h.len++
	}
	e := newEntry(slot, when, seq)
	b := h.find(e)
	if len(b.entries) == bucketSize {
		b = h.split(b, e)
	}
	h.put(b, e)
	h.min = h.first.entries[0].when()
	h.check()
}

// Remove takes away the slot's deadline, and reports whether it had one.
func (h *Slots) Remove(slot int32) bool {
	p := h.places.Get(slot)
	if p == 0 {
		return false
	}
	h.take(p)
	*h.places.At(slot) = 0
	if h.len--; h.len > 0 {
		h.min = h.first.entries[0].when()
	}
	h.check()
	return true
}

// Trim gives back the memory kept for the slots from n up, none of which may
// have a deadline.
func (h *Slots) Trim(n int) { h.places.Trim(int32(min(max(n, 0), MaxSlots))) }

// put adds e to b, which has room for it.
func (h *Slots) put(b *bucket, e entry) {
	i := len(b.entries)
	if i == cap(b.entries) {
		h.resize(b, i+1)
	}
	b.entries = append(b.entries, e)
	if b == h.first {
		h.siftUp(i, e)
	} else {
		*h.places.At(e.slot()) = b.place(i)
	}
}

// take removes the entry at p.
func (h *Slots) take(p place) {
	b, i := h.buckets[p.bucket()], p.index()
	n := len(b.entries) - 1
	last := b.entries[n]
	b.entries = b.entries[:n]
	switch {
	case i == n:
	case b != h.first:
		h.store(b, i, last)
	case i > 0 && last.before(b.entries[(i-1)/arity]):
		h.siftUp(i, last)
	default:
		h.siftDown(i, last)
	}
	if n < bucketSize/4 {
		h.merge(b)
	}
}

func (h *Slots) store(b *bucket, i int, e entry) {
	b.entries[i] = e
	*h.places.At(e.slot()) = b.place(i)
}
