package main

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/queue"
)

// withTriggers plans with a timer for each purpose.
func withTriggers(q *queue.Queue[reconcile.Request]) planner {
	resync, drain, cleanup, dependency := q.Trigger("resync"), q.Trigger("drain"), q.Trigger("cleanup"), q.Trigger("dependency")
	return func(ctx context.Context, _ reconcile.Request) plan {
		return &triggerPlan{unlimited{}, ctrlq.WorkFrom[reconcile.Request](ctx), q, resync, drain, cleanup, dependency}
	}
}

type triggerPlan struct {
	unlimited
	queue.Work[reconcile.Request]
	q                                 *queue.Queue[reconcile.Request]
	polls, drain, cleanup, dependency queue.Trigger[reconcile.Request]
}

func (p *triggerPlan) resync(app *App) bool {
	p.polls.Every(p.Key, app.Spec.Resync.duration())
	return p.Reason.Has("resync") || app.Status.Polls == 0
}

func (p *triggerPlan) checkDrain() { p.drain.After(p.Key, drainCheck, queue.Earliest) }

func (p *triggerPlan) waitFor(*App) error {
	p.dependency.After(p.Key, dependencyCheck, queue.Earliest)
	return nil
}

func (p *triggerPlan) cleanUpAt(when time.Time, hold bool) {
	p.polls.Cancel(p.Key)
	p.cleanup.At(p.Key, when, queue.Replace)
	if hold {
		p.q.Hold(p.Key, time.Until(when))
	}
}

func (p *triggerPlan) gone()                    { p.q.Remove(p.Key) }
func (p *triggerPlan) result() reconcile.Result { return reconcile.Result{} }
