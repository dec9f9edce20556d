package kit_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// lagging keeps a handler behind its informer's cache, until ctx ends.
func lagging(ctx context.Context, lag func() time.Duration) predicate.Predicate {
	return predicate.NewPredicateFuncs(func(client.Object) bool {
		select {
		case <-ctx.Done():
		case <-time.After(lag()):
		}
		return true
	})
}

// A job is the operation of one object, which goes on whatever becomes of the operator, and ends if the object is deleted.
type job struct {
	slots   []slots.Slot
	takes   time.Duration
	endsAt  time.Time // zero until it has started
	trouble error     // of each run before it has started, until wellAt
	wellAt  time.Time

	// What this process has been told:
	holds, refused bool
	ready          bool          // its last run has been refused, so it would come if it were woken
	keptFor        time.Duration // for how long there has been room for it, in which no job has started
}

// A yard has the jobs of two controllers that share slots. It judges by what they are told, and never looks at the slots.
type yard struct {
	t     *testing.T
	world world

	mu   sync.Mutex
	rng  *rand.Rand
	bad  bool
	jobs map[types.UID]*job // of the objects that exist
	seen map[string]int
}

var yardSlots = []slots.Slot{{Name: "a", Limit: 1}, {Name: "b", Limit: 2}}

var yardKinds = []func(name string) client.Object{
	func(name string) client.Object { return app(name) },
	func(name string) client.Object { return secret(name) },
}

func (y *yard) roll(n int) int {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.rng.IntN(n)
}

func (y *yard) upTo(d time.Duration) time.Duration { return time.Duration(y.roll(5)) * d / 4 }

func (y *yard) count(slot slots.Slot, counts func(*job) bool) (n int) {
	for _, j := range y.jobs {
		if slices.Contains(j.slots, slot) && counts(j) {
			n++
		}
	}
	return n
}

func (j *job) inFlight() bool { return time.Now().Before(j.endsAt) }

// work is a run that has read the object with this UID, or none.
func (y *yard) work(run kit.Run, uid types.UID) (r reconcile.Result, err error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	j := y.jobs[uid]
	if j != nil {
		j.ready = false
	}
	if y.bad {
		switch y.rng.IntN(12) {
		case 0:
			panic(errDown)
		case 1:
			return r, errDown
		case 2:
			return r, queue.RetryAfter(2*time.Second, errDown)
		}
	}
	switch {
	case j == nil:
		return r, nil // it is for the kit to free a deleted object's places
	case j.inFlight():
		if !j.holds {
			y.seen["restored"]++
		}
		j.holds = true
		return reconcile.Result{RequeueAfter: time.Until(j.endsAt)}, run.Restore(j.slots...)
	case !j.endsAt.IsZero():
		j.holds = false
		run.Release()
		return r, nil
	case time.Now().Before(j.wellAt):
		if j.refused {
			y.seen["failed in line"]++
		}
		return r, j.trouble
	}
	if j.holds, err = run.Acquire(j.slots...); !j.holds {
		j.refused, j.ready = true, err == nil
		return r, err
	}
	j.refused, j.endsAt = false, time.Now().Add(j.takes)
	for _, slot := range j.slots {
		if n := y.count(slot, (*job).inFlight); n > slot.Limit {
			y.t.Errorf("%d are in flight in %v", n, slot)
		}
		y.count(slot, func(other *job) bool { other.keptFor = 0; return false })
	}
	return reconcile.Result{RequeueAfter: j.takes}, nil
}

// inspect follows a time d in which the process has been up. A place may stand empty for a job that needs others too.
func (y *yard) inspect(d time.Duration) {
	y.mu.Lock()
	defer y.mu.Unlock()
	taken := func(slot slots.Slot) bool {
		return y.count(slot, func(j *job) bool { return j.holds || j.refused && len(j.slots) > 1 }) >= slot.Limit
	}
	for uid, j := range y.jobs {
		if j.keptFor += d; !j.ready || slices.ContainsFunc(j.slots, taken) {
			j.keptFor = 0
		}
		if j.keptFor == 20*time.Second {
			y.seen["kept waiting"]++
		}
		if j.keptFor == time.Minute+d {
			y.t.Errorf("a free place of %v has been kept from job %s for over a minute", j.slots, uid)
		}
	}
}

