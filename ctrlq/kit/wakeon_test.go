package kit_test

import (
	"context"
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

var becomesReady = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectNew.(*appsv1.Deployment).Status.ReadyReplicas > e.ObjectOld.(*appsv1.Deployment).Status.ReadyReplicas
}}

// awaitDatabase starts a controller of Secrets, whose key "app" reads a Deployment and then waits for it.
func (s *stage) awaitDatabase(w *world, wait func(run kit.Run, database client.Object) error) {
	s.check(builder.ControllerManagedBy(s).For(secret("")).Complete(s.recorded(func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
		database := &appsv1.Deployment{}
		database.Namespace, database.Name = "shop", "database"
		s.read(ctx, database)
		return r, wait(kit.RunFrom(ctx), database)
	})))
	s.startOn(s)
	s.read(s.t.Context(), app("")) // so the informer has listed
	s.until(2 * time.Second)
	w.put(secret("app"))
}

func TestPredicatesChooseWhichChangesWakeAKey(t *testing.T) {
	const m = time.Minute
	generation := predicate.GenerationChangedPredicate{}
	never := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	for name, c := range map[string]struct {
		calls [][]predicate.Predicate
		want  []time.Duration
	}{
		"one":                   {[][]predicate.Predicate{{becomesReady}}, []time.Duration{m, 3 * m, 5 * m, 6 * m}},
		"all of a call":         {[][]predicate.Predicate{{becomesReady, never}}, nil},
		"any call":              {[][]predicate.Predicate{{becomesReady}, {generation}}, []time.Duration{m, 3 * m, 4 * m, 5 * m, 6 * m}},
		"a call that has none":  {[][]predicate.Predicate{{}, {never}}, []time.Duration{m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m}},
		"a new UID is a create": {[][]predicate.Predicate{{generation}}, []time.Duration{m, 4 * m, 5 * m, 6 * m}},
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(s *stage, w *world) {
				s.awaitDatabase(w, func(run kit.Run, database client.Object) (err error) {
					for _, predicates := range c.calls {
						err = errors.Join(err, run.WakeOn(database, predicates...))
					}
					return err
				})
				database := appIn("database")
				for i, change := range []func(client.Object){
					func(client.Object) {},
					func(client.Object) { database.Status.UnavailableReplicas++ },
					func(client.Object) { database.Status.ReadyReplicas++ },
					edited,
					replaced,
				} {
					s.until(time.Duration(i+1) * m)
					w.put(database, change)
				}
				s.until(6 * m)
				w.delete(database)
				s.until(time.Hour)
				s.wantTimes("app", append([]time.Duration{2 * time.Second}, c.want...)...)
			})
		})
	}
}

func TestPredicatesSeeAChangeFromBeforeTheCallAndTheObjectAsItWasRead(t *testing.T) {
	inWorld(t, func(s *stage, w *world) {
		ready := appIn("database")
		w.put(ready)
		s.awaitDatabase(w, func(run kit.Run, database client.Object) error {
			if ready.Status.ReadyReplicas == 0 {
				ready.Status.ReadyReplicas++
				w.put(ready)
				w.put(ready) // so the latest event alone would not pass
				time.Sleep(time.Second)
			}
			defer func() { database.(*appsv1.Deployment).Status.ReadyReplicas = 100 }()
			return run.WakeOn(database, becomesReady)
		})
		s.until(time.Minute)
		ready.Status.ReadyReplicas++
		w.put(ready)
		s.until(time.Hour)
		s.wantTimes("app", 2*time.Second, 3*time.Second, time.Minute)
	})
}

func TestAWaitGoesOnWhenItsInformerIsRemovedLongAfterItWasListed(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		s.awaitDatabase(w, func(run kit.Run, _ client.Object) error {
			err := run.WakeOn(&corev1.ConfigMap{ObjectMeta: secretIn("settings").ObjectMeta}, predicate.GenerationChangedPredicate{})
			if err != nil {
				t.Error(err)
			}
			return err
		})
		s.until(time.Minute)
		s.check(s.GetCache().RemoveInformer(s.t.Context(), &corev1.ConfigMap{}))
		s.until(2 * time.Minute)
		w.put(&corev1.ConfigMap{ObjectMeta: secretIn("settings").ObjectMeta})
		s.until(time.Hour)
		if runs := s.runsOf("app"); len(runs) != 3 || runs[1].at > time.Minute+time.Second || runs[2].at != 2*time.Minute {
			t.Errorf("the runs are %v", runs)
		}
	})
}
