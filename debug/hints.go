package debug

// A hint leads from a key's slot in the queue to its slot in the recorder's table, so that a key
// which the recorder has is not hashed again. Either slot may have gone to another key since, so
// the keys are still compared.
type hint struct{ queueSlot, slot int32 }

// maxHints bounds them: the queue's slots that are this far apart share one.
const maxHints = 1024

// slotOf returns the slot of the Sample's key, and gives it one if it has none. A call of release must follow.
func (r *recorder[K]) slotOf(key K) int32 {
	queueSlot := r.inside.Slot()
	h := &r.hints[uint32(queueSlot)%maxHints]
	if h.queueSlot != queueSlot || !r.has(h.slot, key) {
		h.queueSlot = queueSlot
		h.slot, _ = r.keys.Put(key)
	}
	return h.slot
}

func (r *recorder[K]) has(slot int32, key K) bool {
	return slot < r.keys.Top() && r.keys.Used(slot) && r.keys.At(slot).Key == key
}
