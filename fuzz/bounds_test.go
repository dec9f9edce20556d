//go:build !invariants

package fuzz

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	benbjohnson "github.com/benbjohnson/clock"
	"github.com/prometheus/client_golang/prometheus"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// The model checks what runs. These tests check when, and at what cost. They have the
// production constants. Those of a backlog never call Len or Stats, which would work it off.

const batch = 32 // overdue alarms in one call

// A rig is a queue on a fake clock. The queue reads the clock each time that it takes
// its lock, so the transitions between two readings are the work done under the lock.
type rig struct {
	*queue.Queue[int]
	*clocktesting.FakeClock
	work, mostWork int
}

type rigClock struct{ *rig }

func (c rigClock) Now() time.Time {
	c.work = 0
	return c.FakeClock.Now()
}

func newRig(cfg queue.Config[int]) *rig {
	r := &rig{FakeClock: clocktesting.NewFakeClock(time.Unix(0, 0))}
	cfg.Clock, cfg.Observe = rigClock{r}, func(queue.Transition[int]) {
		r.work++
		r.mostWork = max(r.mostWork, r.work)
	}
	r.Queue = queue.New(cfg)
	return r
}

const probe = -1

// runsAhead counts the runs before the probe's. Each key from busy up adds itself again.
func (r *rig) runsAhead(busy int) (runs int) {
	for ; ; runs++ {
		key, _ := r.Get()
		if key == probe {
			return runs
		}
		if r.Done(key); key >= busy {
			r.Add(key)
		}
	}
}

// Any mix of a backlog, of keys that are always Ready and of features keeps these bounds.
// With A alarms ahead of it, a deadline fires:
//   - as fast as the processor rings A alarms, if the queue is measured or a worker is waiting;
//   - otherwise, with groups or priorities, within A/32 calls, which is A/64 runs;
//   - otherwise within A/64 runs, plus one for each of those alarms that makes a key Ready.
func TestADeadlineWaitsOnlyForTheWorkAheadOfIt(t *testing.T) {
	for seed := range uint64(48) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(most int) int { return random.IntN(most) * random.IntN(2) }
		var cfg queue.Config[int]
		if seed&1 != 0 {
			cfg.Throttle = queue.Throttle{Every: time.Hour, Burst: 1 << 30}
		}
		if seed&2 != 0 {
			cfg.Group = func(key int) string { return strconv.Itoa(key & 3) }
		}
		cfg.BackoffEvents = seed&4 != 0
		r := newRig(cfg)

		// Of the alarms before the probe's, holds that lapse and deadlines that have moved make no key Ready.
		deadlines, holds, moved, busy, priority := some(10_000), some(20_000), some(20_000), 100+some(300), some(2)*100
		timer := r.Trigger("timer")
		for key := range deadlines + holds + moved {
			switch d := time.Duration(1 + random.IntN(1000)); {
			case key < deadlines:
				timer.After(key, d, queue.Earliest)
			case key < deadlines+holds:
				r.Hold(key, d)
			default:
				timer.After(key, d, queue.Earliest)
				timer.After(key, time.Hour, queue.Replace)
			}
		}
		timer.WithPriority(priority).After(probe, time.Second, queue.Earliest)
		const firstBusy = 1 << 20
		for key := range busy {
			r.Add(firstBusy + key)
		}
		r.Step(time.Second)

		// Each run makes at least two calls. Then the probe is Ready, behind what is Ready by then.
		most := (deadlines+holds+moved)/(2*batch) + 2
		if priority == 0 {
			most += 2*deadlines + busy + 2*batch
		}
		if got := r.runsAhead(firstBusy); got > most || r.mostWork > batch+2 {
			t.Errorf("seed %d: %d deadlines, %d holds, %d moved, %d busy, priority %d: %d runs came first (at most %d), and a call made %d transitions",
				seed, deadlines, holds, moved, busy, priority, got, most, r.mostWork)
		}
	}
}

