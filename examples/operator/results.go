package main

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// withResults plans as reconcilers commonly do: the run that starts a wait returns
// a RequeueAfter, and a run that finds nothing to do returns an empty Result.
func withResults(context.Context, reconcile.Request) plan { return &resultPlan{} }

type resultPlan struct {
	unlimited
	after time.Duration
}

func (p *resultPlan) within(d time.Duration) {
	if p.after == 0 || d < p.after {
		p.after = max(d, 1)
	}
}

func (p *resultPlan) resync(app *App) bool {
	period := app.Spec.Resync.duration()
	due := time.Since(app.Status.PolledAt.Time) >= period
	if due {
		p.within(period)
	}
	return due
}

func (p *resultPlan) checkDrain()                      { p.within(drainCheck) }
func (p *resultPlan) cleanUpAt(when time.Time, _ bool) { p.within(time.Until(when)) }
func (p *resultPlan) gone()                            {}
func (p *resultPlan) result() reconcile.Result         { return reconcile.Result{RequeueAfter: p.after} }

func (p *resultPlan) waitFor(*App) error {
	p.within(dependencyCheck)
	return nil
}

// unlimited is for the plans that have no slots.
type unlimited struct{}

func (unlimited) takeTurn(bool) (bool, error) { return true, nil }
func (unlimited) endTurn()                    {}
