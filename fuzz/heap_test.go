//go:build !invariants

package fuzz

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/wakeq/wakeq/heap"
)

// These are leaks that change no answer, so only a count of bytes shows them.

func TestAnEmptiedHeapKeepsNothingForItsSlots(t *testing.T) {
	const n = 100_000
	var h heap.Heap[int]
	before := liveBytes()
	for i := range n {
		h.Set(i, time.Unix(int64(i), 0), heap.Earliest)
	}
	for i := range n {
		h.Remove(i)
	}
	if left := liveBytes() - before; left > 2*n { // a slot takes four
		t.Errorf("%d bytes are left", left)
	}
	for i := range n / 10 { // and it grows again
		h.Set(i, time.Unix(int64(-i), 0), heap.Earliest)
	}
	if key, _, _ := h.Peek(); key != n/10-1 {
		t.Errorf("the first key is %d", key)
	}
}

func TestAHeapLetsGoOfARemovedKey(t *testing.T) {
	var h heap.Heap[*[64]byte]
	key := new([64]byte)
	h.Set(key, epoch, heap.Earliest)
	h.Remove(key)
	seen := weak.Make(key)
	if runtime.GC(); seen.Value() != nil {
		t.Error("the key is still alive")
	}
	runtime.KeepAlive(&h)
}

// A heap that did not reuse its buckets' ids would grow, and in the end run out of them.
func TestAnEndlessFlowOfDeadlinesDoesNotGrowTheHeap(t *testing.T) {
	var h heap.Slots
	var now int64
	flow := func(n int) {
		for range n {
			now++
			h.Set(int32(now%2000), now, 0)
		}
	}
	flow(100_000)
	before := liveBytes()
	flow(2_000_000)
	if grown := liveBytes() - before; grown > 16<<10 {
		t.Errorf("it has grown by %d bytes", grown)
	}
	runtime.KeepAlive(&h)
}
