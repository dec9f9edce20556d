package slots_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

var a, b = slots.Slot{Name: "a"}, slots.Slot{Name: "b"}

func acquire[K comparable](t testing.TB, h *slots.Holders[K], key K, want bool, asked ...slots.Slot) {
	t.Helper()
	if got, err := h.Acquire(key, asked...); got != want || err != nil {
		t.Fatalf("Acquire(%v, %v) is %v and %v, want %v", key, asked, got, err, want)
	}
}

func TestAHolderThatAsksForMoreGetsAnErrorAndKeepsWhatItHas(t *testing.T) {
	h := slots.NewHolders(new(slots.Set), func(string) {})
	acquire(t, h, "web", true, a)
	_, err := h.Acquire("web", b, a)
	if !errors.Is(err, slots.ErrHolding) || !strings.Contains(err.Error(), `["a" "b"] with ["a"] held`) {
		t.Errorf("the error is %v", err)
	}
	acquire(t, h, "db", true, b)
	acquire(t, h, "cache", false, a)
}

func TestBadInputChangesNothing(t *testing.T) {
	h := slots.NewHolders(new(slots.Set), func(any) {})
	acquire[any](t, h, "web", true, a)
	for want, call := range map[string]func() error{
		`"b" is -1`:  func() error { _, err := h.Acquire("db", slots.Slot{Name: "b", Limit: -1}); return err },
		`"b" is -2`:  func() error { return h.Restore("web", slots.Slot{Name: "b", Limit: -2}) },
		"not equal":  func() error { _, err := h.Acquire(math.NaN(), b); return err },
		"unhashable": func() error { h.Release([]int{}); return nil },
		"is nil":     func() error { slots.NewHolders[int](new(slots.Set), nil); return nil },
	} {
		if got := outcome(call); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	acquire[any](t, h, "db", true, b)
	acquire[any](t, h, "cache", false, a)
}

// outcome returns the text of call's error or panic.
func outcome(call func() error) (text string) {
	defer func() {
		if r := recover(); r != nil {
			text = fmt.Sprint(r)
		}
	}()
	return fmt.Sprint(call())
}

func TestAWakeMayCallTheSetAndItsPanicLosesNoOther(t *testing.T) {
	var h *slots.Holders[string]
	h = slots.NewHolders(new(slots.Set), func(key string) {
		if key == "first" {
			panic("no queue")
		}
		acquire(t, h, key, true, b)
	})
	acquire(t, h, "wide", true, a, b)
	acquire(t, h, "first", false, a)
	acquire(t, h, "second", false, b)
	if got := outcome(func() error { h.Release("wide"); return nil }); got != "no queue" {
		t.Errorf("Release ended in %q", got)
	}
	if !h.Explain("first").SetAside || !h.Explain("second").Held {
		t.Errorf("first is %v, and second %v", h.Explain("first"), h.Explain("second"))
	}
}

func TestAKeyWithNoSlotsCostsNoAllocation(t *testing.T) {
	h := slots.NewHolders(new(slots.Set), func(string) {})
	acquire(t, h, "web", true, a)
	if n := testing.AllocsPerRun(100, func() { h.Explain("db"); h.Release("db") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// crowd makes n keys wait behind one, for a common slot and one of their own. Half of them
// then leave from the back, and the others are served. It returns the keys that were woken.
func crowd(t testing.TB, set *slots.Set, n int) (h *slots.Holders[int], wakes int) {
	next := 0
	h = slots.NewHolders(set, func(key int) { next, wakes = key, wakes+1 })
	own := func(key int) slots.Slot { return slots.Slot{Name: strconv.Itoa(key)} }
	for key := range n + 1 {
		acquire(t, h, key, key == 0, a, own(key))
	}
	for key := n; key > n/2; key-- {
		h.Release(key)
	}
	for key := range n/2 + 1 {
		if key != next {
			t.Fatalf("%d was woken at the turn of %d", next, key)
		}
		acquire(t, h, key, true, a, own(key))
		h.Release(key)
	}
	return h, wakes
}

func TestACrowdIsWokenOneAtATimeAndLeavesNoMemory(t *testing.T) {
	var set slots.Set
	before := heaptest.Live()
	h, wakes := crowd(t, &set, 100_000)
	if left := heaptest.Live() - before; wakes != 50_000 || left > 256<<10 {
		t.Errorf("%d wakes, and %d bytes are left", wakes, left)
	}
	runtime.KeepAlive(h)
}

// BenchmarkCrowd shows that a waiter costs the same in a line of any length.
func BenchmarkCrowd(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				crowd(b, new(slots.Set), n)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/waiter")
		})
	}
}

// Nothing polls here, so a wake-up that is lost makes the test hang.
func TestTwoQueuesOfRealWorkersKeepEveryLimit(t *testing.T) {
	const keys, operations = 40, 25
	all := []slots.Slot{{Name: "a", Limit: 1}, {Name: "b", Limit: 2}, {Name: "c", Limit: 3}, {Name: "d", Limit: 1}}
	var set slots.Set
	var inFlight [4]atomic.Int32
	var waits atomic.Int32
	var workers, unfinished sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	var holders []*slots.Holders[int]

	for seed := range uint64(2) {
		q := queue.New(queue.Config[int]{})
		h := slots.NewHolders(&set, q.Add)
		holders = append(holders, h)
		type object struct {
			random  *rand.Rand
			wants   []int
			started bool
			done    int
		}
		objects := make([]object, keys)
		for key := range objects {
			objects[key].random = rand.New(rand.NewPCG(seed, uint64(key)))
			unfinished.Add(1)
			q.Add(key)
		}
		reconcile := func(_ context.Context, w queue.Work[int]) error {
			o := &objects[w.Key]
			switch {
			case o.done == operations:
				return nil
			case o.started:
				for _, i := range o.wants {
					inFlight[i].Add(-1)
				}
				h.Release(w.Key)
				o.started, o.wants = false, nil
				if o.done++; o.done == operations {
					unfinished.Done()
				}
				q.Add(w.Key)
				return nil
			case o.random.IntN(20) == 0:
				return errors.New("a failure before it asks")
			case o.random.IntN(19) == 0:
				h.Release(w.Key)
				fallthrough
			case o.wants == nil:
				o.wants = o.random.Perm(len(all))[:1+o.random.IntN(3)]
			}
			var asked []slots.Slot
			for _, i := range o.wants {
				asked = append(asked, all[i])
			}
			if ok, err := h.Acquire(w.Key, asked...); !ok {
				waits.Add(1)
				return err
			}
			for _, i := range o.wants {
				if n := inFlight[i].Add(1); int(n) > all[i].Limit {
					t.Errorf("%d keys have %v", n, all[i])
				}
			}
			o.started = true
			q.Add(w.Key)
			return nil
		}
		workers.Go(func() { q.Run(ctx, 4, reconcile) })
		workers.Go(func() { // the page
			for ctx.Err() == nil {
				for _, status := range h.All() {
					if !slices.Contains(all, status.Slots[0]) {
						t.Errorf("All yields %v", status)
					}
				}
				runtime.Gosched()
			}
		})
	}
	unfinished.Wait()
	stop()
	workers.Wait()
	if waits.Load() < keys {
		t.Errorf("only %d keys had to wait", waits.Load())
	}
	for _, h := range holders {
		for key, status := range h.All() {
			t.Errorf("%d is left with %v", key, status)
		}
	}
}
