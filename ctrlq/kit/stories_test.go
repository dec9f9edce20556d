package kit_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

const day = 24 * time.Hour

// polling asks for a poll as each kind of reconciler would.
func polling(ctx context.Context, withKit bool, period time.Duration) reconcile.Result {
	if withKit {
		kit.RunFrom(ctx).Poll(period)
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: period}
}

func TestADeadlineSurvivesEventsErrorsAndEmptyResults(t *testing.T) {
	play(t, func(s *stage) {
		a := app("app")
		s.run(s.controller(), func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
			if n == 1 {
				kit.RunFrom(ctx).At("expiry", s.epoch.Add(time.Hour), queue.Replace)
				r.RequeueAfter = time.Minute
			}
			return r, map[int]error{3: errDown, 5: reconcile.TerminalError(errDown)}[n]
		})
		s.create(a)
		for at := range 3 {
			s.until(time.Duration(at+1) * time.Second)
			s.update(a, edited)
		}
		s.until(day)
		s.wantRuns("0s create", "1s edit", "2s edit", "2.005s edit+retry", "3s edit", "1m0s requeue", "1h0m0s expiry")
	})
}

// planEverything leaves a key with all that it could pass on, and fails.
func planEverything(ctx context.Context) (reconcile.Result, error) {
	run := kit.RunFrom(ctx)
	run.After("cleanup", day, queue.Earliest)
	run.Poll(time.Hour)
	run.Hold(day)
	return reconcile.Result{}, errDown
}

func TestAnObjectThatIsCreatedAgainRunsAtOnceAndInheritsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		recreate func(*stage, client.Object)
		options  []builder.ForOption
	}{
		"a deletion and a creation": {recreate: func(s *stage, o client.Object) { s.delete(o); s.create(o) }},
		"an update":                 {recreate: func(s *stage, o client.Object) { s.update(o, replaced) }},
		"an update that is filtered": {
			func(s *stage, o client.Object) { s.update(o, replaced) },
			[]builder.ForOption{builder.WithPredicates(predicate.GenerationChangedPredicate{})},
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				a, first := app("app"), 0
				b := kit.NewControllerManagedBy(s).For(a, c.options...).Watches(secret(""), self)
				s.run(b, func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
					switch {
					case first == 0 && !kit.RunFrom(ctx).Reason.Has("create"):
						return planEverything(ctx)
					case first == 0:
						first = n
						return r, errDown
					}
					return r, nil
				})
				s.create(secret("app"))
				s.until(time.Minute)
				c.recreate(s, a)
				s.until(2 * time.Minute)
				s.update(secret("app"))
				s.until(2 * day)
				s.runs = s.runs[first-1:]
				s.wantRuns("1m0s create", "1m0.005s create+retry", "2m0s Secret")
			})
		})
	}
}

func TestARunInProgressLeavesNothingToADeletedObject(t *testing.T) {
	for _, ending := range []script{
		func(ctx context.Context, _ string, _ int) (reconcile.Result, error) { return planEverything(ctx) },
		func(context.Context, string, int) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		},
	} {
		play(t, func(s *stage) {
			s.run(s.controller(), func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
				if n > 1 {
					return r, nil
				}
				time.Sleep(time.Second)
				return ending(ctx, name, n)
			})
			s.create(app("app"))
			s.delete(app("app"))
			s.until(2 * day)
			s.wantRuns("0s create", "1s delete")
		})
	}
}

func TestADeletionThatIsFilteredOutStillEndsAPoll(t *testing.T) {
	play(t, func(s *stage) {
		noDeletions := predicate.Funcs{DeleteFunc: func(event.DeleteEvent) bool { return false }}
		s.run(s.controller().WithEventFilter(noDeletions), func(ctx context.Context, name string, n int) (reconcile.Result, error) {
			if name == "app" && n == 1 {
				kit.RunFrom(ctx).Poll(time.Hour)
			}
			return reconcile.Result{}, nil
		})
		for _, name := range []string{"app", "idle"} {
			s.create(app(name))
			s.delete(app(name))
		}
		s.until(day)
		s.wantRuns("0s create", "0s delete")
		if runs := s.runsOf("idle"); len(runs) != 1 {
			t.Errorf("a key with nothing pending ran for a deletion that was refused: %v", runs)
		}
	})
}

