package queue_test

import (
	"context"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	benbjohnson "github.com/benbjohnson/clock"
	k8sclock "k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

// eachClock runs test in a bubble, on every kind of clock. Its step moves the clock
// and lets the workers block again.
func eachClock(t *testing.T, test func(t *testing.T, clock queue.Clock, step func(time.Duration))) {
	for name, newClock := range map[string]func() (queue.Clock, func(time.Duration)){
		"nil":             func() (queue.Clock, func(time.Duration)) { return nil, time.Sleep },
		"Kubernetes real": func() (queue.Clock, func(time.Duration)) { return k8sclock.RealClock{}, time.Sleep },
		"benbjohnson real": func() (queue.Clock, func(time.Duration)) {
			return benbjohnson.New(), time.Sleep
		},
		"FakeClock": func() (queue.Clock, func(time.Duration)) {
			c := clocktesting.NewFakeClock(time.Now())
			return c, c.Step
		},
		"Mock": func() (queue.Clock, func(time.Duration)) {
			c := benbjohnson.NewMock()
			return c, c.Add
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clock, step := newClock()
				test(t, clock, func(d time.Duration) {
					synctest.Wait()
					step(d)
					synctest.Wait()
				})
			})
		})
	}
}

// Each round leaves behind a timer for the later deadline, which fires with nobody
// listening. Resetting such a timer would hang both fakes.
func TestABlockedWorkerWakesAtItsDeadlineAndNotBefore(t *testing.T) {
	eachClock(t, func(t *testing.T, clock queue.Clock, step func(time.Duration)) {
		q := queue.New(config{Clock: clock})
		for range 3 {
			w := startWorker(q)
			q.AddAfter("a", time.Hour)
			step(0)
			q.AddAfter("a", time.Minute)
			step(time.Minute - 1)
			want(t, "the worker", w.poll(), blocked)
			step(1)
			want(t, "the worker", w.poll(), "a")
			q.Done("a")
			step(2 * time.Hour)
		}
	})
}

func TestADeadlineMovedLaterWakesTheWorkerOnlyThen(t *testing.T) {
	eachClock(t, func(t *testing.T, clock queue.Clock, step func(time.Duration)) {
		q := queue.New(config{Clock: clock})
		w := startWorker(q)
		q.AddAfter("a", time.Minute)
		step(0)
		q.Trigger("after").After("a", time.Hour, queue.Replace)
		step(time.Minute)
		want(t, "the worker", w.poll(), blocked)
		step(59 * time.Minute)
		want(t, "the worker", w.poll(), "a")
	})
}

func TestTheTimerIsHandedOnWhenItsWorkerLeaves(t *testing.T) {
	eachClock(t, func(t *testing.T, clock queue.Clock, step func(time.Duration)) {
		q := queue.New(config{Clock: clock})
		q.AddAfter("a", time.Minute)
		q.AddAfter("b", time.Hour)
		var workers [3]worker
		for i := range workers {
			workers[i] = startWorker(q)
			step(0)
		}
		workers[0].cancel()
		step(time.Minute)
		want(t, "the first worker", workers[0].poll(), context.Canceled.Error())
		want(t, "Running", q.Stats().Running, 1)
		step(59 * time.Minute)
		want(t, "Running", q.Stats().Running, 2)
	})
}

// A slippery clock steps by itself inside After, before the timer is made.
type slippery struct {
	*clocktesting.FakeClock
	steps  []time.Duration
	afters int
}

func (c *slippery) After(d time.Duration) <-chan time.Time {
	if c.afters < len(c.steps) {
		c.Step(c.steps[c.afters])
	}
	c.afters++
	return c.FakeClock.After(d)
}

func TestAClockThatStepsWhileTheTimerIsArmedMissesNoDeadline(t *testing.T) {
	const s = time.Second
	for _, steps := range [][]time.Duration{{10 * s}, {60 * s}, {1}, {s, s, s, s, s}, {5 * s, 5 * s}, {-5 * s}, {3 * s, -3 * s}} {
		synctest.Test(t, func(t *testing.T) {
			clock := &slippery{FakeClock: clocktesting.NewFakeClock(time.Now()), steps: steps}
			deadline := clock.Now().Add(10 * s)
			q := queue.New(config{Clock: clock})
			q.AddAfter("a", 10*s)
			w := startWorker(q)
			if synctest.Wait(); clock.Now().Before(deadline) {
				want(t, "the worker", w.poll(), blocked)
				clock.SetTime(deadline)
				synctest.Wait()
			}
			want(t, "the worker", w.poll(), "a")
		})
	}
}

func TestArmingEndsOnAClockThatAlwaysMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := &slippery{FakeClock: clocktesting.NewFakeClock(time.Now()), steps: make([]time.Duration, 1000)}
		for i := range clock.steps {
			clock.steps[i] = 1
		}
		q := queue.New(config{Clock: clock})
		q.AddAfter("a", time.Hour)
		w := startWorker(q)
		synctest.Wait()
		if clock.afters > 10 {
			t.Errorf("%d timers for one wait", clock.afters)
		}
		clock.Step(time.Hour)
		want(t, "the worker", <-w.result, "a")
	})
}

// A hasty clock's timers are over as soon as they are made.
type hasty struct{ *clocktesting.FakeClock }

func (c hasty) After(d time.Duration) <-chan time.Time {
	defer c.Step(d)
	return c.FakeClock.After(d)
}

func TestAWorkerWhoseTimersKeepRingingLetsOthersIn(t *testing.T) {
	clock := hasty{clocktesting.NewFakeClock(time.Now())}
	q := queue.New(config{Clock: clock})
	q.Add("a")
	take(t, q)
	q.Trigger("poll").Every("a", time.Second)
	start, w := clock.Now(), startWorker(q)
	for clock.Now().Equal(start) {
		runtime.Gosched()
	}
	q.Done("a")
	want(t, "the worker", <-w.result, "a")
}

