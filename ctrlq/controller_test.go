//go:build !light

package ctrlq_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/queue"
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

func TestTheRealLoopGetsWhatEachOptionPromises(t *testing.T) {
	poll := outcome{after: 10 * time.Minute}
	for _, c := range []struct {
		name   string
		opt    ctrlq.Option
		second outcome // of the event at 1s, after the first run has returned poll
		want   []string
	}{
		{"an empty Result", nil, outcome{}, []string{"10m0s requeue"}},
		{"an error", nil, outcome{err: errDown}, []string{"1m1s add+retry", "10m0s requeue"}},
		{"a panic", nil, outcome{err: errPanic}, []string{"1m1s add+retry", "10m0s requeue"}},
		{"a terminal error", nil, outcome{err: errTerminal}, []string{"10m0s requeue"}},
		{"a later RequeueAfter", nil, poll, []string{"10m1s requeue"}},
		{"a RequeueAfter with an error", nil, outcome{time.Second, errDown}, []string{"1m1s add+retry", "10m0s requeue"}},
		{"a negative RequeueAfter", nil, outcome{after: -1}, []string{"10m0s requeue"}},
		{"EarliestRequeue", ctrlq.EarliestRequeue(), poll, []string{"10m0s requeue"}},
		{"EmptyResultCancels", ctrlq.EmptyResultCancels(), outcome{}, nil},
		{"AlwaysRequeue, an error", ctrlq.AlwaysRequeue(), outcome{5 * time.Minute, errDown}, []string{"1m1s add+retry", "5m1s requeue"}},
		{"AlwaysRequeue, a terminal error", ctrlq.AlwaysRequeue(), outcome{time.Second, errTerminal}, []string{"2s requeue"}},
		{"AlwaysRequeue, negative", ctrlq.AlwaysRequeue(), outcome{after: -1}, []string{"1s requeue"}},
	} {
		for _, how := range []struct{ wrapped, hidden bool }{{true, false}, {true, true}, {false, false}} {
			wrapped := how.wrapped
			if !wrapped && c.opt != nil {
				continue
			}
			synctest.Test(t, func(t *testing.T) {
				var runs []string
				start, script := time.Now(), []outcome{poll, c.second}
				opts := controller.TypedOptions[tenant]{NewQueue: ctrlq.NewQueue[tenant]}
				opts.Reconciler = reconcile.TypedFunc[tenant](func(ctx context.Context, _ tenant) (reconcile.Result, error) {
					if len(script) == 0 {
						runs = append(runs, fmt.Sprint(time.Since(start), " ", ctrlq.WorkFrom[tenant](ctx).Reason))
						return reconcile.Result{}, nil
					}
					o := script[0]
					if script = script[1:]; errors.Is(o.err, errPanic) {
						panic(http.ErrAbortHandler) // the one value that is not logged
					}
					return reconcile.Result{RequeueAfter: o.after}, o.err
				})
				want := slices.Clone(c.want)
				if wrapped {
					wq := ctrlq.New(queue.Config[tenant]{}, c.opt)
					opts.NewQueue, opts.Reconciler = wq.NewQueue, wq.Reconciler(opts.Reconciler)
				} else {
					for i, run := range want {
						want[i] = strings.SplitAfter(run, " ")[0]
					}
				}
				if how.hidden {
					opts.NewQueue = hide(opts.NewQueue)
				}
				drive(t, opts, 0, time.Second)
				if !slices.Equal(runs, want) {
					t.Errorf("%s, %+v: the runs were %q, want %q", c.name, how, runs, want)
				}
			})
		}
	}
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
			return reconcile.Result{RequeueAfter: o.after}, o.err
		})
		drive(t, opts, eventTimes...)
	})
	return fmt.Sprint(times)
}

// adapted makes the Adapter when the controller starts, inside synctest's bubble.
func adapted(cfg queue.Config[tenant], opts ...ctrlq.Option) newQueue {
	return func(name string, l workqueue.TypedRateLimiter[tenant]) workqueue.TypedRateLimitingInterface[tenant] {
		return ctrlq.New(cfg, opts...).NewQueue(name, l)
	}
}

