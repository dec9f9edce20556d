package debug_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

// BenchmarkMillionKeys times each view of a queue in which every key has a timer and
// one in a thousand is failing, and how long a worker's cycle takes meanwhile.
func BenchmarkMillionKeys(b *testing.B) {
	b.Run("string", func(b *testing.B) { millionKeys(b, name.String) })
	b.Run("struct", func(b *testing.B) { millionKeys(b, func(n name) name { return n }) })
}

func millionKeys[K comparable](b *testing.B, key func(name) K) {
	q, h := queue.New(queue.Config[K]{}), new(debug.Handler)
	defer debug.Register(h, "q", q, debug.Options[K]{History: 10_000})()
	resync := q.Trigger("resync")
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(1_000_000) {
		k := key(name{fmt.Sprint("namespace-", i%1000), fmt.Sprint("name-", i)})
		if resync.Every(k, time.Hour+time.Duration(i)*time.Millisecond); i%1000 == 0 {
			q.AddRateLimited(k)
			q.Trigger("retry").Cancel(k)
		}
	}
	runtime.GC()

	for _, view := range [][2]string{
		{"index", "?format=json"},
		{"overview", "?queue=q"},
		{"page", "?queue=q&after=namespace-5"},
		{"search", "?queue=q&search=name-1234"},
		{"key", "?queue=q&key=not/there"}, // the worst case
	} {
		b.Run(view[0], func(b *testing.B) {
			stop := timeCycles(q, key(name{"busy", "key"}))
			for b.Loop() {
				if w := get(h, view[1]); w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
			cycles := stop()
			b.ReportMetric(float64(cycles[len(cycles)*99/100].Microseconds()), "p99-µs/cycle")
			b.ReportMetric(float64(cycles[len(cycles)-1].Microseconds()), "max-µs/cycle")
		})
	}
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
