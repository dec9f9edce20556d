//go:build !light

package ctrlq_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/internal/shadow"
	wakeq "github.com/wakeq/wakeq/workqueue"
)

// An auditedObject has a deadline, and is changed at random times.
type auditedObject struct {
	deadline time.Duration
	changes  map[time.Duration]error // what the run at that time returns
	runs     []time.Duration
}

// late returns how long after its deadline the object next ran.
func (o *auditedObject) late() (d time.Duration, ran bool) {
	i, _ := slices.BinarySearch(o.runs, o.deadline)
	if i == len(o.runs) {
		return 0, false
	}
	return o.runs[i] - o.deadline, true
}

// An auditStory is a way to write a controller.
type auditStory struct {
	// requeueAfter is the Result of a run that succeeds.
	requeueAfter func(o *auditedObject, now time.Duration) time.Duration
	errors       []error       // the outcomes of the runs that changes cause
	eventDelay   time.Duration // handlers pass changes on with this delay
	byHandler    bool          // the handler sets the deadline
}

// play runs controller-runtime's own loop for an hour, on 20 random objects.
func (s auditStory) play(t *testing.T, seed uint64, opts controller.TypedOptions[int], report *audit.Report) (objects []*auditedObject, runs int64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for range 20 {
		o := &auditedObject{deadline: time.Duration(600+rng.IntN(1800))*time.Second + time.Millisecond, changes: map[time.Duration]error{}}
		for range rng.IntN(4) {
			o.changes[time.Duration(1+rng.IntN(360))*10*time.Second] = s.errors[rng.IntN(len(s.errors))]
		}
		objects = append(objects, o)
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		opts.Logger = logr.Discard()
		opts.Reconciler = reconcile.TypedFunc[int](func(_ context.Context, key int) (reconcile.Result, error) {
			o, now := objects[key], time.Since(start)
			o.runs = append(o.runs, now)
			runs++
			if err := o.changes[now]; err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: s.requeueAfter(o, now)}, nil
		})
		c, err := controller.NewTypedUnmanaged(unique("audited"), opts)
		if err != nil {
			t.Fatal(err)
		}
		err = c.Watch(source.TypedFunc[int](func(_ context.Context, q workqueue.TypedRateLimitingInterface[int]) error {
			for key, o := range objects {
				q.Add(key)
				if s.byHandler {
					time.AfterFunc(time.Second, func() { q.AddAfter(key, o.deadline-time.Second) })
				}
				for at := range o.changes {
					time.AfterFunc(at-s.eventDelay, func() { q.AddAfter(key, s.eventDelay) })
				}
			}
			return nil
		}))
		if report != nil {
			err = errors.Join(err, ctrlq.Audit(report, c))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour+time.Minute)
		defer cancel()
		if err := errors.Join(err, c.Start(ctx)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second) // the goroutine of an older client-go's queue leaves only at a tick
	})
	return objects, runs
}

