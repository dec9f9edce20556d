package kittest

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/wait"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A Controller calls a reconciler as a real one would, on real queues whose clock stands
// still at the time of New. It starts no goroutine, and is not safe for concurrent use.
type Controller[K comparable] struct {
	reconciler reconcile.TypedReconciler[K]
	clock      stoppedClock
	assemblies map[K]*bridge.Assembly[K] // one for each key, so that no other is ever ahead of it
	waits      *wait.Waits[K]
}

// New returns a Controller for r, whose context works with kit.RunFrom and ctrlq.WorkFrom.
// It panics if r is nil.
func New[K comparable](r reconcile.TypedReconciler[K]) *Controller[K] {
	if r == nil {
		panic("kittest: the reconciler is nil")
	}
	c := &Controller[K]{reconciler: r, clock: stoppedClock(time.Now()), assemblies: map[K]*bridge.Assembly[K]{}}
	c.waits = wait.New(wait.Config[K]{Set: new(slots.Set), Lifecycle: true, Wake: func(key K, reason string, _ loop.Cause) {
		c.assemblies[key].Loop.Native.Trigger(reason).Add(key)
	}})
	return c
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
	a := c.assemblyOf(key)
	q := a.Loop
	if len(reason) == 0 {
		reason = []string{"add"}
	}
	// A deletion comes first, as it drops what the key has.
	for _, e := range []loop.Event{loop.Deleted, loop.Created} {
		if slices.Contains(reason, loop.EventNames[e]) {
			c.waits.Hear(key, e, true)
			q.Hear(key, e, true, 0)
		}
	}
	for _, name := range reason {
		q.Native.Trigger(name).After(key, 0, queue.Earliest)
	}
	q.Native.PauseGroup("", 0)
	o.Result, o.Err = c.work(bridge.InTest(ctx), a)

	o.WakesOn, o.Slots = c.waits.Objects(key), c.waits.Holders.Explain(key)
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

func (c *Controller[K]) assemblyOf(key K) *bridge.Assembly[K] {
	if c.assemblies[key] == nil {
		c.assemblies[key] = bridge.Assemble(loop.Config[K]{Kit: true, Lifecycle: true, Queue: queue.Config[K]{Clock: c.clock}}, bridge.ReasonKey)
		c.assemblies[key].Waits = c.waits
		c.assemblies[key].NewQueue("", nil)
	}
	return c.assemblies[key]
}

// work does what a controller's worker does.
func (c *Controller[K]) work(ctx context.Context, a *bridge.Assembly[K]) (reconcile.Result, error) {
	key, _, _ := a.Loop.GetWithPriority()
	defer a.Loop.Done(key)
	result, err := a.Reconcile(ctx, key, c.reconciler, nil)
	if err == nil && (result.RequeueAfter > 0 || !result.Requeue) { //nolint:staticcheck // reconcilers still return it
		a.Loop.Forget(key)
	}
	return result, err
}

type stoppedClock time.Time

func (c stoppedClock) Now() time.Time                     { return time.Time(c) }
func (stoppedClock) After(time.Duration) <-chan time.Time { return nil }
