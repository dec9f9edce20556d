package heap_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wakeq/wakeq/heap"
)

type deadline struct {
	slot int32
	when int64
	seq  uint64
}

// sorted is the naive twin of Slots.
type sorted []deadline

func (s *sorted) remove(slot int32) bool {
	n := len(*s)
	*s = slices.DeleteFunc(*s, func(d deadline) bool { return d.slot == slot })
	return len(*s) < n
}

func (s *sorted) set(d deadline) {
	s.remove(d.slot)
	i, _ := slices.BinarySearchFunc(*s, d, func(a, b deadline) int {
		return cmp.Or(cmp.Compare(a.when, b.when), cmp.Compare(a.seq, b.seq), cmp.Compare(a.slot, b.slot))
	})
	*s = slices.Insert(*s, i, d)
}

// twins runs each operation on both, and compares them after it.
type twins struct {
	*testing.T
	real  heap.Slots
	naive sorted
}

func (t *twins) set(d deadline) {
	t.real.Set(d.slot, d.when, d.seq)
	t.naive.set(d)
	t.compare(d.slot)
}

func (t *twins) remove(slot int32) {
	if got, want := t.real.Remove(slot), t.naive.remove(slot); got != want {
		t.Fatalf("Remove(%d) = %v, want %v", slot, got, want)
	}
	t.compare(slot)
}

func (t *twins) pop() {
	if len(t.naive) > 0 {
		t.remove(t.naive[0].slot)
	}
}

func (t *twins) trim() {
	top := 0
	for _, d := range t.naive {
		top = max(top, int(d.slot)+1)
	}
	t.real.Trim(top)
}

func (t *twins) compare(slot int32) {
	first := deadline{when: math.MaxInt64}
	if len(t.naive) > 0 {
		first = t.naive[0]
	}
	if got, ok := t.real.First(); got != first.slot || ok != (len(t.naive) > 0) ||
		t.real.Next() != first.when || t.real.Len() != len(t.naive) {
		t.Fatalf("first of %d is slot %d at %d, want %+v of %d", t.real.Len(), got, t.real.Next(), first, len(t.naive))
	}
	var near [3]int32
	if n := t.real.Near(near[:]); n > len(t.naive) || len(t.naive) > 0 && !slices.Contains(near[:n], first.slot) {
		t.Fatalf("Near = %v, without %d", near[:n], first.slot)
	}
	want := deadline{slot: slot}
	i := slices.IndexFunc(t.naive, func(d deadline) bool { return d.slot == slot })
	if i >= 0 {
		want = t.naive[i]
	}
	if when, seq, ok := t.real.Get(slot); ok != (i >= 0) || (deadline{slot, when, seq}) != want {
		t.Fatalf("Get(%d) = %d, %d, %v, want %+v", slot, when, seq, ok, want)
	}
}

func FuzzHeap(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		seed := make([]byte, 900)
		for i := range seed {
			seed[i] = byte(r.Uint32())
		}
		f.Add(seed)
	}
	extremes := []int64{math.MinInt64, -1, 0, math.MaxInt64}
	f.Fuzz(func(t *testing.T, script []byte) {
		tw := &twins{T: t}
		for seq := uint64(0); len(script) >= 3 && seq < 1000; seq, script = seq+1, script[3:] {
			slot, arg := int32(script[1]%128), int64(script[2])
			switch script[0] % 10 {
			case 0, 1, 2:
				tw.set(deadline{slot, arg - 128, seq})
			case 3:
				tw.set(deadline{slot, extremes[arg%4], heap.MaxSeq * uint64(arg/4%2)})
			case 4:
				tw.set(deadline{slot, int64(seq) * (arg%3 - 1), seq}) // in order, reversed or all equal
			case 5, 6:
				tw.remove(slot)
			case 7:
				tw.pop()
			case 8:
				tw.trim()
			case 9:
				for i := range int32(arg % 16) {
					tw.remove(slot + i)
				}
			}
		}
		for len(tw.naive) > 0 {
			tw.pop()
		}
	})
}

// Buckets of the real size split and merge only with thousands of entries.
func TestSlotsAgreeWithASortedSliceInEveryOrderOfArrival(t *testing.T) {
	const n = 2500
	r := rand.New(rand.NewPCG(2, 2))
	for name, when := range map[string]func(i int64) int64{
		"random":     func(int64) int64 { return r.Int64N(n) },
		"ascending":  func(i int64) int64 { return i },
		"descending": func(i int64) int64 { return -i },
		"equal":      func(int64) int64 { return 7 },
		"two rates":  func(i int64) int64 { return i + i%2*1e9 },
	} {
		t.Run(name, func(t *testing.T) {
			r = rand.New(rand.NewPCG(2, 2))
			tw := &twins{T: t}
			for i := range int64(2 * n) {
				tw.set(deadline{int32(i % n), when(i), uint64(i)})
			}
			for _, slot := range r.Perm(n)[:n*9/10] {
				tw.remove(int32(slot))
			}
			for tw.trim(); len(tw.naive) > 0; {
				tw.pop()
			}
		})
	}
}

func TestHeapAgreesWithASortedSlice(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var h heap.Heap[int32]
	var naive sorted
	for step := range uint64(12000) {
		key, when := r.Int32N(2000), r.Int64N(500)
		i := slices.IndexFunc(naive, func(d deadline) bool { return d.slot == key })
		switch op := r.IntN(4); {
		case op < 2 && step < 6000:
			policy := heap.Policy(op)
			want := i < 0 || policy == heap.Replace || when < naive[i].when
			if want {
				naive.set(deadline{key, when, step})
			}
			if got := h.Set(key, time.Unix(when, 0), policy); got != want {
				t.Fatalf("step %d: Set = %v, want %v", step, got, want)
			}
		case op == 2:
			if got, want := h.Remove(key), naive.remove(key); got != want {
				t.Fatalf("step %d: Remove = %v, want %v", step, got, want)
			}
		case step >= 6000:
			got, ok := h.PopDue(time.Unix(when, 0))
			if want := len(naive) > 0 && naive[0].when <= when; ok != want || ok && got != naive[0].slot {
				t.Fatalf("step %d: PopDue(%d) = %d, %v with %v", step, when, got, ok, naive)
			}
			if ok {
				naive.remove(got)
			}
		}
		key, at, ok := h.Peek()
		if h.Len() != len(naive) || ok != (len(naive) > 0) || ok && (key != naive[0].slot || at.Unix() != naive[0].when) {
			t.Fatalf("step %d: Peek = %d, %v, %v of %d, want the first of %v", step, key, at, ok, h.Len(), naive)
		}
	}
}
