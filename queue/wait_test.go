package queue_test

import (
	"context"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

func TestACancelledNextTakesNoKeyAndSwallowsNoWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		other := startWorker(q)
		synctest.Wait()
		cancelled := startWorker(q) // the one that Add signals
		synctest.Wait()
		cancelled.cancel()
		q.Add("a")
		want(t, "the cancelled worker", <-cancelled.result, context.Canceled.Error())
		want(t, "the other", <-other.result, "a")

		q.Add("b")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := q.Next(ctx)
		want(t, "Next's error", err, context.Canceled)
		want(t, "Len", q.Len(), 1)
	})
}

func TestAWorkerGetsPastABacklogThatMakesNothingReady(t *testing.T) {
	q, clock := onFakeClock(config{})
	for i := range 1000 {
		q.Hold(strconv.Itoa(i), time.Second)
	}
	q.AddAfter("a", time.Minute)
	clock.Step(time.Minute)
	key, _ := q.Get()
	want(t, "the key", key, "a")
}

func TestAFreshEventPassesMostOfAMassExpiry(t *testing.T) {
	const n = 10_000
	q, clock := onFakeClock(queue.Config[int]{})
	for i := range n {
		q.AddAfter(i, time.Second)
	}
	clock.Step(time.Second)
	next := 0 // the deadlines keep their own order
	for served := range n + 1 {
		if served == 1000 {
			q.Add(-1)
		}
		key, _ := q.Get()
		if q.Done(key); key >= 0 {
			want(t, "the next deadline", key, next)
			next++
		} else if served > 1200 {
			t.Errorf("the event waited for %d others", served-1000)
		}
	}
}

func TestRunEndsWithItsContextAndLeavesTheQueueOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		for i := range 10 {
			q.Add(strconv.Itoa(i))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		start := time.Now()
		q.Run(ctx, 3, func(context.Context, queue.Work[string]) error {
			time.Sleep(time.Minute)
			return nil
		})
		want(t, "Run's time", time.Since(start), 2*time.Minute)
		want(t, "Stats", q.Stats(), queue.Stats{Ready: 4})
		want(t, "ShuttingDown", q.ShuttingDown(), false)
	})
}

func TestTheKeyOfAWorkerThatDiesIsRetriedByAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		var reasons []string
		q.Run(t.Context(), 2, func(_ context.Context, w queue.Work[string]) error {
			if reasons = append(reasons, w.Reason.String()); len(reasons) == 1 {
				runtime.Goexit()
			}
			q.ShutDown()
			return nil
		})
		want(t, "the second run's Reason", reasons[1], "add+retry")
	})
}

func TestPaceNoticesANewLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace := rate.NewLimiter(rate.Every(24*time.Hour), 1)
		q := queue.New(config{Pace: pace})
		q.Add("a")
		q.Add("b")
		take(t, q)
		w := startWorker(q)
		time.Sleep(time.Hour)
		want(t, "the worker", w.poll(), blocked)
		pace.SetLimit(rate.Inf)
		time.Sleep(time.Second)
		synctest.Wait()
		want(t, "the worker", w.poll(), "b")
	})
}

func TestPaceCountsFromTheNewTimeWhenTheClockGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock(config{Pace: rate.NewLimiter(10, 1)})
		q.Add("a")
		q.Add("b")
		take(t, q)
		clock.Step(-time.Hour)
		w := startWorker(q)
		synctest.Wait()
		want(t, "the worker", w.poll(), blocked)
		clock.Step(100 * time.Millisecond)
		want(t, "the worker", <-w.result, "b")
	})
}

// waiter runs fn on a goroutine, and returns a func that reports whether it has returned.
func waiter(fn func()) (returned func() bool) {
	var done atomic.Bool
	go func() {
		fn()
		done.Store(true)
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		return done.Load()
	}
}

func TestShutDownWithDrainWaitsForRunsAndDrainForReadyKeysToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		q.Add("b")
		take(t, q)
		first, second := waiter(q.ShutDownWithDrain), waiter(q.ShutDownWithDrain)
		var err error
		drained := waiter(func() { err = q.Drain(t.Context()) })
		want(t, "any has returned", first() || second() || drained(), false)
		q.Done("a")
		want(t, "both ShutDownWithDrain have returned", first() && second(), true)
		take(t, q)
		want(t, "Drain has returned", drained(), false)
		q.Done("b")
		want(t, "Drain has returned", drained(), true)
		want(t, "Drain's error", err, nil)
	})
}

func TestShutDownReleasesShutDownWithDrainButNotDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		take(t, q)
		q.ShutDown()
		ctx, cancel := context.WithCancel(t.Context())
		var err error
		withDrain, drained := waiter(q.ShutDownWithDrain), waiter(func() { err = q.Drain(ctx) })
		want(t, "ShutDownWithDrain has returned", withDrain(), false)
		q.ShutDown()
		want(t, "ShutDownWithDrain has returned", withDrain(), true)
		want(t, "Drain has returned", drained(), false)
		cancel()
		want(t, "Drain has returned", drained(), true)
		want(t, "Drain's error", err, context.Canceled)

		q.Done("a")
		want(t, "the error of a Drain with nothing to wait for", q.Drain(ctx), nil)
	})
}

func TestDrainServesWhatShutdownReleasesFromBehindABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{Debounce: queue.Debounce{Quiet: time.Hour}})
		for i := range 1000 {
			q.AddAfter(strconv.Itoa(i), time.Minute)
		}
		q.Add("debounced")
		var served atomic.Int32
		go q.Run(t.Context(), 4, func(context.Context, queue.Work[string]) error {
			time.Sleep(time.Second)
			served.Add(1)
			return nil
		})
		synctest.Wait()
		want(t, "Drain's error", q.Drain(t.Context()), nil)
		want(t, "runs", served.Load(), 1)
	})
}
