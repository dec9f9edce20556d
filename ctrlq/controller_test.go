//go:build !light

package ctrlq_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq"
	wakeq "github.com/wakeq/wakeq/workqueue"
)

// A tenant is a typed request.
type tenant struct{ name string }

// drive runs controller-runtime's own loop for half an hour of synctest's time, with retries
// of a minute, and an event at each of the given times.
func drive(t *testing.T, opts controller.TypedOptions[tenant], eventTimes ...time.Duration) {
	opts.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[tenant](time.Minute, time.Hour)
	c, err := controller.NewTypedUnmanaged(unique("driven"), opts)
	if err != nil {
		t.Fatal(err)
	}
	err = c.Watch(source.TypedFunc[tenant](func(_ context.Context, q workqueue.TypedRateLimitingInterface[tenant]) error {
		for _, d := range eventTimes {
			time.AfterFunc(d, func() { q.Add(tenant{"a"}) })
		}
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	if err := c.Start(ctx); err != nil {
		t.Fatal(err)
	}
}

type outcome struct {
	after time.Duration
	err   error
}

var (
	errDown     = errors.New("down")
	errTerminal = reconcile.TerminalError(errDown)
	errPanic    = errors.New("panic instead")
)

func TestARequeueAfterOutlastsWhateverAnEventsRunReturns(t *testing.T) {
	poll := outcome{after: 10 * time.Minute}
	for name, c := range map[string]struct {
		second outcome // of the event at 1s, after the first run has returned poll
		want   string
	}{
		"an empty Result":              {outcome{}, "[0s 1s 10m0s]"},
		"an error":                     {outcome{err: errDown}, "[0s 1s 1m1s 10m0s]"},
		"a panic":                      {outcome{err: errPanic}, "[0s 1s 1m1s 10m0s]"},
		"a terminal error":             {outcome{err: errTerminal}, "[0s 1s 10m0s]"},
		"a later RequeueAfter":         {poll, "[0s 1s 10m1s]"},
		"a RequeueAfter with an error": {outcome{time.Second, errDown}, "[0s 1s 1m1s 10m0s]"},
		"a negative RequeueAfter":      {outcome{after: -1}, "[0s 1s 10m0s]"},
	} {
		for how, newQueue := range map[string]newQueue{"bare": ctrlq.NewQueue[tenant], "in a wrapper": hide(ctrlq.NewQueue[tenant])} {
			if got := runTimes(t, controller.TypedOptions[tenant]{NewQueue: newQueue}, []outcome{poll, c.second}, 0, time.Second); got != c.want {
				t.Errorf("%s, %s: the runs were at %s, want %s", name, how, got, c.want)
			}
		}
	}
}

// A hidden queue has no priorities to show.
type hidden[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
}

type newQueue = func(string, workqueue.TypedRateLimiter[tenant]) workqueue.TypedRateLimitingInterface[tenant]

func hide(inner newQueue) newQueue {
	return func(name string, l workqueue.TypedRateLimiter[tenant]) workqueue.TypedRateLimitingInterface[tenant] {
		return hidden[tenant]{inner(name, l)}
	}
}

// runTimes drives a reconciler that returns the outcomes in turn, and then empty Results.
func runTimes(t *testing.T, opts controller.TypedOptions[tenant], script []outcome, eventTimes ...time.Duration) string {
	var times []time.Duration
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		opts.Reconciler = reconcile.TypedFunc[tenant](func(context.Context, tenant) (reconcile.Result, error) {
			if times = append(times, time.Since(start)); len(times) > len(script) {
				return reconcile.Result{}, nil
			}
			o := script[len(times)-1]
			if errors.Is(o.err, errPanic) {
				panic(http.ErrAbortHandler) // the one value that is not logged
			}
			return reconcile.Result{RequeueAfter: o.after}, o.err
		})
		drive(t, opts, eventTimes...)
	})
	return fmt.Sprint(times)
}

func TestAFailingKeyRunsAsOnTheStockQueue(t *testing.T) {
	on, script := true, slices.Repeat([]outcome{{err: errDown}}, 100)
	times := func(newQueue newQueue) string {
		opts := controller.TypedOptions[tenant]{NewQueue: newQueue, UsePriorityQueue: &on}
		return runTimes(t, opts, script, 0, 30*time.Second, 4*time.Minute)
	}
	const want = "[0s 30s 2m30s 4m0s 12m0s 28m0s]"
	for name, newQueue := range map[string]newQueue{"stock": nil, "ctrlq": ctrlq.NewQueue[tenant], "ctrlq in a wrapper": hide(ctrlq.NewQueue[tenant])} {
		if got := times(newQueue); got != want {
			t.Errorf("%s: the runs were at %s, want %s", name, got, want)
		}
	}

}

func TestAPausedControllerRunsNothingAndLosesNothing(t *testing.T) {
	pausing := func(name string, l workqueue.TypedRateLimiter[tenant]) workqueue.TypedRateLimitingInterface[tenant] {
		q := ctrlq.NewQueue(name, l)
		pausable := q.(wakeq.Pausable)
		time.AfterFunc(time.Second, pausable.Pause)
		time.AfterFunc(10*time.Minute, pausable.Resume)
		time.AfterFunc(20*time.Minute, pausable.Pause) // until the shutdown
		return q
	}
	opts := controller.TypedOptions[tenant]{NewQueue: pausing}
	if got := runTimes(t, opts, []outcome{{after: time.Minute}}, 0, 25*time.Minute); got != "[0s 10m0s]" {
		t.Errorf("the runs were at %s", got)
	}
}
