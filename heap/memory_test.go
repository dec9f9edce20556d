//go:build !invariants

package heap_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/wakeq/wakeq/heap"
	"github.com/wakeq/wakeq/internal/heaptest"
)

func liveBytes() int { return int(heaptest.Live()) }

func TestMemoryGoesWithTheKeys(t *testing.T) {
	const n = 30_000
	order := rand.New(rand.NewPCG(4, 4)).Perm(n)
	var h heap.Heap[int]
	before := liveBytes()
	for i := range n {
		h.Set(i, time.Unix(int64(i), 0), heap.Earliest)
	}
	full := liveBytes() - before
	for _, i := range order[n/100:] {
		h.Remove(i)
	}
	if left := liveBytes() - before; left > full/10 {
		t.Errorf("%d keys hold %d bytes, and %d held %d", h.Len(), left, n, full)
	}
	runtime.KeepAlive(&h)
	runtime.KeepAlive(order)
}

func TestBucketsFillUpWhenDeadlinesComeInOrder(t *testing.T) {
	const n = 30_000
	size := func(when func(i int) int64) int {
		var h heap.Slots
		before := liveBytes()
		for i := range n {
			h.Set(int32(i), when(i), 0)
		}
		defer runtime.KeepAlive(&h)
		return liveBytes() - before
	}
	for _, step := range []int64{1, -1} {
		// An entry takes 16 bytes and its place 4, so half-full buckets would make it 36.
		if got := size(func(i int) int64 { return step * int64(i) }) / n; got > 24 {
			t.Errorf("deadlines in steps of %d take %d bytes each", step, got)
		}
	}
}

func TestASteadyFlowAllocatesNothing(t *testing.T) {
	var h heap.Slots
	var now int64
	flow := func() {
		for slot := range int32(600) {
			now++
			h.Set(slot, now, 0)
		}
	}
	for range 100 {
		flow()
	}
	if n := testing.AllocsPerRun(100, flow); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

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
	h.Set(key, time.Now(), heap.Earliest)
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
