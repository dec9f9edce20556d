package heap

import (
	"fmt"
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/paged"
)

// A Policy says what becomes of a key's deadline when it is given another.
type Policy uint8

const (
	// Earliest keeps the nearer of the two, and the old one if they are equal.
	Earliest Policy = iota
	// Replace keeps the new one.
	Replace
)

// A Heap holds at most one deadline for each key. Equal deadlines come out in
// the order they were set. The zero value is empty and ready to use.
//
// Deadlines are ordered by the wall clock, to the nanosecond between the years
// 1678 and 2262. Those that are earlier tie with each other, as do those that
// are later.
type Heap[K comparable] struct {
	order Slots
	items []item[K] // by slot
	slots map[K]int32
	seq   uint64
}

type item[K comparable] struct {
	key  K
	when time.Time
}

// Len returns the number of keys.
func (h *Heap[K]) Len() int { return len(h.items) }

// Set gives key a deadline, and reports whether that changed anything. It
// ignores a key that is not equal to itself, and panics on an unknown Policy or
// on more than [MaxSlots] keys.
func (h *Heap[K]) Set(key K, when time.Time, p Policy) bool {
	if p > Replace {
		panic(fmt.Sprintf("heap: unknown Policy %d", p))
	}
	slot, found := h.slots[key]
	if key != key || found && p == Earliest && !when.Before(h.items[slot].when) { //nolint:gocritic,staticcheck // NaN
		return false
	}
	if !found {
		slot = int32(len(h.items))
	}
	if h.slots == nil {
		h.slots = map[K]int32{}
	}
	h.seq = h.seq%MaxSeq + 1
	h.order.Set(slot, int64(when.Sub(time.Unix(0, 0))), h.seq)
	if found {
		h.items[slot].when = when
	} else {
		h.items = append(h.items, item[K]{key, when})
		h.slots[key] = slot
	}
	return true
}

// Remove takes away key's deadline, and reports whether it had one.
func (h *Heap[K]) Remove(key K) bool {
	slot, found := h.slots[key]
	if !found {
		return false
	}
	delete(h.slots, key)
	last := int32(len(h.items) - 1)
	if slot != last {
		when, seq, _ := h.order.Get(last)
		h.order.Set(slot, when, seq)
		h.items[slot] = h.items[last]
		h.slots[h.items[slot].key] = slot
	}
	h.order.Remove(last)
	h.items[last] = item[K]{}
	h.items = h.items[:last]
	if cap(h.items) > 8*len(h.items)+paged.PageSize {
		h.shrink()
	}
	return true
}

// Peek returns the key with the earliest deadline, and false if there is none.
func (h *Heap[K]) Peek() (key K, when time.Time, ok bool) {
	slot, ok := h.order.First()
	if !ok {
		return key, when, false
	}
	return h.items[slot].key, h.items[slot].when, true
}

// PopDue removes and returns the key with the earliest deadline, if that is not
// after now.
func (h *Heap[K]) PopDue(now time.Time) (K, bool) {
	key, when, ok := h.Peek()
	if !ok || when.After(now) {
		var none K
		return none, false
	}
	return key, h.Remove(key)
}

// shrink rebuilds the slice and the map, neither of which gives memory back.
func (h *Heap[K]) shrink() {
	h.items = slices.Clone(h.items)
	h.slots = make(map[K]int32, len(h.items))
	for slot, it := range h.items {
		h.slots[it.key] = int32(slot)
	}
	h.order.Trim(len(h.items))
}
