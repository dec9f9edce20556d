package queue_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/queue"
)

func ExampleQueue_Measure() {
	q, clock := onFakeClock(config{})
	stop := q.Measure(func(s queue.Sample[string]) {
		if s.Fired {
			fmt.Println(s.Key, "started", s.Late, "late")
		}
	})
	defer stop()

	q.AddAfter("web", time.Minute)
	clock.Step(63 * time.Second)
	q.Get()
	// Output: web started 3s late
}

func TestMeasureHearsOfDeadlinesOnTimeWithNoWorker(t *testing.T) {
	eachClock(t, func(t *testing.T, clock queue.Clock, step func(time.Duration)) {
		q := queue.New(queue.Config[int]{Clock: clock})
		defer q.ShutDown() // the bubble fails if Measure's goroutine outlives it
		ready := make(chan int, 1000)
		q.Measure(func(s queue.Sample[int]) {
			if s.To == queue.Ready {
				ready <- s.Key
			}
		})
		q.AddAfter(-1, time.Hour)
		step(0)
		for i := range 100 {
			q.AddAfter(i, time.Minute)
		}
		step(time.Minute - 1)
		want(t, "keys Ready", len(ready), 0)
		step(1)
		want(t, "keys Ready", len(ready), 100)
		step(time.Hour)
		want(t, "keys Ready", len(ready), 101)
	})
}

func TestMeasureCountsFromItsStartAndEndsAtStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("running")
		q.Add("ready")
		take(t, q)
		time.Sleep(time.Hour)

		var samples []queue.Sample[string]
		stopOther := q.Measure(func(queue.Sample[string]) {})
		time.Sleep(time.Second)
		stop := q.Measure(func(s queue.Sample[string]) { samples = append(samples, s) })
		stopOther()
		stopOther()
		q.Done("running")
		take(t, q)
		stop()
		q.Done("ready")

		want(t, "samples", len(samples), 2)
		want(t, "Ran", samples[0].Ran, time.Second)
		want(t, "Waited", samples[1].Waited, time.Second)
	})
}

func TestAQueueHasOneGoroutineHoweverManyMeasureIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, before := queue.New(config{}), runtime.NumGoroutine()
		var stops []func()
		for range 5 {
			stops = append(stops, q.Measure(func(queue.Sample[string]) {}))
		}
		want(t, "goroutines", runtime.NumGoroutine()-before, 1)
		q.AddAfter("a", time.Minute)
		w := startWorker(q)
		synctest.Wait()
		for _, stop := range stops {
			stop()
		}
		want(t, "the key of a worker that has taken over the clock", <-w.result, "a")
	})
}