// A mute clock's timers never ring.
type mute struct{ queue.Clock }

func (mute) After(time.Duration) <-chan time.Time { return nil }

func TestAWorkerBlocksOnATimerThatIsANilChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{Clock: mute{benbjohnson.NewMock()}})
		q.AddAfter("a", time.Hour)
		w := startWorker(q)
		synctest.Wait()
		q.Add("b")
		want(t, "the worker", <-w.result, "b")
	})
}

// The Mock sleeps a real millisecond for each timer that it fires, and no fake's
// timer can be stopped through a Clock.
func TestWorkersShareOneTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := &slippery{FakeClock: clocktesting.NewFakeClock(time.Now())}
		q := queue.New(config{Clock: clock})
		go q.Run(t.Context(), 8, func(context.Context, queue.Work[string]) error { return nil })
		for i := range 100 {
			q.AddAfter(string(rune(i)), time.Hour+time.Duration(i))
			q.Add("event")
			synctest.Wait()
		}
		want(t, "timers made", clock.afters, 1)
	})
}

// FakeClock runs AfterFunc's callbacks under its own lock, and fires a timer of 0
// only at the next Step. A queue that used either would hang here.
func TestADeadlineOfNowNeedsNoStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock(config{})
		w := startWorker(q)
		synctest.Wait()
		q.Trigger("now").At("a", clock.Now(), queue.Earliest)
		want(t, "the worker", <-w.result, "a")
		want(t, "HasWaiters", clock.HasWaiters(), false)
	})
}

func TestASaturatedDeadlineArmsNoTimerAndNeverFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock(config{})
		q.AddAfter("a", math.MaxInt64)
		w := startWorker(q)
		synctest.Wait()
		want(t, "HasWaiters", clock.HasWaiters(), false)
		clock.SetTime(clock.Now().AddDate(1000, 0, 0))
		want(t, "Stats", q.Stats(), queue.Stats{Waiting: 1})
		q.ShutDown()
		want(t, "the worker", <-w.result, queue.ErrShutDown.Error())
	})
}

func TestAClockThatGoesBackLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock(config{})
		q.AddAfter("old", time.Minute)
		first, second := startWorker(q), startWorker(q)
		synctest.Wait()
		clock.Step(-24 * time.Hour)
		q.AddAfter("new", time.Hour)
		for i, d := range []time.Duration{time.Hour, 23*time.Hour + time.Minute} {
			synctest.Wait()
			clock.Step(d - 1)
			want(t, "Len", q.Len(), 0)
			synctest.Wait()
			clock.Step(1)
			synctest.Wait()
			want(t, "Running", q.Stats().Running, i+1)
		}
		want(t, "letters in the keys served", len(first.poll()+second.poll()), len("old"+"new"))
	})
}

func TestAnIdleQueueHasNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	q := queue.New(config{Throttle: queue.Throttle{Every: time.Second}})
	q.AddAfter("a", time.Hour)
	q.Add("b")
	q.Finish(take(t, q).Key, errFailed)
	if n := runtime.NumGoroutine(); n > before {
		t.Errorf("%d goroutines, from %d", n, before)
	}
}

func TestOnRealTimeADeadlineIsNotServedEarly(t *testing.T) {
	q := queue.New(config{})
	deadline := time.Now().Add(2 * time.Millisecond)
	q.Trigger("t").At("a", deadline, queue.Earliest)
	if key, _ := q.Get(); key != "a" || time.Now().Before(deadline) {
		t.Errorf("%q came %v early", key, time.Until(deadline))
	}
}

type countingClock struct {
	queue.Clock
	reads int
}

func (c *countingClock) Now() time.Time {
	c.reads++
	return c.Clock.Now()
}

func TestEventsAloneDoNotReadTheClock(t *testing.T) {
	clock := &countingClock{Clock: benbjohnson.NewMock()}
	q := queue.New(config{Clock: clock})
	clock.reads = 0
	q.Add("a")
	q.Finish(take(t, q).Key, nil)
	want(t, "reads of the clock", clock.reads, 0)
}

// On one processor, the second worker takes the timer over before the first, who has
// heard it ring, gets the lock.
func TestAnEventThatItsKeyHasAlreadyDoesNotReadTheClock(t *testing.T) {
	clock := &countingClock{Clock: clocktesting.NewFakeClock(time.Now())}
	q := queue.New(config{Clock: clock, Group: tenant, Observe: func(queue.Transition[string]) {}})
	edit := q.Trigger("edit").WithPriority(1)
	edit.Add("a/1")
	clock.reads = 0
	edit.Add("a/1")
	edit.WithPriority(0).Add("a/1")
	want(t, "readings of the clock", clock.reads, 0)
}

func TestAWorkerDoesNotWaitOnATimerThatHasRungForAnother(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for range 20 {
		synctest.Test(t, func(t *testing.T) {
			q, clock := onFakeClock(config{})
			defer q.ShutDown()
			var served atomic.Int32
			work := func() {
				q.Run(t.Context(), 1, func(context.Context, queue.Work[string]) error { served.Add(1); return nil })
			}
			q.AddAfter("far", time.Hour)
			go work()
			synctest.Wait()
			q.AddAfter("a", time.Second)
			q.AddAfter("b", time.Second)
			synctest.Wait()
			go func() {
				clock.Step(time.Second)
				work()
			}()
			synctest.Wait()
			clock.Step(2 * time.Hour)
			synctest.Wait()
			want(t, "runs", served.Load(), 3)
		})
	}
}
