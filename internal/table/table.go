// Package table is a hash table whose entries have small, dense slot numbers,
// so that they can link to each other by int32. Unlike a Go map it gives memory
// back as keys leave, and it grows and shrinks a small part at a time.
//
// It does not lock, and imports only paged and invariants.
package table

import (
	"fmt"
	"hash/maphash"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/paged"
)

// MaxLen is the most keys that a Table holds.
const MaxLen = 1<<(28-10*invariants.Tiny) - 1

// A Cell is a key and its value.
type Cell[K comparable, V any] struct {
	Key  K
	hash uint32
	Val  V
}

// A Table maps keys to cells. A cell stays in its slot until it is deleted or
// [Table.Compact] moves it. A pointer to it is also void after an Insert.
type Table[K comparable, V any] struct {
	cells paged.Array[Cell[K, V]]
	index index
	seed  maphash.Seed
	len   int32
	top   int32  // the slots from here up are unused
	holes bitset // the unused slots below top, but for spare
	spare int32  // the slot deleted last if it is still unused, or -1: the next Insert mostly takes it

	warmed uint32 // keeps the compiler from dropping the loads in warm.go
}

// New returns an empty table.
func New[K comparable, V any]() Table[K, V] {
	return Table[K, V]{seed: maphash.MakeSeed(), index: newIndex(), spare: -1}
}

// Len returns the number of keys.
func (t *Table[K, V]) Len() int { return int(t.len) }

// Top returns a bound above every slot in use.
func (t *Table[K, V]) Top() int32 { return t.top }

// Used reports whether a key lives in the slot, which is below Top.
func (t *Table[K, V]) Used(slot int32) bool { return slot != t.spare && !t.holes.has(slot) }

// At returns the cell in a used slot.
func (t *Table[K, V]) At(slot int32) *Cell[K, V] { return t.cells.At(slot) }

// Hash returns what Find and Insert need to know of key. It reads nothing that
// changes, so it needs no lock. It panics if key is unhashable.
func (t *Table[K, V]) Hash(key K) uint32 {
	return uint32(maphash.Comparable(t.seed, key))
}

// Find returns key's slot and cell. The cell is nil if key is absent.
func (t *Table[K, V]) Find(key K, hash uint32) (int32, *Cell[K, V]) {
	words := t.index.segment(hash).words
	mask := uint32(len(words) - 1)
	for i := hash & mask; words[i] != 0; i = (i + 1) & mask {
		if w := words[i]; w.hash() == hash {
			if c := t.cells.At(w.slot()); c.Key == key {
				return w.slot(), c
			}
		}
	}
	return 0, nil
}

// Insert adds key, which is absent and equal to itself, with a zero value. If the
// table is full it panics and changes nothing.
func (t *Table[K, V]) Insert(key K, hash uint32) (int32, *Cell[K, V]) {
	slot := t.top
	switch {
	case t.spare >= 0:
		slot, t.spare = t.spare, -1
	case t.len < t.top:
		slot = t.holes.takeLowest()
	case t.len == MaxLen:
		panic(fmt.Sprintf("wakeq: no room for another key: the limit is %d", MaxLen))
	default:
		t.cells.Reserve(slot)
		t.top++
	}
	t.len++
	c := t.cells.At(slot)
	c.Key, c.hash = key, hash
	t.index.insert(newWord(hash, slot))
	return slot, c
}

// Lookup is Find for a caller that has no hash.
func (t *Table[K, V]) Lookup(key K) (int32, *Cell[K, V]) { return t.Find(key, t.Hash(key)) }

// Put returns key's slot and cell, and inserts it first if it is absent.
func (t *Table[K, V]) Put(key K) (int32, *Cell[K, V]) {
	hash := t.Hash(key)
	if slot, c := t.Find(key, hash); c != nil {
		return slot, c
	}
	return t.Insert(key, hash)
}

// Discard deletes key if it is there, and compacts. It is for a table whose slot
// numbers nobody keeps.
func (t *Table[K, V]) Discard(key K) {
	if slot, c := t.Lookup(key); c != nil {
		t.Delete(slot)
		t.Compact(nil)
	}
}

// Delete removes the key in a used slot.
func (t *Table[K, V]) Delete(slot int32) {
	c := t.cells.At(slot)
	t.index.delete(newWord(c.hash, slot))
	*c = Cell[K, V]{}
	t.len--
	if slot == t.top-1 {
		t.top--
		t.cells.Trim(t.top)
	} else {
		t.fileSpare()
		t.spare = slot
	}
}

func (t *Table[K, V]) fileSpare() {
	if t.spare >= 0 {
		t.holes.add(t.spare)
		t.spare = -1
	}
}

// Sparse reports whether so few slots are used that Compact has work to do.
func (t *Table[K, V]) Sparse() bool {
	return t.top > paged.PageSize && t.len < t.top/8
}

// Compact gives up a few of the highest slots while the table is sparse, moving
// their cells down and telling moved of each. Calling it after each Delete keeps
// the table from staying sparse.
func (t *Table[K, V]) Compact(moved func(from, to int32)) { t.CompactIf(nil, moved) }

// CompactIf is Compact that stops at a cell which movable, unless it is nil, refuses.
func (t *Table[K, V]) CompactIf(movable func(slot int32) bool, moved func(from, to int32)) {
	for n := 0; n < 16 && t.Sparse(); n++ {
		t.fileSpare()
		from := t.top - 1
		if t.holes.has(from) {
			t.holes.remove(from)
			t.top--
			continue
		}
		if movable != nil && !movable(from) {
			break
		}
		t.top--
		to := t.holes.takeLowest()
		c := t.cells.At(from)
		t.index.replace(newWord(c.hash, from), newWord(c.hash, to))
		*t.cells.At(to), *c = *c, Cell[K, V]{}
		if moved != nil {
			moved(from, to)
		}
	}
	t.cells.Trim(t.top)
	t.holes.trim(max(t.top, paged.PageSize))
}

// All yields each key's cell, in the order of their slots. The table must not change meanwhile.
func (t *Table[K, V]) All(yield func(*Cell[K, V]) bool) {
	for slot := range t.top {
		if t.Used(slot) && !yield(t.At(slot)) {
			return
		}
	}
}
