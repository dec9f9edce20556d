package kit_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/ctrlq/kit/kittest"
	"github.com/wakeq/wakeq/queue"
)

func TestKittestShowsWhatEachRunLeavesPlanned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var step func(kit.Run) (reconcile.Result, error)
		var reason string
		c := kittest.New(reconcile.TypedFunc[int](func(ctx context.Context, _ int) (reconcile.Result, error) {
			reason = kit.RunFrom(ctx).Reason.String()
			return step(kit.RunFrom(ctx))
		}))
		for _, s := range []struct {
			key    int
			reason []string
			step   func(kit.Run) (reconcile.Result, error)
			want   string
		}{
			{1, nil, func(run kit.Run) (reconcile.Result, error) {
				run.At("expiry", time.Now().Add(time.Hour), queue.Replace)
				run.After("drain", time.Second, queue.Replace)
				run.Hold(time.Minute)
				run.PauseGroup(2 * time.Minute)
				return reconcile.Result{RequeueAfter: day}, nil
			}, "add: <nil> map[drain:1s expiry:1h0m0s requeue:24h0m0s] 1m0s 2m0s"},
			{2, []string{"edit", "Secret"}, func(run kit.Run) (r reconcile.Result, _ error) {
				run.After("now", 0, queue.Earliest)
				return r, reconcile.TerminalError(errDown)
			}, "Secret+edit: terminal error: down map[now:0s] 0s 0s"},
			{1, []string{"drain"}, func(run kit.Run) (r reconcile.Result, _ error) {
				run.Cancel("requeue")
				return r, errDown
			}, "drain: down map[expiry:1h0m0s retry:5ms] 1m0s 0s"},
			{1, []string{"retry"}, func(run kit.Run) (r reconcile.Result, _ error) {
				run.Remove()
				return r, nil
			}, "drain+retry: <nil> map[] 0s 0s"},
		} {
			step = s.step
			o := c.Reconcile(t.Context(), s.key, s.reason...)
			if got := fmt.Sprintf("%s: %v %v %v %v", reason, o.Err, o.Deadlines, o.Hold, o.GroupPause); got != s.want {
				t.Errorf("got  %s\nwant %s", got, s.want)
			}
		}
	})
}

func TestAMistakeInsideReconcileIsAPanicThatNamesIt(t *testing.T) {
	inRun := func(fn func(kit.Run)) func() {
		return func() {
			kittest.New(reconcile.TypedFunc[int](func(ctx context.Context, _ int) (r reconcile.Result, _ error) {
				fn(kit.RunFrom(ctx))
				return r, nil
			})).Reconcile(t.Context(), 1)
		}
	}
	for want, mistake := range map[string]func(){
		`"resync" is built in`:  inRun(func(run kit.Run) { run.After("resync", time.Hour, queue.Replace) }),
		`"edit" is built in`:    inRun(func(run kit.Run) { run.Cancel("edit") }),
		"the name is empty":     inRun(func(run kit.Run) { run.At("", time.Now(), queue.Replace) }),
		"the reconciler is nil": func() { kittest.New[int](nil) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic was %q, want one that says %q", got, want)
				}
			}()
			mistake()
		}()
	}
}

func TestTheExamplesSetUpRunsOnAManager(t *testing.T) {
	play(t, func(s *stage) {
		s.check((&AppReconciler{}).SetupWithManager(s))
		s.start()
		if len(s.cache.asked) != 2 {
			t.Errorf("it watches %v", s.cache.asked)
		}
	})
}

func TestKittestsDeletionLeavesNoTimers(t *testing.T) {
	c := kittest.New(reconcile.TypedFunc[int](func(ctx context.Context, _ int) (r reconcile.Result, _ error) {
		if run := kit.RunFrom(ctx); !run.Reason.Has("delete") {
			run.Poll(time.Hour)
			run.After("expiry", day, queue.Replace)
			r.RequeueAfter = time.Minute
		}
		return r, nil
	}))
	if before, after := c.Reconcile(t.Context(), 1, "create"), c.Reconcile(t.Context(), 1, "delete"); len(before.Deadlines) != 3 || len(after.Deadlines) != 0 {
		t.Errorf("the deadlines were %v, and then %v", before.Deadlines, after.Deadlines)
	}
}

func TestARunThatNoControllerMadeDoesNothing(t *testing.T) {
	ctx := t.Context()
	if _, err := planEverything(ctx); !errors.Is(err, errDown) || kit.RunFrom(ctx).Reason.String() != "" || kit.RunFrom(ctx).Interruptible(ctx) != ctx {
		t.Errorf("the error is %v, and the run %v", err, kit.RunFrom(ctx))
	}
}
