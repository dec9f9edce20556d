package main

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// withRuns plans with the kit, which needs only the context. It asks on every run, and
// can do without the Reason, so it works in every Mode.
func withRuns(ctx context.Context, _ reconcile.Request) plan { return runPlan{kit.RunFrom(ctx)} }

type runPlan struct{ kit.Run }

func (p runPlan) resync(app *App) bool {
	period := app.Spec.Resync.duration()
	p.Poll(period)
	return p.Reason.Has("poll") || time.Since(app.Status.PolledAt.Time) >= period
}

func (p runPlan) checkDrain() { p.After("drain", drainCheck, queue.Earliest) }

func (p runPlan) waitFor(dependency *App) error { return p.WakeOn(dependency) }

func (p runPlan) takeTurn(inFlight bool) (bool, error) {
	rollouts := slots.Slot{Name: "rollouts", Limit: 2}
	if inFlight {
		return true, p.Restore(rollouts)
	}
	return p.Acquire(rollouts)
}

func (p runPlan) endTurn() { p.Release() }

func (p runPlan) cleanUpAt(when time.Time, hold bool) {
	p.Poll(0)
	p.At("cleanup", when, queue.Replace)
	if hold {
		p.Hold(time.Until(when))
	}
}

func (runPlan) gone()                    {} // the deletion has taken the timers with it
func (runPlan) result() reconcile.Result { return reconcile.Result{} }
