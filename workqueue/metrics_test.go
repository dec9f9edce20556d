package workqueue_test

import (
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// A rig is a queue named "q" on a fake clock.
type rig struct {
	*testing.T
	q       *queue.Queue[int]
	clock   *testingclock.FakeClock
	metrics *provider
	mirrors bool // client-go's own queue keeps the series
}

func (r rig) want(want series) {
	r.Helper()
	synctest.Wait()
	got := r.metrics.gather(r.T)["q"]
	for name, value := range want {
		if v, ok := got[name]; !ok || !near(v, value) {
			r.Errorf("%s is %v, want %v", name, v, value)
		}
	}
}

func (r rig) step(d time.Duration) {
	r.clock.Step(d)
	synctest.Wait()
}

// withEachProvider runs test with the provider in the config, and with the global one both ways.
func withEachProvider(t *testing.T, test func(rig)) {
	run := func(t *testing.T, global bool) {
		p := newProvider()
		synctest.Test(t, func(t *testing.T) {
			clock := testingclock.NewFakeClock(time.Time{})
			config := intConfig{Name: "q", Clock: clock, MetricsProvider: p}
			if global {
				workqueue.SetProvider(p)
				config.MetricsProvider = nil
			}
			q, _ := workqueue.Native(workqueue.NewTypedRateLimitingQueueWithConfig(nil, config))
			defer q.ShutDown()
			test(rig{t, q, clock, p, global && workqueue.Mirrors()})
		})
	}
	t.Run("config", func(t *testing.T) { run(t, false) })
	t.Run("global", func(t *testing.T) {
		if inOwnProcess(t) {
			run(t, true)
		}
	})
	t.Run("mirror", func(t *testing.T) {
		if inOwnProcess(t) {
			workqueue.UseMirror()
			run(t, true)
		}
	})
}

// make oldest and make newest run this on their versions of client-go.
func TestTheGlobalMetricsAreBorrowedAndTheMirrorGivesTheSameSeries(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	p := newProvider()
	if workqueue.SetProvider(p); workqueue.Mirrors() {
		t.Error("this version of client-go needs the mirror")
	}
	if workqueue.UseMirror(); !workqueue.Mirrors() {
		t.Fatal("the mirror is not in use")
	}
	comparison{metrics: p}.run(t, 15)
}

func TestSeriesFollowAFakeClockWithEveryWorkerStuck(t *testing.T) {
	withEachProvider(t, func(r rig) {
		r.q.Add(1)
		r.q.Add(2)
		r.q.AddAfter(3, time.Minute)
		r.step(2 * time.Second)
		r.q.Get()
		r.step(3 * time.Second)
		r.q.Get()
		r.want(series{"depth": 0, "adds_total": 2, "retries_total": 1, "queue_duration_seconds_sum": 7})
		r.step(55 * time.Second)
		r.want(series{"depth": 1, "adds_total": 3, "unfinished_work_seconds": 113, "longest_running_processor_seconds": 58})
		r.q.Done(1)
		r.step(499 * time.Millisecond)
		r.want(series{"work_duration_seconds_sum": 58, "unfinished_work_seconds": 113})
		r.step(time.Millisecond)
		r.want(series{"unfinished_work_seconds": 55.5, "longest_running_processor_seconds": 55.5})
	})
}

func TestARetractedKeyLeavesTheDepth(t *testing.T) {
	withEachProvider(t, func(r rig) {
		expiry := r.q.Trigger("expiry")
		r.q.Add(0)
		r.q.Get()
		r.q.Add(0)
		r.q.Add(1)
		r.q.Add(2)
		expiry.After(3, 0, queue.Earliest)
		r.step(time.Second)
		r.want(series{"depth": 4, "adds_total": 5})

		r.q.Hold(0, time.Hour)
		r.q.Hold(1, time.Hour)
		r.q.Remove(2)
		expiry.Cancel(3)
		r.step(time.Second)
		zeros := 0.0
		if r.mirrors { // only a Get lowers its depth
			zeros = 4
		}
		r.want(series{
			"depth": 0, "adds_total": 5, "unfinished_work_seconds": 2,
			"queue_duration_seconds_count": 1 + zeros, "queue_duration_seconds_sum": 0,
			"work_duration_seconds_count": zeros, "work_duration_seconds_sum": 0,
		})
	})
}

func TestARaiseIsNotAnAdd(t *testing.T) {
	withEachProvider(t, func(r rig) {
		r.q.Add(1)
		r.q.Trigger("urgent").WithPriority(1).Add(1)
		r.want(series{"depth": 1, "adds_total": 1})
	})
}

func TestARetryThatFinishArmsIsCounted(t *testing.T) {
	withEachProvider(t, func(r rig) {
		for range 2 { // the second failure finds the retry armed
			r.q.Add(1)
			r.q.Get()
			r.q.Finish(1, errors.New("failed"))
		}
		r.q.Trigger("expiry").After(1, time.Hour, queue.Earliest)
		r.want(series{"retries_total": 1, "work_duration_seconds_count": 2})
	})
}

func TestAHandOutThatAPanicStopsCountsOnce(t *testing.T) {
	withEachProvider(t, func(r rig) {
		r.q.Add(1)
		r.q.Add(2)
		stop := r.q.Measure(func(queue.Sample[int]) { panic("in a callback") })
		func() {
			defer func() { _ = recover() }()
			r.q.Get()
		}()
		stop()
		key, _ := r.q.Get()
		r.q.Done(key)
		r.want(series{"depth": 1, "queue_duration_seconds_count": 1, "work_duration_seconds_count": 1})
	})
}

func TestSeriesStayWholeUnderConcurrentCalls(t *testing.T) {
	withEachProvider(t, func(r rig) {
		var callers, workers sync.WaitGroup
		for i := range 4 {
			callers.Go(func() {
				for key := range 500 {
					r.q.Add(key % 50)
					r.q.AddAfter(key%70, time.Second)
					r.q.Remove((key + i) % 60)
					r.clock.Step(100 * time.Millisecond)
				}
			})
			workers.Go(func() {
				for key, shutdown := r.q.Get(); !shutdown; key, shutdown = r.q.Get() {
					r.q.Done(key)
				}
			})
		}
		callers.Wait()
		r.q.ShutDown()
		workers.Wait()
		r.want(series{"depth": 0, "retries_total": 2000})
	})
}

func TestNewNativeCountsTheKeysThatShutdownMakesDue(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	p := newProvider()
	workqueue.SetProvider(p)
	synctest.Test(t, func(t *testing.T) {
		const keys = 2000 // many batches
		q := workqueue.NewNative("q", queue.Config[int]{
			Debounce: queue.Debounce{Quiet: time.Hour},
			Observe:  func(queue.Transition[int]) { runtime.Gosched() }, // lets the metrics' goroutine overtake
		})
		r := rig{T: t, metrics: p}
		for key := range keys {
			q.Add(key)
		}
		r.want(series{"depth": 0, "adds_total": 0})
		q.ShutDown()
		r.want(series{"depth": keys, "adds_total": keys})
		for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
			q.Done(key)
		}
		r.want(series{"depth": 0, "work_duration_seconds_count": keys})
	})
}

