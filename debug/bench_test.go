//go:build unix

package debug_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

// BenchmarkMillionKeys times each view of a queue in which every key has a timer, one in
// a thousand is failing, and each of 100,000 groups is paused with one key Ready. It also
// reports how long a worker's cycle takes meanwhile.
func BenchmarkMillionKeys(b *testing.B) {
	b.Run("string", func(b *testing.B) { millionKeys(b, name.String, namespace) })
	b.Run("struct", func(b *testing.B) {
		millionKeys(b, func(n name) name { return n }, func(n name) string { return n.namespace })
	})
}

func millionKeys[K comparable](b *testing.B, key func(name) K, group func(K) string) {
	const groups = 100_000
	q, h := queue.New(queue.Config[K]{Group: group}), new(debug.Handler)
	defer debug.Register(h, "q", q, debug.Options[K]{History: 10_000})()
	resync := q.Trigger("resync")
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(1_000_000) {
		k := key(name{fmt.Sprint("namespace-", i%groups), fmt.Sprint("name-", i)})
		if i < groups {
			q.PauseGroup(group(k), time.Hour)
			q.Add(k)
		}
		if resync.Every(k, time.Hour+time.Duration(i)*time.Millisecond); i%1000 == 0 {
			failing := key(name{"failing", fmt.Sprint("name-", i)})
			q.Add(failing)
			q.Get()
			q.Finish(failing, queue.RetryAfter(time.Hour, errFailed))
		}
	}
	runtime.GC()

	for _, view := range [][2]string{
		{"index", "?format=json"},
		{"overview", "?queue=q"},
		{"page", "?queue=q&after=namespace-5"},
		{"search", "?queue=q&search=Name-1234"},
		{"failing", "?queue=q&show=failing"},
		{"groups", "?queue=q&show=groups"},
		{"key", "?queue=q&key=not/there"}, // the worst case
	} {
		b.Run(view[0], func(b *testing.B) {
			stop := timeCycles(q, key(name{"busy", "key"}))
			start := processorTime()
			for b.Loop() {
				if w := get(h, view[1]); w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
			b.ReportMetric(float64((processorTime()-start).Milliseconds())/float64(b.N), "cpu-ms/op")
			cycles := stop()
			b.ReportMetric(float64(cycles[len(cycles)*99/100].Microseconds()), "p99-µs/cycle")
			b.ReportMetric(float64(cycles[len(cycles)-1].Microseconds()), "max-µs/cycle")
		})
	}
}

// processorTime returns how much the process has used, the garbage collector included.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkRun times an event, a Get and a Done, on a queue that is only measured and on the page.
// The event is a Trigger's, as under the kit, and so has no caller.
func BenchmarkRun(b *testing.B) {
	for _, n := range []int{1000, 100_000} {
		keys := benchKeys(n)
		for _, history := range []int{-1, 0, 10_000} {
			b.Run(fmt.Sprintf("keys=%d/history=%s", n, strings.Replace(fmt.Sprint(history), "-1", "no-page", 1)), func(b *testing.B) {
				q := queue.New(queue.Config[string]{})
				defer q.ShutDown()
				if history < 0 {
					q.Measure(func(queue.Sample[string]) {})
				} else {
					debug.Register(new(debug.Handler), "q", q, debug.Options[string]{History: history})
				}
				start, event := processorTime(), q.Trigger("add")
				for i := 0; b.Loop(); i++ {
					event.Add(keys[i%n])
					key, _ := q.Get()
					q.Done(key)
				}
				b.ReportMetric(float64(processorTime()-start)/float64(b.N), "cpu-ns/op")
			})
		}
	}
}

func benchKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("namespace/name-", i)
	}
	return keys
}

// timeCycles makes an Add, a Get and a Done each millisecond. Stop returns their times, sorted.
func timeCycles[K comparable](q *queue.Queue[K], key K) (stop func() []time.Duration) {
	done, result := make(chan struct{}), make(chan []time.Duration)
	go func() {
		var cycles []time.Duration
		for {
			start := time.Now()
			q.Add(key)
			q.Get()
			q.Done(key)
			cycles = append(cycles, time.Since(start))
			select {
			case <-time.After(time.Millisecond):
			case <-done:
				result <- cycles
				return
			}
		}
	}()
	return func() []time.Duration {
		close(done)
		return slices.Sorted(slices.Values(<-result))
	}
}
