package kit_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// toApp runs "app" for each object: at once, or after the delay that is the object's name.
var toApp = handler.Funcs{
	CreateFunc: func(_ context.Context, e event.CreateEvent, q requests) { addApp(e.Object, q) },
	UpdateFunc: func(_ context.Context, e event.UpdateEvent, q requests) { addApp(e.ObjectNew, q) },
}

func addApp(o client.Object, q requests) {
	d, _ := time.ParseDuration(o.GetName())
	q.AddAfter(request("app"), d)
}

// causing starts a controller whose runs take a second, and returns what each has said of its causes.
func (s *stage) causing(play script) *[]string { return s.causingOn(kit.ControllerManagedBy(s), play) }

func (s *stage) causingOn(b *kit.Builder[reconcile.Request], play script) *[]string {
	said := new([]string)
	s.run(b.For(app("")).Watches(secret(""), toApp), func(ctx context.Context, name string, n int) (reconcile.Result, error) {
		if run := kit.RunFrom(ctx); name == "app" {
			*said = append(*said, fmt.Sprint(run.Causes(), map[bool]string{true: " unchanged"}[run.Unchanged()]))
			log.FromContext(ctx).Info("running")
		}
		time.Sleep(time.Second)
		return play(ctx, name, n)
	})
	return said
}

func (s *stage) wantSaid(said *[]string, want ...string) {
	s.t.Helper()
	if s.until(day); !slices.Equal(*said, want) {
		s.t.Errorf("the runs said %q, want %q", *said, want)
	}
}

func failing(runs ...int) script {
	return func(_ context.Context, _ string, n int) (r reconcile.Result, err error) {
		if slices.Contains(runs, n) {
			err = errDown
		}
		return r, err
	}
}

func TestCausesNameTheObjectInTheRetryTooAndInTheLog(t *testing.T) {
	var lines []string
	play(t, func(s *stage) {
		said := s.causing(failing(1))
		s.update(secret("seventh"))
		s.until(time.Minute)
		s.update(app("app"))
		s.wantSaid(said, "[Secret seventh]", "[Secret seventh]", "[Deployment app]")
	}, logging(&lines))
	if with, all := linesWith(lines, `"wakeqCauses":["Secret seventh"]`), linesWith(lines, "wakeqCauses"); len(with) != 2 || len(all) != 2 {
		t.Errorf("the log has %q", lines)
	}
}

func TestCausesAreTheLatestFewAndGoWithTheirRun(t *testing.T) {
	play(t, func(s *stage) {
		said := s.causing(nothing)
		s.update(secret("first"))
		for _, name := range strings.Fields("a b c d e f d") {
			s.update(secret(name))
		}
		s.update(app("app"))
		s.until(1500 * time.Millisecond)
		s.update(secret("last"))
		s.wantSaid(said, "[Secret first]", "[Deployment app Secret c Secret e Secret f Secret d]", "[Secret last]")
	})
}

func TestADelayedAddIsACauseOfTheRunThatItsTimeBrings(t *testing.T) {
	play(t, func(s *stage) {
		said := s.causing(nothing)
		s.update(secret("1h"))
		s.update(secret("now"))
		s.wantSaid(said, "[Secret now]", "[Secret 1h]")
	})
}

func TestADeletionDropsTheCausesThatAFailureHasLeftAndRemoveDropsAll(t *testing.T) {
	play(t, func(s *stage) {
		said := s.causing(func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
			if n == 3 {
				kit.RunFrom(ctx).Remove()
			}
			return failing(1)(ctx, "", n)
		})
		s.update(secret("old"))
		s.until(time.Second)
		s.delete(app("app"))
		s.until(time.Minute)
		s.update(secret("1h"))
		s.create(app("app"))
		s.until(2 * time.Minute)
		s.update(secret("2h"))
		s.wantSaid(said, "[Secret old]", "[Deployment app]", "[Deployment app]", "[Secret 2h]")
	})
}

func TestUnchangedIsForListsAndResyncsOfAnyKindAndNothingElse(t *testing.T) {
	play(t, func(s *stage) {
		s.listed(app("app"))
		s.listed(secret("a"))
		said := s.causing(failing(6))
		for i, events := range []func(){
			func() { s.resync(app("app")) },
			func() { s.resync(secret("a")); s.update(secret("b")); s.resync(secret("c")) },
			func() {
				s.update(secret("10s"))
				s.until(s.now() + 9500*time.Millisecond)
				s.resync(app("app"))
				s.resync(secret("a"))
			},
		} {
			s.until(time.Duration(i+1) * time.Minute)
			events()
		}
		s.wantSaid(said,
			"[Deployment app Secret a] unchanged", "[Deployment app] unchanged",
			"[Secret a] unchanged", "[Secret b Secret c]",
			"[Deployment app] unchanged", "[Secret 10s Secret a]", "[Secret 10s Secret a]")
	})
}

func TestAResyncOfAFailingKeyIsNotUnchangedWhetherOrNotTheLimiterCounts(t *testing.T) {
	for _, limiter := range []workqueue.TypedRateLimiter[reconcile.Request]{nil, flatLimiter{}} {
		play(t, func(s *stage) {
			s.listed(app("app"))
			said := s.causingOn(kit.ControllerManagedBy(s).WithOptions(controller.Options{RateLimiter: limiter}), failing(1))
			s.until(time.Second)
			s.resync(app("app"))
			s.wantSaid(said, "[Deployment app] unchanged", "[Deployment app]")
		})
	}
}

// A flatLimiter counts no failures, as a bucket does not.
type flatLimiter struct{}

func (flatLimiter) When(reconcile.Request) time.Duration { return time.Minute }
func (flatLimiter) Forget(reconcile.Request)             {}
func (flatLimiter) NumRequeues(reconcile.Request) int    { return 0 }

func TestAResyncThatInterruptsAChangeIsNotUnchanged(t *testing.T) {
	play(t, func(s *stage) {
		interruptible := kit.ControllerManagedBy(s).WithQueueConfig(queueConfig{Interrupts: []string{"Secret"}})
		said := s.causingOn(interruptible, func(ctx context.Context, _ string, _ int) (reconcile.Result, error) {
			return reconcile.Result{}, ctx.Err()
		})
		s.update(secret("a"))
		s.resync(secret("b"))
		s.wantSaid(said, "[Secret a]", "[Secret a Secret b]")
	})
}

func TestWaitedIsTheTimeFromTheEventToTheRun(t *testing.T) {
	play(t, func(s *stage) {
		var kept kit.Run
		var waited []time.Duration
		s.causing(func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			waited = append(waited, kept.Waited())
			kept = kit.RunFrom(ctx)
			waited = append(waited, kept.Waited())
			return r, nil
		})
		s.create(app("blocker"))
		s.until(300 * time.Millisecond)
		s.create(app("app"))
		if s.until(time.Hour); !slices.Equal(waited, []time.Duration{0, 0, 0, 700 * time.Millisecond}) {
			t.Errorf("the runs had waited %v", waited)
		}
	})
}
