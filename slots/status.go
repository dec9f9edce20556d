package slots

import (
	"iter"
	"time"
)

// Status is what a key holds or waits for. It is zero for a key that does neither.
type Status struct {
	Slots    []Slot    // by name, each with the Limit that counts now
	Held     bool      // it holds them; otherwise it waits
	SetAside bool      // it has been woken, and gets them when it asks again
	Kept     []string  // while it waits, the names of those that have a place set aside for it already
	Since    time.Time // when it began to hold them, or to wait
}

// Explain returns key's Status. It takes no lock while none of h's keys holds or waits.
func (h *Holders[K]) Explain(key K) Status {
	if !h.inUse.Load() {
		return Status{}
	}
	h.set.mu.Lock()
	defer h.set.mu.Unlock()
	c := h.find(key)
	if c == nil {
		return Status{}
	}
	status := Status{Slots: c.slots(), Held: c.held, SetAside: c.setAside(), Since: c.since}
	for _, t := range c.tickets {
		if t.reserved {
			status.Kept = append(status.Kept, t.line.name)
		}
	}
	return status
}

// All yields, in no order, the keys that held or waited when the loop began and still do.
// The loop's body may call h. When a queue stops while others go on, Release each of its keys.
func (h *Holders[K]) All() iter.Seq2[K, Status] {
	return func(yield func(K, Status) bool) {
		for _, key := range h.keys() {
			if status := h.Explain(key); status.Slots != nil && !yield(key, status) {
				return
			}
		}
	}
}

func (h *Holders[K]) keys() []K {
	h.set.mu.Lock()
	defer h.set.mu.Unlock()
	keys := make([]K, 0, h.claims.Len())
	for cell := range h.claims.All {
		keys = append(keys, cell.Key)
	}
	return keys
}

func (c *claim) slots() []Slot {
	slots := make([]Slot, len(c.tickets))
	for i, t := range c.tickets {
		slots[i] = Slot{t.line.name, t.line.limit}
	}
	return slots
}