func TestAQueueWithoutANameHasNoMetricsAndNoGoroutine(t *testing.T) {
	p := newProvider()
	q := workqueue.NewTypedRateLimitingQueueWithConfig(nil, intConfig{MetricsProvider: p})
	q.AddAfter(1, time.Hour)
	if all := p.gather(t); len(all) != 0 {
		t.Errorf("got %v", all)
	}
	goleak.VerifyNone(t)
}

func TestWithoutAProviderANamedQueueStopsMeasuring(t *testing.T) {
	q := workqueue.NewNative("q", queue.Config[int]{})
	q.Add(1)
	goleak.VerifyNone(t)
	if key, _ := q.Get(); key != 1 {
		t.Errorf("got %d, want 1", key)
	}
}

// large is enough keys for a queue to apply calls in bursts, while no worker waits.
const large = 1 << (15 - 12*invariants.Tiny)

func TestALargeQueuesSeriesLagForHalfASecondAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProvider()
		q, _ := workqueue.Native(workqueue.NewTypedRateLimitingQueueWithConfig(nil, intConfig{Name: "q", MetricsProvider: p}))
		defer q.ShutDown()
		r := rig{T: t, q: q, metrics: p}
		for i := range large {
			q.AddAfter(i, time.Hour)
		}
		due := 0
		addThree := func() {
			q.Len() // ends a burst
			for range 3 {
				synctest.Wait() // for the timekeeper to sleep
				q.Add(-1 - due)
				due++
			}
		}

		addThree()
		r.want(series{"depth": 1})
		time.Sleep(500 * time.Millisecond)
		r.want(series{"depth": 3, "adds_total": 3})

		q.Add(-1)
		q.AddAfter(0, time.Second)
		time.Sleep(time.Second)
		r.want(series{"depth": 4})

		addThree()
		heard := 0
		q.Measure(func(queue.Sample[int]) { heard++ })()
		r.want(series{"depth": 7})
		if heard > 0 {
			t.Errorf("Measure has told of %d changes that came before it", heard)
		}

		addThree()
		time.Sleep(time.Millisecond)
		for range 10 {
			key, _ := q.Get()
			q.Done(key)
		}
		r.want(series{"depth": 0, "adds_total": 10, "queue_duration_seconds_sum": 3*1.501 + 7*0.001})

		go q.Get()
		synctest.Wait()
		q.AddAfter(1, time.Minute)
		q.Add(-1)
		r.want(series{"adds_total": 11, "queue_duration_seconds_count": 11})

		addThree()
		q.ShutDown()
		r.want(series{"depth": 3})
	})
}

func TestALargeQueuesSeriesDoNotLagOnAFakeClock(t *testing.T) {
	withEachProvider(t, func(r rig) {
		for i := range large + 3 {
			r.q.Add(i)
			synctest.Wait()
		}
		r.want(series{"depth": large + 3})
	})
}
