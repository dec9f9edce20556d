package bench

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

// A stopwatch keeps the slowest of many calls.
type stopwatch time.Duration

func (s *stopwatch) time(call func()) {
	start := time.Now()
	call()
	*s = max(*s, stopwatch(time.Since(start)))
}

// BenchmarkStall reports wakeq's slowest single call while its structures change most.
// With the collector off that is the queue's own work, and whatever the machine adds.
// With it on, a call that allocates may be made to help it.
func BenchmarkStall(b *testing.B) {
	type setting struct {
		*trial[string]
		*stopwatch
		q     *queue.Queue[string]
		clock *clocktesting.FakeClock
	}
	serve := func(s setting) {
		for range s.keys {
			var k string
			s.time(func() { k, _ = s.q.Get() })
			s.time(func() { s.q.Done(k) })
		}
	}
	overdue := func(s setting) {
		s.scheduleOnly(s.q, s.keys, time.Hour)
		s.clock.Step(2 * time.Hour)
	}
	// beside times the Adds of an informer while another goroutine runs fn.
	beside := func(s setting, fn func()) {
		var done atomic.Bool
		go func() {
			fn()
			done.Store(true)
		}()
		for !done.Load() {
			s.time(func() { s.q.Add(s.sentinel) })
			time.Sleep(20 * time.Microsecond)
		}
	}
	for _, w := range []struct {
		name string
		pass func(setting)
	}{
		{"Growth", func(s setting) {
			for _, k := range s.keys {
				s.time(func() { s.q.Add(k) })
			}
		}},
		{"Nothing", func(s setting) {
			for start := time.Now(); time.Since(start) < time.Duration(len(s.keys))*400; {
				s.time(func() {})
			}
		}},
		{"Shrinking", func(s setting) {
			s.scheduleOnly(s.q, s.keys, time.Hour)
			for _, k := range shuffled(s.keys, s.rand) {
				s.time(func() { s.q.Remove(k) })
			}
		}},
		{"EqualDeadlines", func(s setting) {
			for _, k := range s.keys {
				s.time(func() { s.q.AddAfter(k, time.Hour) })
			}
			s.clock.Step(time.Hour)
			serve(s)
		}},
		{"Expiry", func(s setting) { overdue(s); serve(s) }},
		{"Stats", func(s setting) {
			s.fill(s.q, s.keys)
			s.time(func() { s.q.Stats() })
		}},
		{"BesideStats", func(s setting) { overdue(s); beside(s, func() { s.q.Stats() }) }},
		{"BesideAll", func(s setting) {
			s.scheduleOnly(s.q, s.keys, time.Hour)
			beside(s, func() {
				for range s.q.All() {
					continue
				}
			})
		}},
	} {
		run(b, "Stall"+w.name, stringKey, []contender[string]{{name: "wakeq"}}, func(t *trial[string]) {
			for unit, percent := range map[string]int{"max-us": 100, "max-nogc-us": -1} {
				clock := clocktesting.NewFakeClock(time.Now())
				s := setting{t, new(stopwatch), queue.New(queue.Config[string]{Clock: clock}), clock}
				runtime.GC()
				before := debug.SetGCPercent(percent)
				w.pass(s)
				debug.SetGCPercent(before)
				t.ReportMetric(float64(*s.stopwatch)/1e3, unit)
			}
		})
	}
}

// BenchmarkLateness reports how long after its deadline a key is handed out, and how
// long a fresh event waits, with four workers. Keys are ints that index their own times.
func BenchmarkLateness(b *testing.B) {
	const probes = 500 // of each kind
	serve := func(t *trial[int], q workQueue[int], due []time.Time, timers, events []int, produce func()) {
		late := make([]time.Duration, len(due))
		var served, working sync.WaitGroup
		served.Add(len(timers) + len(events))
		for range 4 {
			working.Go(func() {
				for k, shutdown := q.Get(); !shutdown; k, shutdown = q.Get() {
					late[k] = time.Since(due[k])
					q.Done(k)
					served.Done()
				}
			})
		}
		produce()
		served.Wait()
		q.ShutDown()
		working.Wait()
		for kind, keys := range map[string][]int{"late": timers, "event": events} {
			all := make([]time.Duration, len(keys))
			for i, k := range keys {
				all[i] = late[k]
			}
			slices.Sort(all)
			t.ReportMetric(float64(all[len(all)/2])/1e3, kind+"-p50-us")
			t.ReportMetric(float64(all[len(all)*99/100])/1e3, kind+"-p99-us")
		}
	}
	extraKeys := func(from int) (keys []int) {
		for i := range probes {
			keys = append(keys, from+i)
		}
		return keys
	}

	run(b, "LatenessPending", intKey, contenders[int](), func(t *trial[int]) {
		q, due := t.new(options{}), make([]time.Time, len(t.keys)+2*probes)
		t.schedule(q, t.keys, time.Hour)
		runtime.GC()
		timers, events := extraKeys(len(t.keys)), extraKeys(len(t.keys)+probes)
		serve(t, q, due, timers, events, func() {
			for i := range probes {
				d := 10*time.Millisecond + time.Duration(t.rand.Int64N(int64(time.Millisecond)))
				due[timers[i]] = time.Now().Add(d)
				q.AddAfter(timers[i], d)
				due[events[i]] = time.Now()
				q.Add(events[i])
				time.Sleep(time.Millisecond)
			}
		})
	})
	run(b, "LatenessExpiry", intKey, contenders[int](), func(t *trial[int]) {
		q, start, deadlines := t.expiring()
		due, events := make([]time.Time, len(t.keys)+probes), extraKeys(len(t.keys))
		for i, k := range t.keys {
			due[k] = deadlines[i]
		}
		serve(t, q, due, t.keys, events, func() {
			for i, k := range events {
				// From when it should have been added: a producer that is kept waiting counts.
				due[k] = start.Add(time.Duration(i) * 200 * time.Microsecond)
				time.Sleep(time.Until(due[k]))
				q.Add(k)
			}
		})
	})
}
