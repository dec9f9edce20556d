package kit_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

var onEdits = queueConfig{Interrupts: []string{"edit"}}

func TestWhatARunStartsOutlivesItAndEndsWithTheManager(t *testing.T) {
	var ended atomic.Int32
	play(t, func(s *stage) {
		a := app("app")
		s.run(s.controller().WithQueueConfig(onEdits), func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			if name == "app" && n == 1 {
				done := ctx.Done() // and not the context, which nobody then has
				go func() {
					<-done
					ended.Add(1)
				}()
				context.AfterFunc(ctx, func() { ended.Add(1) })
				return r, nil
			}
			time.Sleep(time.Second)
			return r, nil
		})
		s.create(a)
		s.update(a)
		s.update(a, edited)
		runtime.GC()
		if s.until(time.Hour); ended.Load() != 0 {
			t.Error("the end of the run, or the interrupt of a later one, has cancelled its context")
		}
	})
	if ended.Load() != 2 {
		t.Errorf("the manager's end has reached %d of 2 contexts", ended.Load())
	}
}

func TestARunCanHaveOnlyItsWorkInterrupted(t *testing.T) {
	play(t, func(s *stage) {
		a, statuses := app("app"), 0
		s.run(s.controller().WithQueueConfig(onEdits), func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			if name != "app" || n > 1 {
				return r, nil
			}
			work := kit.RunFrom(ctx).Interruptible(ctx)
			<-work.Done()
			if time.Sleep(time.Second); ctx.Err() == nil && errors.Is(context.Cause(work), queue.ErrInterrupted) {
				statuses++
			}
			return r, work.Err()
		})
		s.create(a)
		s.update(a, edited)
		s.until(time.Hour)
		if s.wantRuns("0s create", "1s create+edit+retry"); statuses != 1 {
			t.Error("the run could not write its status")
		}
	})
}

func TestTheReasonsKeyInTheLogCannotCollide(t *testing.T) {
	for _, r := range onRoutes {
		var lines []string
		playUnder(t, r.newManager, func(s *stage) {
			s.runEither(r.kitBuilder, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
				log.FromContext(ctx).Info("drifted", "reason", "X")
				return r, nil
			})
			s.create(app("app"))
		}, logging(&lines))
		if got := linesWith(lines, "drifted")[0]; !strings.HasSuffix(got, `"wakeqReason":"create","reason":"X"}`) {
			t.Errorf("with %s the line is %s", r.name, got)
		}
	}
}

func TestARunsErrIsSetOnlyOnceItsDoneIsClosedAndNeverChanges(t *testing.T) {
	play(t, func(s *stage) {
		a := app("app")
		s.run(s.controller().WithQueueConfig(onEdits), func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			if name == "app" && n == 1 {
				s.cache.of(a).handlers[0].OnUpdate(a, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "app", UID: a.UID, Generation: 2}})
				err := ctx.Err() // before any other goroutine has heard of the interrupt
				select {
				case <-ctx.Done():
				default:
					t.Errorf("Err is %v, and Done is open", err)
				}
				if !errors.Is(err, context.Canceled) || !errors.Is(context.Cause(ctx), queue.ErrInterrupted) {
					t.Errorf("Err is %v, and the cause %v", err, context.Cause(ctx))
				}
			}
			return r, nil
		})
		s.create(a)
	})
	// A run that has timed out keeps that error, though an interrupt follows.
	play(t, func(s *stage) {
		a := app("app")
		s.run(s.controller().WithOptions(controller.Options{ReconciliationTimeout: time.Second}).WithQueueConfig(onEdits), func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			if name == "app" && n == 1 {
				time.Sleep(time.Minute)
				if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
					t.Errorf("Err has become %v", ctx.Err())
				}
			}
			return r, nil
		})
		s.create(a)
		s.until(2 * time.Second)
		s.update(a, edited)
		s.until(time.Hour)
	})
}

func TestRemoveDropsTheRunsOwnDeadlinesAndKeepsWhatAHandlerHasAskedForMeanwhile(t *testing.T) {
	playUnder(t, kitManager(), func(s *stage) {
		s.check(builder.ControllerManagedBy(s).For(app("")).Watches(secret(""), toApp).Complete(s.recorded(func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			run := kit.RunFrom(ctx)
			run.After("check", time.Minute, queue.Replace)
			run.Poll(time.Minute)
			time.Sleep(time.Second)
			run.Remove()
			return r, nil
		})))
		s.start()
		s.create(app("app"))
		s.create(secret("1h"))
		s.until(day)
		s.wantRuns("0s create", "1h0m0s Secret")
	})
}

func TestAShorterPauseDoesNotCutATenantsBanShort(t *testing.T) {
	playUnder(t, kitManager(), func(s *stage) {
		s.runEither(false, func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			if d, err := time.ParseDuration(name); err == nil {
				time.Sleep(time.Hour/d*time.Millisecond + time.Millisecond)
				kit.RunFrom(ctx).PauseGroup(d)
			}
			return r, nil
		})
		s.create(app("1h"))
		s.create(app("5s"))
		s.until(time.Second)
		s.create(app("app"))
		s.until(day)
		s.wantRuns("1h0m0.002s create")
	}, workers(2))
}

