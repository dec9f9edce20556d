package table

import (
	"math/rand/v2"
	"testing"

	"github.com/wakeq/wakeq/internal/paged"
)

// twins runs each operation on a Table and on a Go map of the keys' slots.
type twins struct {
	*testing.T
	table Table[int, int]
	slots map[int]int32
	hash  func(key int) uint32
}

// Fixed hashes make a failure replay, and include the worst that a real one could do.
var hashes = []func(int) uint32{
	func(k int) uint32 {
		h := uint64(k+1) * 0x9e3779b97f4a7c15
		return uint32((h ^ h>>29) * 0xbf58476d1ce4e5b9 >> 32)
	},
	func(int) uint32 { return 0 },
	func(int) uint32 { return 1<<32 - 1 },
	func(k int) uint32 { return uint32(k) },
	func(k int) uint32 { return uint32(k) << 24 },
	func(k int) uint32 { return 1 << (k % 32) },
}

func newTwins(t *testing.T, hash func(int) uint32) *twins {
	return &twins{t, New[int, int](), map[int]int32{}, hash}
}

func (t *twins) has(key int) bool {
	slot, c := t.table.Find(key, t.hash(key))
	want, present := t.slots[key]
	if (c != nil) != present || present && (slot != want || c.Key != key || c.Val != -key || !t.table.Used(slot)) {
		t.Fatalf("Find(%d) = slot %d, %+v, want slot %d, %v", key, slot, c, want, present)
	}
	if t.table.Len() != len(t.slots) {
		t.Fatalf("Len = %d, want %d", t.table.Len(), len(t.slots))
	}
	return present
}

func (t *twins) insert(key int) {
	if t.has(key) {
		return
	}
	slot, c := t.table.Insert(key, t.hash(key))
	if c.Val != 0 {
		t.Fatalf("a new cell holds %d", c.Val)
	}
	c.Val, t.slots[key] = -key, slot
}

func (t *twins) delete(key int, compact bool) {
	if !t.has(key) {
		return
	}
	t.table.Delete(t.slots[key])
	delete(t.slots, key)
	if compact {
		t.table.Compact(func(from, to int32) {
			key := t.table.At(to).Key
			if t.slots[key] != from || to >= from {
				t.Fatalf("key %d of slot %d moved from %d to %d", key, t.slots[key], from, to)
			}
			t.slots[key] = to
		})
	}
}

func FuzzTable(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 4 * len(hashes) {
		seed := make([]byte, 300)
		for i := range seed {
			seed[i] = byte(r.Uint32())
		}
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, hash uint8, script []byte) {
		tw := newTwins(t, hashes[int(hash)%len(hashes)])
		for script = script[:min(len(script), 600)]; len(script) >= 2; script = script[2:] {
			op, first, count := script[0]%4, int(script[1]), 1<<(script[0]/4%9)
			for i := range count {
				if key := (first + i) % 256; op < 2 {
					tw.insert(key)
				} else {
					tw.delete(key, op == 2)
				}
			}
			tw.table.Check()
		}
		for key := range 256 {
			tw.has(key)
		}
	})
}

func TestTableGrowsAndShrinksWhateverTheHashes(t *testing.T) {
	for i, hash := range hashes {
		n := 4000 // collisions make each call linear
		if i == 0 {
			n = 100_000
		}
		tw := newTwins(t, hash)
		for key := range n {
			tw.insert(key)
		}
		tw.table.Check()
		if x := tw.table.index; len(x.dir) > 8*x.segments {
			t.Errorf("hash %d: a directory of %d for %d segments", i, len(x.dir), x.segments)
		}
		for _, key := range rand.New(rand.NewPCG(2, 2)).Perm(n)[10:] {
			tw.delete(key, true)
		}
		tw.table.Check()
		if top := tw.table.Top(); top > max(paged.PageSize, 88) {
			t.Errorf("hash %d: 10 keys spread over %d slots", i, top)
		}
		if words := cap(tw.table.holes.levels[0]); words > 8*(paged.PageSize/64+2) {
			t.Errorf("hash %d: 10 keys have %d words for their holes", i, words)
		}
		if i == 0 && tw.table.index.segments > 20 {
			t.Errorf("10 keys have %d segments", tw.table.index.segments)
		}
	}
}

func TestAFullTableRefusesAKey(t *testing.T) {
	table := New[int, int]()
	table.len, table.top = MaxLen, MaxLen
	defer func() {
		if recover() == nil || table.len != MaxLen || table.top != MaxLen {
			t.Errorf("no panic, or the table grew to %d", table.len)
		}
	}()
	table.Insert(1, 1)
}
