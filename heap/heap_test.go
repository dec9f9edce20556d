package heap_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/heap"
)

func ExampleHeap() {
	now := time.Now()
	var h heap.Heap[string]
	h.Set("lease", now.Add(time.Minute), heap.Earliest)
	h.Set("token", now.Add(time.Second), heap.Earliest)
	h.Set("token", now.Add(time.Hour), heap.Replace)

	fmt.Println(h.PopDue(now.Add(5 * time.Minute)))
	fmt.Println(h.Len(), "left")
	// Output:
	// lease true
	// 1 left
}

func TestBadArgumentsPanicAndChangeNothing(t *testing.T) {
	var slots heap.Slots
	var keyed heap.Heap[any]
	for want, call := range map[string]func(){
		"slot -1":            func() { slots.Set(-1, 0, 0) },
		"slot 268435455":     func() { slots.Set(heap.MaxSlots, 0, 0) },
		"number 68719476736": func() { slots.Set(0, 0, heap.MaxSeq+1) },
		"unknown Policy 2":   func() { keyed.Set(1, time.Now(), 2) },
		"unhashable":         func() { keyed.Set([]int{1}, time.Now(), heap.Replace) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) || slots.Len()+keyed.Len() != 0 {
					t.Errorf("panic %q, with %d deadlines", got, slots.Len()+keyed.Len())
				}
			}()
			call()
		})
	}
	if _, _, ok := slots.Get(-1); ok || slots.Remove(-1) {
		t.Error("slot -1 has a deadline")
	}
}

func TestNaNIsIgnored(t *testing.T) {
	var h heap.Heap[float64]
	if h.Set(math.NaN(), time.Now(), heap.Replace) || h.Len() != 0 {
		t.Error("NaN has a deadline")
	}
}
