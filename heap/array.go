package heap

import "slices"

// smallSize is the room of a bucket that is not nearly full. Half a bucket is what a
// split leaves, so arrays of one size would waste a third of the heap's memory.
const smallSize = bucketSize * 3 / 4

func sizeClass(n int) (class, size int) {
	if n <= smallSize {
		return 0, smallSize
	}
	return 1, bucketSize
}

// resize gives b the smallest array that has room for n entries, which are no fewer
// than it has.
func (h *Slots) resize(b *bucket, n int) {
	class, size := sizeClass(n)
	old := b.entries
	switch spares := h.arrays[class]; {
	case cap(old) == size:
		return
	case b.next == nil && b.prev == nil && n < smallSize/2: // a heap of a few entries stays small
		b.entries = slices.Grow(old, n-len(old))
		return
	case len(spares) > 0:
		last := len(spares) - 1
		b.entries, spares[last], h.arrays[class] = spares[last], nil, spares[:last]
	default:
		b.entries = make([]entry, 0, size)
	}
	b.entries = append(b.entries, old...)
	h.recycle(old)
}

func (h *Slots) recycle(array []entry) {
	if class, size := sizeClass(cap(array)); cap(array) == size && len(h.arrays[class]) < maxSpares {
		h.arrays[class] = append(h.arrays[class], array[:0])
	}
}
