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

func (m *Machine[K]) large() bool { return m.keys.Len() >= largeLen }

// Deferrable reports whether calls that add events and deadlines may be put off, and applied
// WarmBatch at a time: the machine is large enough for that to pay, no callback or Await would hear of
// them, and they are sure to find room, and no backlog to work off at this time.
func (m *Machine[K]) Deferrable(now Time) bool {
	return m.large() && !m.logging && m.cfg.Group == nil && m.cfg.Interrupts == 0 && m.awaited.Len() == 0 &&
		m.keys.Len() <= table.MaxLen-WarmBatch && !m.Behind(now)
}

// WarmKeys fetches what calls for these keys, at most WarmBatch, will need.
func (m *Machine[K]) WarmKeys(keys []K) {
	var hashes [WarmBatch]uint32
	var slots [WarmBatch]int32
	for _, slot := range m.keys.WarmCells(keys, hashes[:], slots[:0]) {
		m.warmed += int64(m.times.Get(slot) + m.filed(slot).when)
	}
}

// warmKey fetches what else a key has by its slot, while its record is on its way.
func (m *Machine[K]) warmKey(slot int32) {
	m.warmed += int64(m.times.Get(slot) + m.dueSince.Get(slot))
}

// warmAlarms is called as an alarm is about to ring. Once as many have as it last fetched the
// records of, it fetches those of the heap's first bucket, which ring next.
func (m *Machine[K]) warmAlarms() {
	if m.warmFor--; m.warmFor <= 0 {
		m.warmBucket()
	}
}

func (m *Machine[K]) warmBucket() {
	var slots [16 * Batch]int32
	m.warmFor = m.alarms.Near(slots[:])
	var sum int64
	for _, slot := range slots[:m.warmFor] {
		c := m.keys.At(slot) // a cell may span two cache lines
		m.warmedKey, sum = c.Key, sum+int64(c.Val.inline)+int64(m.times.Get(slot))
	}
	var none K
	m.warmedKey, m.warmed = none, sum
}

// warmNext fetches what the next hand-outs, and their workers' calls, will probably need.
func (m *Machine[K]) warmNext() {
	var buf [2 * WarmBatch]int32
	slots := buf[:0]
	if m.top == noLane {
		slots = append(slots, m.ready.next)
	} else {
		turn := m.top
		for l := turn; len(slots) == 0 || l != turn && len(slots) < WarmBatch; l = m.lane(l).ring.next {
			slots = append(slots, m.lane(l).keys.next)
		}
	}
	// Each key is followed, a round later, by the next of its list.
	var keys [WarmBatch]K
	var hashes [WarmBatch]uint32
	n := 0
	for ; n < WarmBatch && n < len(slots); n++ {
		c := m.keys.At(slots[n])
		if keys[n], hashes[n] = c.Key, c.Hash(); c.Val.next >= 0 {
			slots = append(slots, c.Val.next)
		}
	}
	for _, slot := range slots[n:] {
		m.warmed += int64(m.keys.At(slot).Val.prev)
	}
	m.keys.WarmKnown(keys[:n], hashes[:n])
}