func TestDeletedObjectsLeaveNoRunsAndNoKeys(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes long without optimisation")
	}
	objects := 50_000
	if _, newer := reflect.TypeFor[reconcile.Result]().FieldByName("Priority"); !newer {
		objects = 500 // the stock queue of controller-runtime v0.22 would take minutes
	}
	stock, ours := both(t, func(s *stage, withKit bool) int {
		s.check(kit.Install(s))
		for i := range objects {
			s.listed(app(fmt.Sprint(i)))
		}
		s.runEither(withKit, func(_ context.Context, _ string, n int) (r reconcile.Result, _ error) {
			if n == 1 {
				r.RequeueAfter = time.Hour
			}
			return r, nil
		})
		feed := s.cache.of(app(""))
		for _, o := range feed.listed {
			feed.handlers[0].OnDelete(o)
		}
		s.until(time.Second)
		if page := s.get(""); withKit && !strings.Contains(strings.ToLower(page), `"waiting":0,`) {
			t.Errorf("keys are left: %s", page)
		}
		s.until(61 * time.Minute)
		return len(s.runsOf("")) - 2*objects
	})
	if stock != 0 || ours != 0 {
		t.Errorf("%d later runs on stock and %d on the kit, want none", stock, ours)
	}
}

func TestAFixedSecretIsSeenAtOnceAndAnEditStartsTheBackoffAfresh(t *testing.T) {
	const fixed = 46 * time.Minute
	next := func(fix func(*stage)) (stock, ours [2]time.Duration) {
		return both(t, func(s *stage, withKit bool) (waits [2]time.Duration) {
			s.runEither(withKit, func(context.Context, string, int) (r reconcile.Result, _ error) { return r, errDown })
			s.create(app("app"))
			s.until(fixed)
			n := len(s.runsOf("app"))
			fix(s)
			s.until(fixed + 20*time.Minute)
			return [2]time.Duration{s.runsOf("app")[n].at - fixed, s.runsOf("app")[n+1].at - fixed}
		})
	}
	if stock, ours := next(func(s *stage) { s.update(secret("app")) }); ours != stock || ours[0] != 0 {
		t.Errorf("after the Secret the next runs came in %v on stock, and %v on the kit", stock, ours)
	}
	stock, ours := next(func(s *stage) { s.update(app("app"), edited) })
	if stock != [2]time.Duration{0, 1000 * time.Second} || ours != [2]time.Duration{0, 5 * time.Millisecond} {
		t.Errorf("after the edit the next runs came in %v on stock, and %v on the kit", stock, ours)
	}
}

func TestChangesPassPollsAndPollsAreNotStarved(t *testing.T) {
	const runTime = 100 * time.Millisecond
	type told struct {
		wait  time.Duration // of an event among 2,000 due polls
		polls int           // in a minute of endless events
	}
	stock, ours := both(t, func(s *stage, withKit bool) (got told) {
		for i := range 2000 {
			s.listed(app(fmt.Sprint(i)))
		}
		s.runEither(withKit, func(ctx context.Context, name string, n int) (reconcile.Result, error) {
			if n > 1 {
				time.Sleep(runTime)
			}
			if name == "app" {
				return reconcile.Result{}, nil
			}
			return polling(ctx, withKit, 10*time.Minute), nil
		})
		sent := 10*time.Minute + runTime/2
		s.until(sent)
		s.update(app("app"))
		s.until(sent + time.Second)
		got.wait = s.runsOf("app")[0].at - sent

		before := len(s.runsOf("")) - len(s.runsOf("app"))
		for i := range 1200 {
			s.update(app("app"))
			s.until(sent + time.Second + time.Duration(i)*runTime/2)
		}
		got.polls = len(s.runsOf("")) - len(s.runsOf("app")) - before
		return got
	})
	t.Logf("stock %+v, kit %+v", stock, ours)
	if ours.wait > stock.wait || ours.wait > runTime || ours.polls < 600/8-1 || ours.polls < stock.polls {
		t.Errorf("stock %+v, kit %+v", stock, ours)
	}
}