func TestOneSlowRunDoesNotMakeDeadlinesEverLater(t *testing.T) {
	r := newRig(queue.Config[int]{Throttle: queue.Throttle{Every: time.Second}})
	for key := range 100 {
		r.Add(key)
	}
	var deadline time.Time
	var late time.Duration
	var settled int
	for run := range 120_000 { // twenty minutes
		switch key, _ := r.Get(); key {
		case probe:
			late, deadline = max(late, r.FakeClock.Now().Sub(deadline)), time.Time{}
			r.Done(key)
		default:
			r.Hold(key, 2*time.Second)
			r.Add(100 + run)
			r.Done(key)
		}
		if r.Step(10 * time.Millisecond); run == 1000 {
			r.Step(5 * time.Second)
		}
		if deadline.IsZero() {
			deadline = r.FakeClock.Now().Add(time.Second)
			r.AddAfter(probe, time.Second)
		}
		if run == 2000 {
			late, settled = 0, heapBytes()
		}
	}
	if late = max(late, r.FakeClock.Now().Sub(deadline)); late > 1100*time.Millisecond {
		t.Errorf("a deadline was %v late, with a second of work ahead of it", late)
	}
	if grown := heapBytes() - settled; grown > 100<<10 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	runtime.KeepAlive(r)
}

func TestLapsedHoldsAreFreedWhileEveryWorkerIsStuck(t *testing.T) {
	r := newRig(queue.Config[int]{})
	for key := range 100 {
		r.Add(-1 - key)
	}
	before := heapBytes()
	for key := range 100_000 {
		if r.Hold(key, time.Second); key%1000 == 0 {
			r.Step(time.Second)
		}
	}
	if grown := heapBytes() - before; grown > 1<<20 {
		t.Errorf("at most 1,000 holds are in force, and the heap has grown by %d bytes", grown)
	}
	runtime.KeepAlive(r)
}

func TestAnUrgentKeyPassesAMassExpiryWhateverTheHistory(t *testing.T) {
	const n = 100_000
	for _, debounced := range []bool{false, true} {
		var cfg queue.Config[int]
		if debounced {
			cfg.Debounce.Quiet = time.Second + time.Millisecond
		}
		r := newRig(cfg)
		for key := range n {
			r.AddAfter(key, time.Second)
		}
		if urgent := r.Trigger("urgent").WithPriority(100); debounced {
			urgent.Add(probe)
		} else {
			urgent.After(probe, time.Second+time.Millisecond, queue.Earliest)
		}
		r.Step(time.Minute)
		if got := r.runsAhead(n); got > n/(2*batch)+1 {
			t.Errorf("debounced %t: %d runs came first", debounced, got)
		}
	}
}

func TestNoCallRaisesAWholeLevel(t *testing.T) {
	const n = 100_000
	r := newRig(queue.Config[int]{})
	for key := range n {
		r.Trigger("list").WithPriority(-100).Add(key)
		r.AddAfter(key, time.Second)
	}
	r.Step(time.Second)
	for range 100 {
		r.Get()
	}
	if r.mostWork > batch+2 {
		t.Errorf("a call made %d transitions under the lock", r.mostWork)
	}
}

// A countingClock is real time, which in a bubble is virtual.
type countingClock struct{ readings, timers atomic.Int64 }

func (c *countingClock) Now() time.Time { c.readings.Add(1); return time.Now() }

func (c *countingClock) After(d time.Duration) <-chan time.Time {
	c.timers.Add(1)
	return time.After(d)
}