func TestOneDeadlineNameTooManyPanicsInEveryMode(t *testing.T) {
	for _, mode := range modes {
		playUnder(t, kitManager(kit.WithMode(mode)), func(s *stage) {
			var set int
			var refusal any
			s.runEither(false, func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
				if name == "app" && n == 1 {
					defer func() { refusal = recover() }()
					for ; set < 100; set++ {
						kit.RunFrom(ctx).After(fmt.Sprint("step", set), time.Hour, queue.Replace)
					}
				}
				return r, nil
			})
			if s.create(app("app")); set != 18 || !strings.Contains(fmt.Sprint(refusal), "no room") {
				t.Errorf("in %v it could set %d, and then got %v", mode, set, refusal)
			}
		})
	}
}

func TestAnErrorThatCarriesItsDelayIsObeyedInEveryMode(t *testing.T) {
	for _, mode := range modes {
		for _, tune := range []func(*manager.Options){workers(1), fifo} {
			playUnder(t, kitManager(kit.WithMode(mode)), func(s *stage) {
				s.runEither(false, func(_ context.Context, _ string, n int) (r reconcile.Result, _ error) {
					return r, map[int]error{1: queue.RetryAfter(time.Minute, errDown), 2: errDown}[n]
				})
				s.create(app("app"))
				s.until(time.Hour)
				s.wantTimes("app", 0, time.Minute, time.Minute+5*time.Millisecond)
			}, tune)
		}
	}
}

func TestThePageHasAPanicsValueAndTakesARequeueForNoFailure(t *testing.T) {
	playUnder(t, kitManager(), func(s *stage) {
		s.check(kit.Install(s))
		s.runEither(false, func(_ context.Context, name string, n int) (reconcile.Result, error) {
			if name == "app" && n == 1 {
				panic("index 7 is out of range")
			}
			return reconcile.Result{Requeue: name == "finalized" && n == 1}, nil //nolint:staticcheck // reconcilers still return it
		})
		s.create(app("app"))
		s.create(app("finalized"))
		s.until(time.Second)
		if got := s.get("queue=deployment&key=/app"); !strings.Contains(got, "panicked: index 7 is out of range") {
			t.Errorf("the page says %s", got)
		}
		if got := s.get("queue=deployment&key=/finalized"); !strings.Contains(got, `"requeued"`) || strings.Contains(got, `"failed"`) {
			t.Errorf("the page says %s", got)
		}
	})
}

func TestReconcileOfTheBuiltControllerRunsTheReconcilerAndPlansNothing(t *testing.T) {
	play(t, func(s *stage) {
		var c controller.Controller
		c, err := s.controller().Build(s.recorded(func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
			if name == "outer" {
				_, err := c.Reconcile(ctx, request("app"))
				return reconcile.Result{}, reconcile.TerminalError(err)
			}
			if name == "app" {
				return planEverything(ctx)
			}
			return reconcile.Result{}, nil
		}))
		s.check(err)
		s.start()
		if _, err := c.Reconcile(s.t.Context(), request("app")); !errors.Is(err, errDown) {
			t.Errorf("the error is %v", err)
		}
		s.create(app("outer"))
		s.until(2 * day)
		if s.wantRuns("0s ", "0s "); len(s.runsOf("outer")) != 1 {
			t.Errorf("the caller has had the runs %v", s.runsOf("outer"))
		}
	})
}

func TestPauseGroupPausesTheGroupThatTheRunWasHandedOutFor(t *testing.T) {
	play(t, func(s *stage) {
		var moved atomic.Bool
		group := func(req reconcile.Request) string {
			return fmt.Sprint(req.Name == "new" || req.Name == "mover" && moved.Load())
		}
		s.run(s.controller().WithQueueConfig(queueConfig{Group: group}), func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			if name == "mover" {
				moved.Store(true)
				kit.RunFrom(ctx).PauseGroup(time.Minute)
			}
			return r, nil
		})
		for _, name := range []string{"mover", "app", "new"} {
			s.create(app(name))
		}
		s.until(time.Hour)
		if s.wantRuns("1m0s create"); s.runsOf("new")[0].at != 0 {
			t.Error("the key's new group was paused")
		}
	})
}

func TestNothingIsRecordedForThePageUnlessItIsInstalledAndItsErrorsCanBeRedacted(t *testing.T) {
	var formatted atomic.Int32
	fail := func(context.Context, string, int) (r reconcile.Result, _ error) {
		return r, reconcile.TerminalError(errors.New("token hunter2 has expired"))
	}
	play(t, func(s *stage) {
		s.check(kit.InstallWithFormatError(s, func(err error) string {
			formatted.Add(1)
			return strings.ReplaceAll(err.Error(), "hunter2", "***")
		}))
		s.run(s.controller(), fail)
		s.create(app("app"))
		if got := s.get("queue=deployment&key=/app"); !strings.Contains(got, "token *** has expired") || strings.Contains(got, "hunter2") {
			t.Errorf("the page says %s", got)
		}
	})
	formatted.Store(0)
	play(t, func(s *stage) {
		s.run(s.controller(), fail)
		if s.create(app("app")); formatted.Load() != 0 {
			t.Error("an error was recorded with no page")
		}
	})
}