func TestAFailingAPIGetsAtMostOneCallMoreThanFromStockAndPollingGoesOn(t *testing.T) {
	for _, c := range []struct {
		outage            time.Duration
		events            int // for each object
		poll, fifo, edits bool
	}{
		{outage: time.Minute, events: 6}, {outage: time.Minute, events: 6, poll: true}, {outage: time.Minute, events: 6, fifo: true},
		{outage: time.Hour}, {outage: time.Hour, poll: true}, {outage: time.Hour, events: 100, poll: true},
		{outage: time.Minute, events: 6, edits: true},
	} {
		const from, period = 45 * time.Second, 30 * time.Second
		type told struct{ calls, polls int }
		stock, ours := both(t, func(s *stage, withKit bool) (got told) {
			for i := range 10 {
				s.listed(app(fmt.Sprint(i)))
			}
			s.runEither(withKit, func(ctx context.Context, _ string, _ int) (reconcile.Result, error) {
				r := polling(ctx, withKit && c.poll, period)
				switch now := time.Since(s.epoch); {
				case now >= from && now < from+c.outage:
					got.calls++
					return reconcile.Result{}, errDown
				case now >= from+c.outage+20*time.Minute:
					got.polls++
				}
				return r, nil
			})
			for e := range c.events {
				s.until(from + c.outage*time.Duration(e)/time.Duration(c.events))
				for i := range 10 {
					if c.edits {
						s.update(app(fmt.Sprint(i)), edited)
					} else {
						s.update(app(fmt.Sprint(i)))
					}
				}
			}
			s.until(from + c.outage + 30*time.Minute - 1)
			return got
		}, func(o *manager.Options) {
			o.Controller.UsePriorityQueue = map[bool]*bool{true: &no, false: &yes}[c.fifo]
		})
		t.Logf("%+v: stock %+v, kit %+v", c, stock, ours)
		allowed := stock.calls
		if c.edits {
			allowed = 660 // each starts the backoff afresh
		}
		if !c.poll && c.events > 0 {
			allowed += 10 // each object's RequeueAfter, which stock has lost
		}
		if ours.calls > allowed || ours.calls < 100 || ours.polls != 200 {
			t.Errorf("%+v: stock %+v, kit %+v", c, stock, ours)
		}
	}
}

func TestAWrapperThatDefersRunsLosesWhatAThrottleAHoldAndAPaceKeep(t *testing.T) {
	for name, c := range map[string]struct {
		config queueConfig
		hold   time.Duration
		want   []string
	}{
		"a wrapper":  {want: []string{"0s list", "500ms Secret", "1.5s requeue"}},
		"a throttle": {config: queueConfig{Throttle: queue.Throttle{Every: time.Second}}, want: []string{"0s list", "1s Secret", "10m0s requeue"}},
		"a hold":     {hold: time.Second, want: []string{"0s list", "1s Secret", "10m0s requeue"}},
		"a pace":     {config: queueConfig{Pace: rate.NewLimiter(1, 1)}, want: []string{"0s list", "1s Secret", "10m0s requeue"}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				s.listed(app("app"))
				s.run(s.controller().WithQueueConfig(c.config), func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
					kit.RunFrom(ctx).Hold(c.hold)
					if n == 1 {
						r.RequeueAfter = 10 * time.Minute
					} else if time.Since(s.epoch) < time.Second {
						r.RequeueAfter = time.Second
					}
					return r, nil
				})
				s.until(500 * time.Millisecond)
				s.update(secret("app"))
				s.until(time.Hour)
				s.wantRuns(c.want...)
			})
		})
	}
}