func TestTheTicksOfAKeyThatIsNotServedCostNothing(t *testing.T) {
	for _, workers := range []int{0, 4} {
		synctest.Test(t, func(t *testing.T) {
			clock := new(countingClock)
			q := queue.New(queue.Config[int]{Clock: clock})
			var runs atomic.Int64
			defer q.Measure(func(queue.Sample[int]) {})()
			ctx, cancel := context.WithCancel(t.Context())
			var wg sync.WaitGroup
			defer wg.Wait()
			defer cancel()
			for key := range 5000 {
				q.Trigger("poll").Every(key, time.Millisecond)
			}
			for range workers {
				wg.Go(func() {
					q.Run(ctx, 1, func(context.Context, queue.Work[int]) error {
						runs.Add(1)
						time.Sleep(time.Millisecond)
						return nil
					})
				})
			}
			time.Sleep(5 * time.Millisecond)
			readings, served := clock.readings.Load(), runs.Load()
			time.Sleep(100 * time.Millisecond)
			// Each batch of alarms reads the clock.
			if readings, served = clock.readings.Load()-readings, runs.Load()-served; readings > 6*served {
				t.Errorf("%d workers: %d readings of the clock for %d runs", workers, readings, served)
			}
		})
	}
}

// noSeries is a provider whose metrics take no memory.
type noSeries struct{ prometheus.Gauge }

func (n *noSeries) Observe(float64)                                                     {}
func (n *noSeries) NewDepthMetric(string) workqueue.GaugeMetric                         { return n }
func (n *noSeries) NewAddsMetric(string) workqueue.CounterMetric                        { return n }
func (n *noSeries) NewRetriesMetric(string) workqueue.CounterMetric                     { return n }
func (n *noSeries) NewLatencyMetric(string) workqueue.HistogramMetric                   { return n }
func (n *noSeries) NewWorkDurationMetric(string) workqueue.HistogramMetric              { return n }
func (n *noSeries) NewUnfinishedWorkSecondsMetric(string) workqueue.SettableGaugeMetric { return n }
func (n *noSeries) NewLongestRunningProcessorSecondsMetric(string) workqueue.SettableGaugeMetric {
	return n
}

func named[K comparable](cfg workqueue.TypedRateLimitingQueueConfig[K]) *queue.Queue[K] {
	cfg.Name, cfg.MetricsProvider = "q", &noSeries{prometheus.NewGauge(prometheus.GaugeOpts{Name: "g"})}
	q, _ := workqueue.Native(workqueue.NewTypedRateLimitingQueueWithConfig(nil, cfg))
	return q
}

func TestAQueueWithOneKeyIsSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queues [200]*queue.Queue[string]
		before := heapBytes()
		for i := range queues {
			q := named(workqueue.TypedRateLimitingQueueConfig[string]{})
			defer q.ShutDown()
			q.AddAfter("a", time.Hour)
			q.AddRateLimited("a")
			q.Trigger("watch").WithPriority(1).Add("a")
			queues[i] = q
		}
		synctest.Wait()
		if each := (heapBytes() - before) / len(queues); each > 16<<10 {
			t.Errorf("a queue takes %d bytes", each)
		}
	})
}

// A tallyingClock counts the timers that are made on a fake.
type tallyingClock struct {
	*clocktesting.FakeClock
	far atomic.Int64 // of over a minute
}

func (c *tallyingClock) After(d time.Duration) <-chan time.Time {
	if d > time.Minute {
		c.far.Add(1)
	}
	return c.FakeClock.After(d)
}

func TestAFarDeadlineKeepsItsTimerWhileNearerOnesComeAndGo(t *testing.T) {
	for _, measured := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			clock := &tallyingClock{FakeClock: clocktesting.NewFakeClock(time.Now())}
			q := queue.New(queue.Config[string]{Clock: clock})
			defer q.ShutDown()
			if measured {
				q.Measure(func(queue.Sample[string]) {})
			}
			served := make(chan string)
			go q.Run(t.Context(), 1, func(_ context.Context, w queue.Work[string]) error { served <- w.Key; return nil })
			q.AddAfter("far", 24*time.Hour)
			for range 500 {
				synctest.Wait()
				q.AddAfter("near", time.Second)
				synctest.Wait()
				clock.Step(time.Second)
				<-served
			}
			synctest.Wait()
			clock.Step(24*time.Hour - 500*time.Second)
			if key := <-served; key != "far" || clock.far.Load() != 1 {
				t.Errorf("measured %t: %s ran, after %d timers for it", measured, key, clock.far.Load())
			}
		})
	}
}

