package debug_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// swapped returns a named queue of package workqueue, which is on a page or is only measured, as its series would have it be.
func swapped(tb testing.TB, page bool) controller {
	if page {
		tb.Cleanup(debug.RegisterAll(new(debug.Handler), debug.Options[any]{History: 1000}))
	}
	q := workqueue.NewNative("q", queue.Config[string]{Limiter: retryAfter(time.Hour)})
	tb.Cleanup(q.ShutDown)
	if !page {
		q.Measure(func(queue.Sample[string]) {})
	}
	return controller{q}
}

// nested calls fn below ten more frames, which is about what an informer has.
//
//go:noinline
func nested(depth int, fn func()) {
	if depth == 10 {
		fn()
		return
	}
	nested(depth+1, fn)
}

// BenchmarkCaller times each call, and a worker's whole cycle, with and without the page.
func BenchmarkCaller(b *testing.B) {
	var keys [1000]string
	for i := range keys {
		keys[i] = fmt.Sprint("namespace/name-", i)
	}
	for _, call := range []struct {
		name string
		make func(controller, string)
	}{
		{"Add", controller.Add},
		{"AddAfter", func(c controller, key string) { c.enqueueAfter(key, time.Hour) }},
		{"AddRateLimited", controller.enqueueOwner},
		{"cycle", func(c controller, key string) { c.Add(key); c.Get(); c.Forget(key); c.Done(key) }},
	} {
		for _, page := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/page=%t", call.name, page), func(b *testing.B) {
				c := swapped(b, page)
				b.ReportAllocs()
				nested(0, func() {
					for i := 0; b.Loop(); i++ {
						call.make(c, keys[i%len(keys)])
					}
				})
			})
		}
	}
}

// callerBytes returns what the page adds for each of n keys that have a timer, and what is left of that once they have gone.
func callerBytes(tb testing.TB, n int) (each, left float64) {
	live := func() float64 { return float64(heaptest.Live()) }
	for _, sign := range []float64{-1, 1} {
		c := swapped(tb, sign > 0)
		q, _ := workqueue.Native(c.TypedRateLimitingInterface)
		before := live()
		for i := range n {
			c.enqueueAfter(fmt.Sprint(i), time.Hour)
		}
		each += sign * (live() - before) / float64(n)
		for i := range n {
			q.Remove(fmt.Sprint(i))
		}
		left += sign * (live() - before) / float64(n)
	}
	return each, left
}

func TestCallersTakeBoundedRoomAndGiveItBack(t *testing.T) {
	if invariants.Enabled {
		t.Skip("pages are tiny, and so take more room")
	}
	if each, left := callerBytes(t, 50_000); each > 100 || left > 10 {
		t.Errorf("%.0f bytes a key, and %.0f are left", each, left)
	}
}

func BenchmarkCallersOfAMillionKeys(b *testing.B) {
	each, _ := callerBytes(b, 1_000_000)
	b.ReportMetric(each, "B/key")
}
