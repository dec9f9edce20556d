package loop

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a started Queue on synctest's clock, whose retries take 1s, 2s, 4s and so on.
type rig struct {
	*Queue[string]
	t     *testing.T
	epoch time.Time
}

var replace = Config[string]{Requeue: queue.Replace}

func play(t *testing.T, cfg Config[string], story func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{New(cfg), t, time.Now()}
		r.Start(ratelimit.Exponential[string](time.Second, time.Hour, 0), nil)
		defer r.ShutDown()
		story(r)
	})
}

// A call is one call on the queue for the key "k".
type call func(*rig)

func forget(r *rig) { r.Forget("k") }
func done(r *rig)   { r.Done("k") }
func add(a Add) call {
	return func(r *rig) { r.Enqueue(a, "k") }
}

// What a worker calls after each outcome.
var (
	empty    = []call{forget, done}
	failure  = []call{add(Add{RateLimited: true, HasPriority: true}), done}
	terminal = []call{done}
)

func requeueAfter(d time.Duration) []call {
	return []call{forget, add(Add{After: d, HasPriority: true}), done}
}

func (r *rig) do(calls []call) {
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
func (r *rig) run(outcome []call) {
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
		var p Plan[string]
		r.Reconciling(key, &p)
		r.Returned(key, Result{})
		run := fmt.Sprint(time.Since(r.epoch), " ", p.Work.Reason)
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