func TestCancelledWorkersLeaveNothingBehind(t *testing.T) {
	const n = 20_000
	var q *queue.Queue[int]
	synctest.Test(t, func(t *testing.T) {
		q = queue.New(queue.Config[int]{})
		ctx, cancel := context.WithCancel(t.Context())
		go q.Run(ctx, n, func(context.Context, queue.Work[int]) error { return nil })
		synctest.Wait()
		cancel()
	})
	with := heapBytes()
	runtime.KeepAlive(q)
	q = nil
	if kept := with - heapBytes(); kept > 100<<10 {
		t.Errorf("the queue keeps %d bytes", kept)
	}
}

// A mock counts the timers that are made on benbjohnson's, each of which costs a real millisecond.
type mock struct {
	*clocktesting.FakeClock // for the methods that a queue does not call
	clock                   *benbjohnson.Mock
	timers                  atomic.Int64
}

func (m *mock) Now() time.Time { return m.clock.Now() }

func (m *mock) After(d time.Duration) <-chan time.Time {
	m.timers.Add(1)
	return m.clock.After(d)
}

func TestAnIdleQueueArmsNothingThatRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := &mock{clock: benbjohnson.NewMock()}
		q := named(workqueue.TypedRateLimitingQueueConfig[string]{Clock: clock})
		defer q.ShutDown()
		for round := range 3 {
			q.Add("a")
			key, _ := q.Get()
			q.Done(key)
			synctest.Wait()
			before := clock.timers.Load()
			if clock.clock.Add(20 * time.Minute); clock.timers.Load() > before {
				t.Errorf("round %d: %d timers in 20 idle minutes", round, clock.timers.Load()-before)
			}
		}
	})
}

func TestMeasuredKeysThatWaitTakeNoMoreMemoryThanOthers(t *testing.T) {
	const n = 100_000
	bytesAKey := func(measured bool) float64 {
		clock := &stillClock{now: epoch}
		before := heapBytes()
		q := queue.New(queue.Config[string]{Clock: clock})
		if measured {
			defer q.Measure(func(queue.Sample[string]) {})()
		}
		clock.step(time.Second)
		for i := range n {
			key := fmt.Sprint(i)
			q.AddAfter(key, time.Hour)
			if q.Trigger("soon").After(key, 0, queue.Earliest); i%2 == 0 {
				serve(t, q)
			} else {
				q.Add(key)
				q.Get()
				q.Add(key)
				q.Done(key)
				q.Hold(key, time.Minute) // which takes it back
			}
		}
		defer runtime.KeepAlive(q)
		return float64(heapBytes()-before) / n
	}
	// A stamp is 8 bytes, and the key table's size varies by one or two with its seed.
	if plain, measured := bytesAKey(false), bytesAKey(true); measured > plain+4 {
		t.Errorf("%.1f bytes a key, and %.1f unmeasured", measured, plain)
	}
}

func TestAKeyOfANamedQueueKeepsItsLimitsOfBytes(t *testing.T) {
	const n = 125_000 // the key table is then as full as with a million
	keys := make([]string, n)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	random, before := rand.New(rand.NewPCG(1, 1)), heapBytes()
	q := named(workqueue.TypedRateLimitingQueueConfig[string]{})
	defer q.ShutDown()
	check := func(what string, most int, call func(key string)) {
		for _, key := range keys {
			call(key)
		}
		if got := (heapBytes() - before) / n; got > most {
			t.Errorf("%s: %d bytes a key, and want at most %d", what, got, most)
		}
	}
	timer := func(name string) func(string) {
		return func(key string) {
			q.Trigger(name).After(key, time.Hour+time.Duration(random.Int64N(1e12)), queue.Earliest)
		}
	}
	serve := func(string) {
		key, _ := q.Get()
		q.Done(key)
	}
	check("Ready", 90, q.Add)
	check("all served", 2, serve)
	check("Ready again", 90, q.Add)
	check("one timer", 113, timer("after"))
	check("two timers", 170, timer("retry"))
	check("three timers", 210, timer("resync"))
}
