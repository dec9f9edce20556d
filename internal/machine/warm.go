package machine

import (
	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/table"
)

// The functions here fetch memory for several calls at once, ahead of them, as in
// package table. They change nothing.

const (
	// WarmBatch is how many keys are fetched together.
	WarmBatch = 32 >> (3 * invariants.Tiny)
	// largeLen is about how many keys outgrow a processor's nearer caches.
	largeLen = 1 << (14 - 12*invariants.Tiny)
)

type warmer[K comparable] struct {
	handOuts  uint32 // so far
	warmFor   int    // how many more alarms have had their records fetched
	warmed    int64  // keeps the compiler from dropping the loads
	warmedKey K      // likewise
}

// Large reports whether there are enough keys for fetching ahead to pay.
func (m *Machine[K]) Large() bool { return m.keys.Len() >= largeLen }

// Deferrable reports whether calls that are put off are sure to find room, and no backlog at this time.
func (m *Machine[K]) Deferrable(now Time) bool {
	return m.keys.Len() <= table.MaxLen-WarmBatch && !m.Behind(now)
}

// WarmKeys hashes keys, at most WarmBatch, into hashes, and fetches what calls for them will need.
// With deadlines, some of the calls set one.
func (m *Machine[K]) WarmKeys(keys []K, hashes []uint32, deadlines bool) {
	var slots [WarmBatch]int32
	var stored [WarmBatch]K
	found := m.keys.WarmCells(keys, hashes, slots[:0])
	for i, slot := range found {
		c := m.keys.At(slot)
		stored[i] = c.Key
		if deadlines {
			m.warmed += int64(m.times.Get(slot) + m.filed(slot).when)
		}
		if c.Val.state() != Ready { // or it will keep its place
			m.warmKey(slot)
		}
	}
	m.keys.WarmBytes(stored[:len(found)]) // an informer's key has bytes of its own, so Find compares them
}

// warmKey fetches what else a key has by its slot, while its record is on its way.
func (m *Machine[K]) warmKey(slot int32) {
	m.warmed += int64(m.times.Get(slot)) + int64(m.claims.Get(slot)) + int64(m.limits.Order.Warm(slot))
}

// warmAlarms is called as an alarm is about to ring. Once as many have as it last fetched the
// records of, it fetches those of the heap's first bucket, which ring next.
func (m *Machine[K]) warmAlarms() {
	m.warmFor--
	if m.warmFor <= 0 {
		m.warmBucket()
	}
}

func (m *Machine[K]) warmBucket() {
	var slots [16 * Batch]int32
	m.warmFor = m.alarms.Near(slots[:])
	var sum int64
	for _, slot := range slots[:m.warmFor] {
		c := m.keys.At(slot) // a cell may span two cache lines
		m.warmedKey, sum = c.Key, sum+int64(c.Val.inline)+int64(m.times.Get(slot))+int64(m.limits.Order.Warm(slot))
	}
	var none K
	m.warmedKey, m.warmed = none, sum
}

// warmNext fetches what the next hand-outs, and their workers' calls, will probably need.
func (m *Machine[K]) warmNext() {
	var slots [WarmBatch]int32
	var keys [WarmBatch]K
	var hashes [WarmBatch]uint32
	next := m.limits.Order.Upcoming(slots[:0])
	for i, slot := range next {
		c := m.keys.At(slot)
		keys[i], hashes[i] = c.Key, c.Hash()
	}
	m.keys.WarmKnown(keys[:len(next)], hashes[:len(next)])
}