func TestTheAuditChangesNothingAndCountsWhatTheSwapChanges(t *testing.T) {
	once := func(o *auditedObject, now time.Duration) time.Duration {
		if now == 0 {
			return o.deadline
		}
		return 0
	}
	always := func(o *auditedObject, now time.Duration) time.Duration { return max(o.deadline-now, 0) }
	poll := func(*auditedObject, time.Duration) time.Duration { return 7*time.Minute + time.Second/3 }
	none := func(*auditedObject, time.Duration) time.Duration { return 0 }
	tomorrow := func(*auditedObject, time.Duration) time.Duration { return 24 * time.Hour }
	failed := errors.New("down")
	terminal := reconcile.TerminalError(failed)

	const nothing = shadow.Causes
	for _, c := range []struct {
		name string
		auditStory
		onPriorityQueue, onClientGo shadow.Cause // what deadlines are lost to
	}{
		{"set once, then errors", auditStory{requeueAfter: once, errors: []error{failed}}, shadow.ByError, shadow.ByError},
		{"set once, then empty Results", auditStory{requeueAfter: once, errors: []error{nil}}, shadow.ByEmptyResult, nothing},
		{"set once, then delayed events", auditStory{requeueAfter: once, errors: []error{nil}, eventDelay: time.Second}, shadow.ByNearerDeadline, nothing},
		{"set by a handler, then events", auditStory{requeueAfter: tomorrow, errors: []error{nil}, byHandler: true}, shadow.ByEvent, nothing},
		{"set on every run, with terminal errors", auditStory{requeueAfter: always, errors: []error{nil, terminal}}, shadow.ByError, nothing},
		{"set on every run, with errors", auditStory{requeueAfter: always, errors: []error{nil, failed}}, nothing, nothing},
		{"a poll, with errors", auditStory{requeueAfter: poll, errors: []error{nil, failed}}, nothing, nothing},
		{"no deadlines", auditStory{requeueAfter: none, errors: []error{nil, failed, terminal}}, nothing, nothing},
	} {
		for _, priorities := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, UsePriorityQueue %v", c.name, priorities), func(t *testing.T) {
				if priorities && oldest {
					t.Skip("v0.22's priority queue leaves its workers blocked at shutdown")
				}
				stock := controller.TypedOptions[int]{UsePriorityQueue: &priorities}
				swap, cause := stock, c.onPriorityQueue
				swap.NewQueue = ctrlq.NewQueue[int]
				if !priorities {
					cause = c.onClientGo
					swap.NewQueue = func(_ string, l workqueue.TypedRateLimiter[int]) workqueue.TypedRateLimitingInterface[int] {
						return wakeq.NewTypedRateLimitingQueue(l)
					}
				}
				for seed := range uint64(2) {
					report := new(audit.Report)
					before, runsBefore := c.play(t, seed, stock, nil)
					if audited, _ := c.play(t, seed, stock, report); !reflect.DeepEqual(audited, before) {
						t.Fatalf("seed %d: the audit has changed the runs", seed)
					}
					after, runsAfter := c.play(t, seed, swap, nil)

					want := keptBySwap(before, after)
					if (want.Deadlines > 0) != (cause != nothing) {
						t.Fatalf("seed %d: the swap keeps %d deadlines", seed, want.Deadlines)
					}
					s := (*shadow.Set)(report).Summaries()[0]
					ok := s.Runs == runsBefore && s.ExtraRuns == runsAfter-runsBefore &&
						strings.Contains(report.String(), "gains nothing") == (cause == nothing)
					for by, got := range s.Lost {
						if shadow.Cause(by) == cause {
							ok = ok && got.Deadlines == want.Deadlines && got.RanLate == want.RanLate && got.Latest == want.Latest
						} else {
							ok = ok && got.Deadlines == 0
						}
					}
					if !ok {
						t.Fatalf("seed %d: the swap takes %d runs to %d, and keeps %+v; the audit says:\n%s", seed, runsBefore, runsAfter, want, report)
					}
				}
			})
		}
	}
}

// keptBySwap counts the objects that run at their deadline only after the swap.
func keptBySwap(before, after []*auditedObject) (kept shadow.Loss) {
	for key := range before {
		lateBefore, ranBefore := before[key].late()
		lateAfter, ranAfter := after[key].late()
		if ranBefore && lateBefore == 0 || !ranAfter || lateAfter > 0 {
			continue
		}
		kept.Deadlines++
		if ranBefore {
			kept.RanLate, kept.Latest = kept.RanLate+1, max(kept.Latest, lateBefore)
		}
	}
	return kept
}

func idleController(t *testing.T, opts controller.TypedOptions[int]) controller.TypedController[int] {
	opts.Reconciler = reconcile.TypedFunc[int](func(context.Context, int) (reconcile.Result, error) { return reconcile.Result{}, nil })
	c, err := controller.NewTypedUnmanaged(unique("idle"), opts)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAuditNamesAMistakeInSetUp(t *testing.T) {
	started := idleController(t, controller.TypedOptions[int]{NewQueue: ctrlq.NewQueue[int]})
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := started.Start(ctx); err != nil {
			t.Fatal(err)
		}
	})
	report := new(audit.Report)
	for _, c := range []struct {
		want string
		err  error
	}{
		{"report is nil", ctrlq.Audit(nil, idleController(t, controller.TypedOptions[int]{}))},
		{"from controller.New, not <nil>", ctrlq.Audit[int](report, nil)},
		{"from controller.New, not reconcile.TypedFunc[int]", ctrlq.Audit(report, reconcile.TypedFunc[int](nil))},
		{"before it starts", ctrlq.Audit(report, started)},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want an error that says %q", c.err, c.want)
		}
	}
}
