package main

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

// withRuns plans with the kit, which needs only the context.
func withRuns(ctx context.Context, _ reconcile.Request) plan { return runPlan{kit.RunFrom(ctx)} }

type runPlan struct{ kit.Run }

func (p runPlan) resync(app *App) bool {
	p.Poll(app.Spec.Resync.duration())
	return p.Reason.Has("poll") || app.Status.Polls == 0
}

func (p runPlan) checkDrain() { p.After("drain", drainCheck, queue.Earliest) }

func (p runPlan) cleanUpAt(when time.Time, hold bool) {
	p.Poll(0)
	p.At("cleanup", when, queue.Replace)
	if hold {
		p.Hold(time.Until(when))
	}
}

func (runPlan) gone()                    {} // the deletion has taken the timers with it
func (runPlan) result() reconcile.Result { return reconcile.Result{} }
