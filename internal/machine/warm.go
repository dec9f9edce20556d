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

// Batchable reports whether WarmKeys pays, and whether WarmBatch calls that each add a
// key would be sure to find room and to have no backlog to work off at this time.
func (m *Machine[K]) Batchable(now Time) bool {
	return m.large() && m.keys.Len() <= table.MaxLen-WarmBatch && !m.Behind(now)
}

// WarmKeys fetches what calls for these keys, at most WarmBatch, will need.
func (m *Machine[K]) WarmKeys(keys []K) {
	var hashes [WarmBatch]uint32
	var slots [WarmBatch]int32
	for i, key := range keys {
		hashes[i] = m.keys.Hash(key)
	}
	found := m.keys.WarmCells(hashes[:len(keys)], slots[:0])
	for _, slot := range found {
		when, _, _ := m.alarms.Get(slot)
		m.warmed += when
	}
}

// warmList fetches what the workers' calls will need for the Ready keys from link on.
func (m *Machine[K]) warmList(link int32) {
	var hashes [WarmBatch]uint32
	n := 0
	for ; n < WarmBatch && link >= 0; n++ {
		c := m.keys.At(link)
		hashes[n], link = m.keys.Hash(c.Key), c.Val.next
	}
	m.keys.WarmIndex(hashes[:n])
}
