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

func TestTheReasonsKeyInTheLogCannotCollideUnderNewManager(t *testing.T) {
	for want, c := range map[string]struct {
		newManager func(manager.Options) (manager.Manager, error)
		withKit    bool
	}{
		`"reason":"create","reason":"X"`:      {stockManager, true},
		`"wakeqReason":"create","reason":"X"`: {kitManager(), true},
		`"wakeqReason":"add","reason":"X"`:    {kitManager(), false},
	} {
		var lines []string
		playUnder(t, c.newManager, func(s *stage) {
			s.runEither(c.withKit, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
				log.FromContext(ctx).Info("drifted", "reason", "X")
				return r, nil
			})
			s.create(app("app"))
		}, logging(&lines))
		if got := linesWith(lines, "drifted")[0]; !strings.HasSuffix(got, want+"}") {
			t.Errorf("the line is %s, and should end in %s", got, want)
		}
	}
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
