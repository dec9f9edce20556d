package main

import (
	"context"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	finalizer  = "wakeq.example.com/retain"
	drainCheck = time.Second
	// dependencyCheck is for the plans that cannot be woken.
	dependencyCheck = 10 * time.Second
)

// A plan is how one run asks for later ones.
type plan interface {
	resync(app *App) (due bool)
	checkDrain()
	waitFor(dependency *App) error
	takeTurn(inFlight bool) (bool, error)
	endTurn()
	cleanUpAt(when time.Time, hold bool)
	gone()
	result() reconcile.Result
}

type planner func(context.Context, reconcile.Request) plan

type reconciler struct {
	client.Client
	plan planner
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	log.FromContext(ctx).Info("Reconciling")
	p, app := r.plan(ctx, req), &App{}
	err := r.Get(ctx, req.NamespacedName, app)
	switch {
	case apierrors.IsNotFound(err):
		p.gone()
		return reconcile.Result{}, nil
	case err == nil && app.DeletionTimestamp != nil:
		err = r.finalize(ctx, p, app)
	case err == nil:
		err = r.sync(ctx, p, app)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return p.result(), nil
}

func (r *reconciler) sync(ctx context.Context, p plan, app *App) error {
	if controllerutil.AddFinalizer(app, finalizer) {
		if err := r.Update(ctx, app); err != nil {
			return err
		}
	}
	s, before := &app.Status, app.clone().Status
	if err := r.rollOut(ctx, p, app); err != nil {
		return err
	}
	if p.resync(app) {
		s.Polls, s.PolledAt = s.Polls+1, metav1.NowMicro()
		s.Endpoints = slices.Sorted(slices.Values(endpoints(app)))
	} else if app.Spec.Unsorted {
		s.Endpoints = endpoints(app)
	}
	if !reflect.DeepEqual(*s, before) {
		if err := r.Status().Update(ctx, app); err != nil {
			return err
		}
	}
	if s.Draining == "" && (before.Draining != "" || s.Version == app.Spec.Version) {
		p.endTurn()
	}
	return nil
}

func (r *reconciler) finalize(ctx context.Context, p plan, app *App) error {
	p.endTurn()
	if when := app.DeletionTimestamp.Add(app.Spec.Retain.duration()); time.Now().Before(when) {
		p.cleanUpAt(when, app.Spec.HoldWhileRetained)
		return nil
	}
	if !controllerutil.RemoveFinalizer(app, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.Update(ctx, app))
}