// startProcess returns once the informers are watching.
func (y *yard) startProcess(mode kit.Mode) (stop func()) {
	s := &stage{t: y.t}
	ctx, cancel := context.WithCancel(context.Background())
	mgr, err := kit.NewManager(nowhere, y.world.options(), kit.WithMode(mode))
	s.check(err)
	for _, kind := range yardKinds {
		s.check(builder.ControllerManagedBy(mgr).
			For(kind(""), builder.WithPredicates(lagging(ctx, func() time.Duration { return y.upTo(2 * time.Second) }))).
			WithOptions(controller.Options{MaxConcurrentReconciles: 1 + y.roll(3)}).
			Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				o := kind("")
				o.SetUID("")
				_ = mgr.GetCache().Get(ctx, req.NamespacedName, o) // one that is not found has no job
				time.Sleep(y.upTo(time.Second / 2))
				return y.work(kit.RunFrom(ctx), o.GetUID())
			})))
	}
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	time.Sleep(time.Second)
	return func() {
		cancel()
		s.check(<-stopped)
		y.mu.Lock()
		defer y.mu.Unlock()
		for _, j := range y.jobs {
			j.holds, j.refused, j.ready = false, false, false
		}
	}
}

// change deletes an object, creates one, or does both. Or it makes one's runs fail.
func (y *yard) change(uid types.UID, wide bool) {
	o := yardKinds[y.roll(2)](strconv.Itoa(y.roll(6)))
	old := y.world.stored(o)
	y.mu.Lock()
	defer y.mu.Unlock()
	dice := y.rng.IntN(10)
	if old != nil && dice < 5 {
		j := y.jobs[old.GetUID()]
		j.trouble = []error{errDown, queue.RetryAfter(10*time.Minute, errDown)}[dice%2]
		j.wellAt, j.ready = time.Now().Add(10*time.Minute), false
		return
	}
	if old != nil {
		delete(y.jobs, old.GetUID())
		if dice < 9 { // or else the informer misses the deletion
			y.world.delete(old)
		}
		if dice == 5 {
			return
		}
	}
	j := &job{slots: yardSlots[dice%2:][:1], takes: time.Duration(10+y.rng.IntN(200)) * time.Second}
	if wide && y.rng.IntN(4) == 0 {
		j.slots = yardSlots
	}
	y.jobs[uid] = j
	o.SetUID(uid)
	y.world.put(o)
}

func (y *yard) play(mode kit.Mode, wide bool) {
	const tick, opening = 2 * time.Second, 70 * time.Second // the minute of the list, and the lag before that
	stop, upSince := y.startProcess(mode), time.Now()
	for i := range 1200 {
		switch dice := y.roll(200); {
		case dice == 0:
			stop()
			stop, upSince = y.startProcess(mode), time.Now()
		case dice < 25:
			y.change(types.UID(strconv.Itoa(i)), wide)
		}
		if time.Sleep(tick); time.Since(upSince) > opening {
			y.inspect(tick)
		}
	}
	y.mu.Lock()
	y.bad = false
	y.mu.Unlock()
	time.Sleep(2 * time.Hour)
	stop()
	time.Sleep(time.Minute) // for the stock queue's goroutines
	for uid, j := range y.jobs {
		if j.endsAt.IsZero() {
			y.t.Errorf("job %s was never served", uid)
		}
	}
}

func TestSlotsKeepTheirLimitsAndServeEveryWaiterSoonInRandomStories(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstTale; seed < *firstTale+*tales && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("tale=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				y := &yard{t: t, rng: rand.New(rand.NewPCG(seed, 3)), bad: true, jobs: map[types.UID]*job{}, seen: seen}
				y.play(modes[seed%3], seed%4 == 0)
			})
		})
	}
	t.Log(seen)
	for _, what := range []string{"restored", "failed in line", "kept waiting"} {
		if seen[what] < int(*tales)/4 {
			t.Errorf("the stories have %q only %d times", what, seen[what])
		}
	}
}
