package kit_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// outage fails from one time until another. The first run asks for one after requeue.
func (s *stage) outage(from, until, requeue time.Duration) script {
	return func(_ context.Context, _ string, n int) (r reconcile.Result, _ error) {
		if s.now() >= from && s.now() < until {
			return r, errDown
		}
		if n == 1 {
			r.RequeueAfter = requeue
		}
		return r, nil
	}
}

func backingOff(base, limit time.Duration) controller.Options {
	return controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](base, limit)}
}

// missedSchedule has a RequeueAfter due at 20m, an event at 12m, and runs that fail until 19m.
func (s *stage) missedSchedule(start func(script)) {
	start(s.outage(12*time.Minute, 19*time.Minute, 20*time.Minute))
	s.create(app("app"))
	s.until(12 * time.Minute)
	s.update(secret("app"))
	s.until(time.Hour)
}

func TestARequeueAfterDoesNotWaitForTheBackoffUnlessItIsGated(t *testing.T) {
	stock, ours := both(t, func(s *stage, withKit bool) time.Duration {
		s.missedSchedule(func(play script) { s.runEither(withKit, play) })
		return s.lastRun()
	})
	if stock.Truncate(time.Second) != 22*time.Minute+55*time.Second || ours != 20*time.Minute {
		t.Errorf("stock recovers at %v, and the kit at %v", stock, ours)
	}
	play(t, func(s *stage) {
		s.missedSchedule(func(play script) {
			s.run(s.controller().WithQueueConfig(queueConfig{GatedTimers: []string{"requeue"}}), play)
		})
		if s.lastRun() != stock {
			t.Errorf("with requeue in GatedTimers the kit recovers at %v", s.lastRun())
		}
	})
}

func TestADeadlinesFailureLeavesThePendingRetryAlone(t *testing.T) {
	play(t, func(s *stage) {
		s.run(s.controller().WithOptions(backingOff(time.Minute, time.Hour)), s.outage(time.Second, 4*time.Minute, 30*time.Second))
		s.create(app("app"))
		s.until(10 * time.Second)
		s.update(secret("app"))
		s.until(time.Hour)
		s.wantRuns("0s create", "10s Secret", "30s Secret+requeue", "1m10s Secret+requeue+retry", "3m10s Secret+requeue+retry", "7m10s Secret+requeue+retry")
	})
}

// blip fails ten events within half a second, and then no more.
func (s *stage) blip() {
	for i := range 10 {
		s.until(time.Duration(i) * 50 * time.Millisecond)
		s.update(secret("app"))
	}
	s.until(time.Hour)
}

func TestWithThePriorityQueueOffABlipEndsAtTheFirstRetry(t *testing.T) {
	play(t, func(s *stage) {
		s.run(s.controller().WithOptions(backingOff(time.Second, 7*time.Minute)), s.outage(0, 500*time.Millisecond, 0))
		if s.blip(); s.lastRun() != time.Second {
			t.Errorf("it recovers at %v", s.lastRun())
		}
	}, fifo)
}

func TestWithThePriorityQueueOffAFailingEventDoesNotPutTheRetryOff(t *testing.T) {
	stock, ours := both(t, func(s *stage, withKit bool) time.Duration {
		s.runEither(withKit, s.outage(0, 652*time.Second, 0))
		s.create(app("app"))
		s.until(650 * time.Second)
		s.update(secret("app"))
		s.until(time.Hour)
		return s.lastRun()
	}, fifo)
	if ours != stock || ours.Truncate(time.Second) != 655*time.Second {
		t.Errorf("stock recovers at %v, and the kit at %v", stock, ours)
	}
}