func TestEmptyResultCancelsInsideAWrapperThatHidesPriorities(t *testing.T) {
	opts := controller.TypedOptions[tenant]{NewQueue: hide(adapted(queue.Config[tenant]{}, ctrlq.EmptyResultCancels()))}
	if got := runTimes(t, opts, []outcome{{after: time.Minute}}, 0, time.Second); got != "[0s 1s]" {
		t.Errorf("the runs were at %s", got)
	}
}

func TestUnderRetryPolicyReplaceAFailingKeyRunsAsOnTheStockQueue(t *testing.T) {
	on, script := true, slices.Repeat([]outcome{{err: errDown}}, 100)
	times := func(newQueue newQueue) string {
		opts := controller.TypedOptions[tenant]{NewQueue: newQueue, UsePriorityQueue: &on}
		return runTimes(t, opts, script, 0, 30*time.Second, 4*time.Minute)
	}
	replace := adapted(queue.Config[tenant]{RetryPolicy: queue.Replace})
	const want = "[0s 30s 2m30s 4m0s 12m0s 28m0s]"
	for name, newQueue := range map[string]newQueue{"stock": nil, "ctrlq": replace, "ctrlq in a wrapper": hide(replace)} {
		if got := times(newQueue); got != want {
			t.Errorf("%s: the runs were at %s, want %s", name, got, want)
		}
	}
	if got := times(ctrlq.NewQueue[tenant]); got != "[0s 30s 1m0s 3m0s 4m0s 7m0s 15m0s]" {
		t.Errorf("by default the runs were at %s", got)
	}
}

func TestEachRunsErrorIsInItsSample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		wq := ctrlq.New(queue.Config[tenant]{})
		wq.Queue().Measure(func(s queue.Sample[tenant]) {
			if s.From >= queue.Running && s.To < queue.Running {
				got = append(got, fmt.Sprint(s.Err))
			}
		})
		r := reconcile.TypedFunc[tenant](func(context.Context, tenant) (reconcile.Result, error) {
			if len(got) == 1 {
				panic(http.ErrAbortHandler)
			}
			return reconcile.Result{Requeue: len(got) == 2}, map[int]error{0: errDown, 3: errTerminal}[len(got)] //nolint:staticcheck // still in use
		})
		drive(t, controller.TypedOptions[tenant]{NewQueue: wq.NewQueue, Reconciler: wq.Reconciler(r)}, 0, 20*time.Minute)
		want := []string{"down", "the reconciler panicked", "the reconciler returned Requeue", "terminal error: down", "<nil>"}
		if !slices.Equal(got, want) {
			t.Errorf("the errors were %q, want %q", got, want)
		}
	})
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

func TestTheLoggerHasTheReasonAndAResultsPriorityIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		wq := ctrlq.New(queue.Config[tenant]{}, ctrlq.AlwaysRequeue(), ctrlq.EmptyResultCancels())
		r := reconcile.TypedFunc[tenant](func(ctx context.Context, _ tenant) (result reconcile.Result, _ error) {
			log.FromContext(ctx).Info("hello", "priority", ctrlq.WorkFrom[tenant](ctx).Priority)
			if priority := 7; len(lines) == 1 {
				if result.RequeueAfter = -1; !oldest {
					reflect.ValueOf(&result).Elem().FieldByName("Priority").Set(reflect.ValueOf(&priority))
				}
			}
			return result, nil
		})
		logger := funcr.New(func(_, line string) {
			if _, rest, ok := strings.Cut(line, `"reason"=`); ok {
				lines = append(lines, rest)
			}
		}, funcr.Options{})
		drive(t, controller.TypedOptions[tenant]{NewQueue: wq.NewQueue, Reconciler: wq.Reconciler(r), Logger: logger}, 0)
		want := []string{`"add" "priority"=0`, `"requeue" "priority"=7`}
		if oldest {
			want[1] = `"requeue" "priority"=0`
		}
		if !slices.Equal(lines, want) {
			t.Errorf("the log has %q, want %q", lines, want)
		}
	})
}
