package bench

import (
	"runtime"
	"testing"
	"time"

	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

func liveBytes() float64 { return float64(heaptest.Live()) }

// BenchmarkMemory reports the live heap, the keys' own bytes aside, with every key in
// the queue and after 99% have been served. The collector's time is that of one
// collection of the full queue, less that of one without it.
func BenchmarkMemory(b *testing.B) {
	measure := func(t *trial[string], fill, expire func(workQueue[string])) {
		collect := func() (bytes float64, cpu time.Duration) {
			bytes = liveBytes()
			before := gcTime()
			runtime.GC()
			return bytes, gcTime() - before
		}
		n := float64(len(t.keys))
		empty, idle := collect()
		q := t.new(options{})
		defer q.ShutDown()
		fill(q)
		full, busy := collect()
		expire(q)
		for range len(t.keys) * 99 / 100 {
			k, _ := q.Get()
			q.Done(k)
		}
		t.ReportMetric((full-empty)/n, "B/key")
		t.ReportMetric((liveBytes()-empty)/n, "left-B/key")
		t.ReportMetric(float64(max(busy-idle, 0))/1e6, "collect-ms")
	}
	run(b, "MemoryReady", stringKey, contenders[string](), func(t *trial[string]) {
		measure(t, func(q workQueue[string]) { t.fill(q, t.keys) }, func(workQueue[string]) {})
	})
	// These keys leave in random order, and the last 1% stay scheduled.
	run(b, "MemoryScheduled", stringKey, contenders[string](), func(t *trial[string]) {
		measure(t, func(q workQueue[string]) { t.schedule(q, t.keys, time.Hour) }, func(q workQueue[string]) {
			for _, k := range shuffled(t.keys, t.rand)[:len(t.keys)*99/100] {
				q.AddAfter(k, time.Nanosecond)
			}
		})
	})
}

// BenchmarkBytes is the live heap of a named queue, the keys' own bytes aside. A key gets its
// timers as in a controller: during a run, and at random times.
func BenchmarkBytes(b *testing.B) {
	type native = *queue.Queue[string]
	deadline := func(t *trial[string], q native, k string) { t.scheduleOnly(q, []string{k}, time.Hour) }
	for _, w := range []struct {
		name     string
		throttle queue.Throttle
		slow     queue.Slow
		run      func(t *trial[string], q native, k string) // nil leaves the keys Ready
	}{
		{name: "Ready"},
		{name: "Served", run: func(*trial[string], native, string) {}},
		{name: "OneTimer", run: deadline},
		{name: "Slow", slow: keepWorkers, run: deadline},
		{name: "TwoTimers", run: func(t *trial[string], q native, k string) { deadline(t, q, k); q.AddRateLimited(k) }},
		{name: "ThreeTimers", run: func(t *trial[string], q native, k string) {
			deadline(t, q, k)
			q.AddRateLimited(k)
			q.Trigger("resync").Every(k, 3*time.Hour)
		}},
		{name: "Throttle", throttle: queue.Throttle{Every: 3 * time.Hour}, run: deadline},
	} {
		run(b, "Bytes"+w.name, stringKey, []contender[string]{{name: "wakeq"}}, func(t *trial[string]) {
			empty := liveBytes()
			// This limiter keeps no count, so that the bytes are the queue's.
			limiter := constantDelay(2 * time.Hour)
			q := workqueue.NewNative("bench", queue.Config[string]{Throttle: w.throttle, Slow: w.slow, Limiter: limiter})
			defer q.ShutDown()
			for t.fill(q, t.keys); w.run != nil && q.Len() > 0; {
				k, _ := q.Get()
				w.run(t, q, k)
				q.Done(k)
			}
			t.ReportMetric((liveBytes()-empty)/float64(len(t.keys)), "B/key")
		})
	}
}

type constantDelay time.Duration

func (d constantDelay) When(string) time.Duration { return time.Duration(d) }
func (constantDelay) Forget(string)               {}
func (constantDelay) NumRequeues(string) int      { return 0 }