func TestAHandlersRateLimitedAddDoesNotHoldARequeueAfterBack(t *testing.T) {
	play(t, func(s *stage) {
		limited := handler.Funcs{CreateFunc: func(_ context.Context, _ event.CreateEvent, q requests) { q.AddRateLimited(request("app")) }}
		s.run(s.controller().Watches(ownedBy("", true), limited).WithOptions(backingOff(time.Minute, time.Hour)), s.outage(0, 0, 5*time.Second))
		s.create(app("app"))
		s.create(ownedBy("", true))
		s.until(time.Hour)
		s.wantRuns("0s create", "5s requeue")
	})
}

func TestWithThePriorityQueueOffAnAddAfterOfNoTimeCountsAsARetryAsOnStock(t *testing.T) {
	stock, ours := both(t, func(s *stage, withKit bool) float64 {
		before := sumOf(t, "workqueue_retries_total", "deployment")
		raw := source.Func(func(_ context.Context, q requests) error {
			q.AddAfter(request("app"), 0)
			q.Add(request("other"))
			return nil
		})
		if r := s.recorded(nothing); withKit {
			s.check(s.controller().WatchesRawSource(raw).Complete(r))
		} else {
			s.check(builder.ControllerManagedBy(s).For(app("")).WatchesRawSource(raw).Complete(r))
		}
		s.start()
		return sumOf(t, "workqueue_retries_total", "deployment") - before
	}, fifo)
	if stock != 1 || ours != 1 {
		t.Errorf("stock counts %v, and the kit %v", stock, ours)
	}
}

func TestADelayedAddDoesNotMergeIntoOneThatStockHasLost(t *testing.T) {
	playUnder(t, kitManager(), func(s *stage) {
		s.check(builder.ControllerManagedBy(s).For(app("")).Watches(secret(""), toApp).Complete(s.recorded(nothing)))
		s.start()
		s.create(secret("10m"))
		s.create(app("app"))
		s.create(secret("20m"))
		s.create(secret("30m")) // which merges into the second, as on stock
		s.until(day)
		s.wantRuns("0s create", "10m0s add", "20m0s Secret")
	})
}

func TestWithThePriorityQueueOffARetryOutlastsASuccessAsOnStockUnlessItWouldHoldAPoll(t *testing.T) {
	for polling, want := range map[bool][]time.Duration{false: {0, time.Second, time.Minute}, true: {0, time.Second, 11 * time.Second}} {
		play(t, func(s *stage) {
			s.run(s.controller().WithOptions(backingOff(time.Minute, time.Hour)), func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
				kit.RunFrom(ctx).Poll(map[bool]time.Duration{true: 10 * time.Second}[polling && n == 2])
				return r, map[int]error{1: errDown}[n]
			})
			s.create(app("app"))
			s.until(time.Second)
			s.update(app("app"))
			s.until(day)
			s.wantTimes("app", want...)
		}, fifo)
	}
}

func TestNoRunStartsOnceTheManagerHasStopped(t *testing.T) {
	for range 20 {
		playUnder(t, kitManager(), func(s *stage) {
			for i := range 50 {
				s.listed(app(fmt.Sprint(i)))
			}
			s.check(s.either(false, s.recorded(func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
				<-ctx.Done()
				return r, nil
			})))
			ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
			defer cancel()
			s.check(s.Start(ctx))
			if time.Sleep(time.Minute); len(s.runsOf("")) != 4 {
				t.Errorf("4 workers have made %d runs", len(s.runsOf("")))
			}
		}, fifo, workers(4))
	}
}

func TestWithThePriorityQueueOffTheKitStopsWithoutRunningWhatIsReady(t *testing.T) {
	stock, ours := both(t, func(s *stage, withKit bool) int {
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			s.listed(app(name))
		}
		r := s.recorded(func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			<-ctx.Done()
			time.Sleep(time.Millisecond)
			return r, nil
		})
		s.check(s.either(withKit, r))
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
		defer cancel()
		s.check(s.Start(ctx))
		time.Sleep(time.Minute)
		return len(s.runsOf(""))
	}, fifo)
	if stock != 5 || ours != 1 {
		t.Errorf("stock has run %d keys, and the kit %d", stock, ours)
	}
}
