package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rollOut takes the status a step towards the spec's version. A rollout is in flight until the old version has drained.
func (r *reconciler) rollOut(ctx context.Context, p plan, app *App) error {
	s := &app.Status
	if s.Version != app.Spec.Version {
		ready, err := r.dependencyIsReady(ctx, p, app)
		if ready {
			err = start(p, app)
		} else if s.Draining == "" {
			p.endTurn()
		}
		if err != nil {
			return err
		}
	}
	if drained(app) {
		s.Draining = ""
	}
	if s.Draining == "" {
		return nil
	}
	p.checkDrain()
	_, err := p.takeTurn(true) // which a restart has forgotten
	return err
}

func (r *reconciler) dependencyIsReady(ctx context.Context, p plan, app *App) (bool, error) {
	if app.Spec.DependsOn == "" {
		return true, nil
	}
	dependency := &App{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Spec.DependsOn}}
	err := r.Get(ctx, client.ObjectKeyFromObject(dependency), dependency)
	if client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if err == nil && dependency.Status.Version == dependency.Spec.Version && dependency.Status.Draining == "" {
		return true, nil
	}
	return false, p.waitFor(dependency)
}

// start begins the rollout if it is the App's turn. A first version has nothing to drain, and needs none.
func start(p plan, app *App) error {
	s := &app.Status
	if s.Version != "" {
		if held, err := p.takeTurn(s.Draining != ""); !held {
			return err
		}
	}
	s.Version, s.Draining, s.RolledOutAt = app.Spec.Version, s.Version, metav1.NowMicro()
	return nil
}
