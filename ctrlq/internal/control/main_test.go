package control

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ratelimit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a started Controller on synctest's clock, whose retries take 1s, 2s, 4s and so on.
type rig struct {
	*Controller[string]
	t     *testing.T
	epoch time.Time
}

var byDefault = Config[string]{}

func play(t *testing.T, cfg Config[string], story func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{New(cfg), t, time.Now()}
		r.Start("", ratelimit.Exponential[string](time.Second, time.Hour, 0))
		defer r.ShutDown()
		story(r)
	})
}

// An Add is AddOpts with no pointer.
type Add struct {
	After       time.Duration
	RateLimited bool
	Priority    int
	HasPriority bool
}

func (c *Controller[K]) Enqueue(a Add, keys ...K) {
	o := priorityqueue.AddOpts{After: a.After, RateLimited: a.RateLimited}
	if a.HasPriority || a.Priority != 0 {
		o.Priority = &a.Priority
	}
	c.AddWithOpts(o, keys...)
}

// returning is a wrapped reconciler's run of "k".
func returning(result reconcile.Result, err error, meanwhile ...step) step {
	return func(r *rig) {
		_, _ = r.Reconcile(r.t.Context(), "k", reconcile.TypedFunc[string](func(context.Context, string) (reconcile.Result, error) {
			r.do(meanwhile)
			return result, err
		}))
	}
}

// A step is one call on the queue for the key "k".
type step func(*rig)

func forget(r *rig) { r.Forget("k") }
func done(r *rig)   { r.Done("k") }
func add(a Add) step {
	return func(r *rig) { r.Enqueue(a, "k") }
}

// What a worker calls after each outcome.
var (
	empty    = []step{forget, done}
	failure  = []step{add(Add{RateLimited: true, HasPriority: true}), done}
	terminal = []step{done}
)

func requeueAfter(d time.Duration) []step {
	return []step{forget, add(Add{After: d, HasPriority: true}), done}
}

func (r *rig) do(calls []step) {
	for _, c := range calls {
		c(r)
	}
}

// begin hands "k" out for an event.
func (r *rig) begin() {
	r.Enqueue(Add{}, "k")
	r.Get()
}

// run is a whole run of "k" for an event.
func (r *rig) run(outcome []step) {
	r.begin()
	r.do(outcome)
}

// rest serves with empty Results all that is left to run, and describes each run.
func (r *rig) rest() (runs []string) {
	defer time.AfterFunc(1000*time.Hour, r.ShutDown).Stop()
	for {
		key, priority, shutdown := r.GetWithPriority()
		if shutdown {
			return runs
		}
		r.mu.Lock()
		run := fmt.Sprint(time.Since(r.epoch), " ", r.find(key).run.Reason)
		r.mu.Unlock()
		if priority != 0 {
			run += fmt.Sprint(" at ", priority)
		}
		runs = append(runs, run)
		r.Forget(key)
		r.Done(key)
	}
}

func (r *rig) wantRest(want ...string) {
	r.t.Helper()
	if got := r.rest(); !slices.Equal(got, want) {
		r.t.Errorf("the runs were %q, want %q", got, want)
	}
}

func (r *rig) wantFailures(want int) {
	r.t.Helper()
	if got := r.NumRequeues("k"); got != want {
		r.t.Errorf("NumRequeues is %d, want %d", got, want)
	}
}
