// Package shrink has a map that gives its memory back, which Go's does not. It imports nothing of wakeq.
package shrink

import (
	"iter"
	"maps"
)

// A Map is empty and ready to use as its zero value. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	m    map[K]V
	peak int // of m's length
}

// small is a length for which copying would gain nothing.
const small = 64

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.m) }

// Get returns the key's value, and whether it has one.
func (m *Map[K, V]) Get(key K) (v V, ok bool) {
	v, ok = m.m[key]
	return v, ok
}

// Set gives the key a value.
func (m *Map[K, V]) Set(key K, v V) {
	if m.m == nil {
		m.m = map[K]V{}
	}
	m.m[key] = v
	m.peak = max(m.peak, len(m.m))
}

// Delete takes the key away. When an eighth of the keys are left it copies them, so each deletion costs O(1) on average.
func (m *Map[K, V]) Delete(key K) {
	delete(m.m, key)
	if m.peak > small && len(m.m) <= m.peak/8 {
		m.m, m.peak = maps.Collect(m.All()), len(m.m)
	}
}

// All yields the keys and their values, in no order. The loop may not change the Map.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.m) }
