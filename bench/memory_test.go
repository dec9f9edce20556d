package bench

import (
	"runtime"
	"testing"
	"time"
)

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// BenchmarkMemory reports the live heap, the keys' own bytes aside, with every key in
// the queue and after 99% have been served. The collector's time is that of one
// collection of the full queue, less that of one without it.
func BenchmarkMemory(b *testing.B) {
	measure := func(t *trial[string], fill, expire func(workQueue[string])) {
		collect := func() (bytes float64, cpu time.Duration) {
			runtime.GC()
			before := gcTime()
			return liveBytes(), gcTime() - before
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
