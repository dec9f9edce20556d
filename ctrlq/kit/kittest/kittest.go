package kittest

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A Controller calls a reconciler as a real one would, on real queues whose clock stands
// still at the time of New. It keeps no goroutine, and is not safe for concurrent use.
type Controller[K comparable] struct {
	reconciler reconcile.TypedReconciler[K]
	clock      stoppedClock
	queues     map[K]*control.Controller[K] // one for each key, so that no other is ever ahead of it
	slots      slots.Set
}

// New returns a Controller for r, whose context works with kit.RunFrom. It panics if r is nil.
func New[K comparable](r reconcile.TypedReconciler[K]) *Controller[K] {
	if r == nil {
		panic("kittest: the reconciler is nil")
	}
	return &Controller[K]{reconciler: r, clock: stoppedClock(time.Now()), queues: map[K]*control.Controller[K]{}}
}

// An Outcome is what a run returned, and what is planned for its key afterwards.
type Outcome struct {
	Result reconcile.Result
	Err    error

	// Deadlines has the time left on each timer, from this run or an earlier one: the named
	// deadlines, "poll", "requeue" and "retry". One that is due already has 0.
	Deadlines map[string]time.Duration
	// Hold and GroupPause are the time left of each, or 0.
	Hold, GroupPause time.Duration

	// WakesOn has the objects that the key waits for, sorted, as in "Secret shop/token". None of them ever changes.
	WakesOn []string
	// Slots are those that it holds or waits for. The keys of one Controller share them, and one
	// whose places have been set aside has "slot" in the Reason of its next run.
	Slots slots.Status
}

// Reconcile runs key once for the given names, such as "edit" or "cleanup", or for "add"
// if there are none. A name uses up its pending deadline, and no hold or pause delays the
// run. As on a real controller, the Reason also has any name that is due already, and
// those of a failed run just before, and "delete" first drops what earlier runs have asked for.
// A panic in the reconciler reaches the caller.
func (c *Controller[K]) Reconcile(ctx context.Context, key K, reason ...string) (o Outcome) {
	q := c.queueOf(key)
	if len(reason) == 0 {
		reason = []string{"add"}
	}
	// A deletion comes first, as it drops what the key has.
	if slices.Contains(reason, "delete") {
		q.Hear(key, &control.Change{Before: &metav1.PartialObjectMetadata{}, Own: true}, true, 0)
	}
	if slices.Contains(reason, "create") {
		q.Hear(key, &control.Change{After: &metav1.PartialObjectMetadata{}, Own: true}, true, 0)
	}
	for _, name := range reason {
		q.Native.Trigger(name).After(key, 0, queue.Earliest)
	}
	q.Native.PauseGroup("", 0)
	o.Result, o.Err = c.work(ctx, q)

	o.WakesOn, o.Slots = q.Awaited(key), q.Holders.Explain(key)
	now, status := c.clock.Now(), q.Native.Explain(key)
	o.Deadlines = map[string]time.Duration{}
	for _, t := range status.Timers {
		o.Deadlines[t.Trigger] = t.When.Sub(now)
	}
	for _, name := range status.Pending.Names() {
		o.Deadlines[name] = 0
	}
	if status.Gate == "hold" {
		o.Hold = status.NotBefore.Sub(now)
	}
	for _, g := range q.Native.Groups() {
		o.GroupPause = max(g.PausedUntil.Sub(now), 0)
	}
	return o
}

func (c *Controller[K]) queueOf(key K) *control.Controller[K] {
	q := c.queues[key]
	if q == nil {
		q = control.New(control.Config[K]{Queue: queue.Config[K]{Clock: c.clock}, Slots: &c.slots})
		q.ExpectResults()
		q.ExpectLifecycle("")
		q.Start("", nil)
		c.queues[key] = q
	}
	return q
}

// work does what a controller's worker does.
func (c *Controller[K]) work(ctx context.Context, q *control.Controller[K]) (reconcile.Result, error) {
	key, _, _ := q.GetWithPriority()
	defer q.Done(key)
	result, err := q.Reconcile(ctx, key, c.reconciler)
	if err == nil && (result.RequeueAfter > 0 || !result.Requeue) { //nolint:staticcheck // reconcilers still return it
		q.Forget(key)
	}
	return result, err
}

type stoppedClock time.Time

func (c stoppedClock) Now() time.Time                     { return time.Time(c) }
func (stoppedClock) After(time.Duration) <-chan time.Time { return nil }
