package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
	"github.com/wakeq/wakeq/queue"
)

// A Run is one call of Reconcile: why it came, and the way to plan the key's later runs.
// Its methods take effect at once, whatever Reconcile goes on to return. Nothing but a PauseGroup
// outlasts a run during which the object has been deleted or created again. A Run that
// is kept after Reconcile has returned does not learn of a later deletion.
//
// In the modes Audit and Off the Reason and Causes are empty, Unchanged is false, and Hold and
// PauseGroup do nothing. A run that succeeds without Requeue then gets its nearest After, At or Poll
// as its RequeueAfter, if that is nearer. WakeOn and slots work in every Mode.
type Run struct {
	// Reason has the names that [Builder.For] lists, the kinds of owned and watched objects,
	// the names of deadlines, "poll", "requeue" for a RequeueAfter, "slot" and "retry". After
	// a failure it also has those of the failed run.
	Reason queue.Reason
	// Hot is whether one of the run's events found the throttle's bucket empty.
	Hot bool

	ctx     context.Context
	run     control.AnyRun // or nil
	foreign bool           // its controller is not the kit's
}

// RunFrom returns the run that ctx belongs to. If no controller has made ctx, as in a unit test, the
// Reason is empty and the methods do nothing; package kittest shows what they would do. Under a
// controller that the kit does not know they panic, or its polls would stop in silence.
func RunFrom(ctx context.Context) Run {
	r := control.RunFrom(ctx)
	if r == nil {
		return Run{foreign: controller.ReconcileIDFromContext(ctx) != ""}
	}
	reason, hot := r.Why()
	return Run{Reason: reason, Hot: hot, ctx: ctx, run: r}
}

func (r Run) planner() control.AnyRun {
	if r.foreign {
		panic("kit: this controller is not the kit's: make its manager with kit.NewManager, " +
			"give it no NewQueue, and if a runnable hides it from Add, call kit.Adopt")
	}
	return cmp.Or(r.run, control.NoRun)
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case slices.Contains(control.BuiltIn, name):
		return fmt.Errorf("the name %q is built in: choose another", name)
	}
	return nil
}

func deadlineName(name string) string {
	if err := checkName(name); err != nil {
		panic("kit: a deadline: " + err.Error())
	}
	return name
}

// After sets the key's deadline of this name to d from now, at the run's priority. The
// policy says what becomes of one that is pending. The deadline passes every gate and
// does not wait for a retry.
//
// Names are meant to be constants. After panics on one that is empty or built in, and
// in every Mode when the queue's 32 are used up: a controller has room for at least 6 of its own,
// counting those of [Builder.WatchesNamedSource].
func (r Run) After(name string, d time.Duration, policy queue.Policy) {
	r.planner().After(deadlineName(name), d, policy)
}

// At is After with the time from now until when.
func (r Run) At(name string, when time.Time, policy queue.Policy) {
	p := r.planner()
	p.After(deadlineName(name), when.Sub(p.Now()), policy)
}

// Cancel takes away the key's deadline of this name, or with "requeue" its pending
// RequeueAfter. It panics on any other name that After refuses.
func (r Run) Cancel(name string) {
	if name != "requeue" {
		deadlineName(name)
	}
	r.planner().Cancel(name)
}

// Poll runs the key once every period, with the Reason "poll", until its object is deleted
// or Poll gets a period <= 0. The same period again changes nothing, so call it on every
// run that has found the object. Polls have low priority, unless the priority queue is off,
// and wait while the key is held or a retry is pending.
//
// Where no deletion would end it, a poll lasts only while each of its runs asks for it again: in
// a controller with no own kind, and after the object has been deleted.
func (r Run) Poll(period time.Duration) { r.planner().Poll(period) }

// Hold keeps events, polls and RequeueAfters from running the key until d from now, in
// place of any earlier Hold. Edits, deletions, named deadlines and retries pass.
func (r Run) Hold(d time.Duration) { r.planner().Hold(d) }

// PauseGroup starts no run of this run's tenant, for any cause, until d from now or the
// end of a longer pause. A d <= 0 ends the pause. Without a Config.Group it pauses the whole controller.
func (r Run) PauseGroup(d time.Duration) { r.planner().PauseGroup(d) }

// Remove drops the key's deadlines, poll, gates and failures, and when the run ends, the slots and
// waits that it has by now. A deletion does that too.
func (r Run) Remove() { r.planner().Remove() }

// Interruptible returns a child of ctx for the work that an interrupt should stop. It also ends with
// the run. From this call on, an interrupt leaves the context of Reconcile alone, so that the run can
// still write its status. Call it first. Without Config.Interrupts it returns ctx.
func (r Run) Interruptible(ctx context.Context) context.Context {
	return r.planner().Interruptible(ctx)
}
