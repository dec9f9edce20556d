package heap

// arity is the fan-out of the first bucket's heap: four children share a cache line.
const arity = 4

// siftUp stores e at index i of the first bucket or above it.
func (h *Slots) siftUp(i int, e entry) {
	b := h.first
	for i > 0 {
		parent := (i - 1) / arity
		if !e.before(b.entries[parent]) {
			break
		}
		h.store(b, i, b.entries[parent])
		i = parent
	}
	h.store(b, i, e)
}

// siftDown stores e at index i of the first bucket or below it.
func (h *Slots) siftDown(i int, e entry) {
	b := h.first
	es := b.entries
	for least := i*arity + 1; least < len(es); least = i*arity + 1 {
		if least+arity <= len(es) {
			left := least + es[least+1].less(es[least])
			right := least + 2 + es[least+3].less(es[least+2])
			least = left + (right-left)*es[right].less(es[left])
		} else {
			for c := least + 1; c < len(es); c++ {
				least += (c - least) * es[c].less(es[least])
			}
		}
		if !es[least].before(e) {
			break
		}
		h.store(b, i, es[least])
		i = least
	}
	h.store(b, i, e)
}

// heapify orders the first bucket.
func (h *Slots) heapify() {
	es := h.first.entries
	for i := (len(es) - 1) / arity; i >= 0; i-- {
		h.siftDown(i, es[i])
	}
}