func TestEditsDeletionsAndDeadlinesPassEveryGate(t *testing.T) {
	play(t, func(s *stage) {
		gates := queueConfig{Debounce: queue.Debounce{Quiet: time.Hour}, Throttle: queue.Throttle{Every: time.Hour}, BackoffEvents: true}
		s.run(s.controller().WithQueueConfig(gates), func(ctx context.Context, _ string, n int) (reconcile.Result, error) {
			run := kit.RunFrom(ctx)
			if run.Hold(day); n == 1 {
				run.After("expiry", time.Minute, queue.Earliest)
				run.After("never", 2*time.Minute, queue.Earliest)
				return reconcile.Result{RequeueAfter: time.Second}, nil
			}
			run.Cancel("never")
			return reconcile.Result{}, nil
		})
		a := app("app")
		s.create(a)
		s.update(a)
		s.until(3 * time.Minute)
		s.update(a, edited)
		s.update(a, deleting)
		s.delete(a)
		s.wantRuns("0s create", "1m0s expiry+requeue+update", "3m0s edit", "3m0s deleting", "3m0s delete")
	})
}

func tenantOf(req reconcile.Request) string { return req.Name[:1] }

func TestAHangingTenantDoesNotTakeTheOthersWorkers(t *testing.T) {
	stock, ours := both(t, func(s *stage, withKit bool) (polls int) {
		for i := range 100 {
			s.listed(app(fmt.Sprint("hanging", i)))
			s.listed(app(fmt.Sprint("well", i)))
		}
		r := s.recorded(func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
			if name[0] == 'w' {
				return reconcile.Result{RequeueAfter: time.Minute}, nil
			}
			select {
			case <-time.After(30 * time.Second):
			case <-ctx.Done():
			}
			return reconcile.Result{}, errDown
		})
		options := controller.Options{MaxConcurrentReconciles: 8}
		if withKit {
			limits := func(string) queue.Limits { return queue.Limits{Running: 4} }
			s.check(s.controller().WithOptions(options).WithQueueConfig(queueConfig{Group: tenantOf, GroupLimits: limits}).Complete(r))
		} else {
			s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(options).Complete(r))
		}
		s.start()
		s.until(time.Hour - 1)
		for _, r := range s.runsOf("") {
			if r.name[0] == 'w' {
				polls++
			}
		}
		return polls
	})
	t.Logf("healthy polls: stock %d, kit %d", stock, ours)
	if ours != 6000 || stock > 3000 {
		t.Errorf("of 6,000 healthy polls stock made %d, and the kit %d", stock, ours)
	}
}

func TestPauseGroupStopsOnlyTheRunsTenant(t *testing.T) {
	play(t, func(s *stage) {
		s.run(s.controller().WithQueueConfig(queueConfig{Group: tenantOf}), func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			if name == "api" {
				kit.RunFrom(ctx).PauseGroup(time.Minute)
			}
			return r, nil
		})
		for _, name := range []string{"api", "app", "other"} {
			s.create(app(name))
		}
		if len(s.runsOf("other")) != 1 {
			t.Error("another tenant waits")
		}
		s.until(time.Hour)
		s.wantRuns("1m0s create")
	})
}

func TestAnEditInterruptsALongRunWhichIsNoFailure(t *testing.T) {
	var logged []string
	play(t, func(s *stage) {
		a := app("app")
		s.listed(a)
		s.run(s.controller().WithQueueConfig(queueConfig{Interrupts: []string{"edit"}}), func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			select {
			case <-time.After(10 * time.Minute):
				return r, nil
			case <-ctx.Done():
				return r, fmt.Errorf("applying: %w", ctx.Err())
			}
		})
		s.until(time.Minute)
		s.resync(a)
		s.until(150 * time.Second)
		s.update(a, edited)
		s.until(time.Hour)
		s.wantRuns("0s list", "2m30s edit+list+resync")
		if len(logged) > 0 {
			t.Errorf("the log has %q", logged)
		}
	}, func(o *manager.Options) {
		o.Logger = funcr.New(func(_, line string) {
			if strings.Contains(line, "Reconciler error") && strings.Contains(line, `"name"="app"`) {
				logged = append(logged, line)
			}
		}, funcr.Options{})
	})
}
