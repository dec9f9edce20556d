//go:build e2e

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/cluster"
)

// These stories are of what only a whole manager has: any builder, modes, isolation, and waiting.

func setUpWithHelper(mgr ctrl.Manager, r reconcile.Reconciler) error {
	watchApps := func(b *builder.Builder) *builder.Builder { return b.For(&App{}) }
	return watchApps(builder.ControllerManagedBy(mgr)).Complete(r)
}

func setUpByHand(mgr ctrl.Manager, r reconcile.Reconciler) error {
	c, err := controller.New("app", mgr, controller.Options{Reconciler: r})
	if err != nil {
		return err
	}
	return c.Watch(source.Kind(mgr.GetCache(), &App{}, &handler.TypedEnqueueRequestForObject[*App]{}))
}

func builtBy(setUp func(ctrl.Manager, reconcile.Reconciler) error) func(*stage) string {
	return func(s *stage) string {
		if s.kind != "stock" && s.kind != "manager" {
			return untold
		}
		s.setUp = setUp
		return interrupted(errInjected)(s)
	}
}

func timingOut(s *stage) string {
	s.options.Controller.MaxConcurrentReconciles, s.with = 4, []kit.Option{kit.WithIsolation(time.Second)}
	s.start(func(ctx context.Context, r record, _ operator) (reconcile.Result, error) {
		if r.name == "app" {
			return reconcile.Result{}, nil
		}
		ctx, cancel := context.WithTimeout(ctx, delay)
		defer cancel()
		<-ctx.Done()
		return reconcile.Result{}, ctx.Err()
	})
	s.create("app", AppSpec{})
	s.awaitRun(1)
	for i := range 6 {
		s.create(fmt.Sprint("dead-", i), AppSpec{})
	}
	cluster.Await(s.T, "four runs that hang", func() bool { return len(s.runs("")) > 4 })
	time.Sleep(2*delay + time.Second) // so each has been seen, and a round has just begun
	told := choose(s.runsAfter("app", func() { s.touch(s.app()) }), "runs at once", "waits")
	retried := func() bool {
		return len(slices.DeleteFunc(s.runs(""), func(r record) bool { return r.n != 2 || r.name == "app" })) == 6
	}
	return told + choose(cluster.Within(2*delay, retried), "; all six are retried", "; some starve")
}

// apps returns how many of the namespace's Apps are so.
func (s *stage) apps(are func(App) bool) int {
	var list AppList
	s.check(s.List(s.Context(), &list, client.InNamespace(s.namespace)))
	return len(slices.DeleteFunc(list.Items, func(a App) bool { return !are(a) }))
}

func at(version string) func(App) bool {
	return func(a App) bool { return a.Status.Version == version && a.Status.Draining == "" }
}

func depending(s *stage) string {
	s.plansRuns = s.kind == "manager"
	s.start(asItIs)
	s.create("middle", AppSpec{DependsOn: "last"})
	s.create("app", AppSpec{DependsOn: "middle"})
	s.settle()
	if s.apps(at("v1")) > 0 {
		return "one does not wait"
	}
	s.create("last", AppSpec{})
	return choose(cluster.Within(slack, func() bool { return s.apps(at("v1")) == 3 }), "all roll out at once", "they wait for a poll")
}

func rollingOut(s *stage) string {
	const apps = 6
	s.plansRuns = s.kind == "manager"
	s.start(asItIs)
	for i := range apps {
		s.create(fmt.Sprint("app-", i), AppSpec{Drain: 3})
	}
	cluster.Await(s.T, "the first version", func() bool { return s.apps(at("v1")) == apps })
	for i := range apps {
		s.patch(&App{ObjectMeta: s.meta(fmt.Sprint("app-", i))}, `{"spec": {"version": "v2"}}`)
	}
	most := 0
	cluster.Await(s.T, "the rollouts", func() bool {
		most = max(most, s.apps(func(a App) bool { return a.Status.Draining != "" }))
		return s.apps(at("v2")) == apps
	})
	return choose(most > 2, "more than 2", fmt.Sprint(most)) + " in flight"
}

func changingModes(s *stage) string {
	if s.kind != "kit" && s.kind != "manager" {
		return untold
	}
	const retain = 4 * delay
	var stalled []string
	var due time.Time
	s.plansRuns = true
	for i, mode := range []kit.Mode{kit.Off, kit.Audit, kit.On, kit.Off} {
		if i > 0 {
			s.stop()
		}
		s.with = []kit.Option{kit.WithMode(mode)}
		s.start(asItIs)
		if i == 0 {
			s.create("old", AppSpec{Retain: seconds(retain / time.Second)})
			cluster.Await(s.T, "its finalizer", func() bool { return s.apps(at("v1")) == 1 })
			due = time.Now().Add(retain - time.Second) // a deletion's time is in whole seconds
			s.check(s.Delete(s.Context(), &App{ObjectMeta: s.meta("old")}))
			s.create("app", AppSpec{Resync: 1})
		}
		polls := s.app().Status.Polls
		if !cluster.Within(3*time.Second+slack, func() bool { return s.app().Status.Polls >= polls+3 }) {
			stalled = append(stalled, mode.String())
		}
	}
	gone := cluster.Within(time.Until(due)+time.Second+slack, func() bool { return s.apps(func(a App) bool { return a.Name == "old" }) == 0 })
	return choose(stalled == nil, "polls in every mode", "polling stops in "+strings.Join(stalled, " and ")) +
		choose(gone && time.Now().After(due), "; cleanup on time", "; cleanup not on time")
}
