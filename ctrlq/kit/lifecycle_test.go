package kit_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

var (
	noDeletions = predicate.Funcs{DeleteFunc: func(event.DeleteEvent) bool { return false }}
	noEvents    = predicate.NewPredicateFuncs(func(client.Object) bool { return false })
)

func TestNoEventOfTheObjectDropsWhatAHandlerOfItsKindHasAskedFor(t *testing.T) {
	for name, add := range map[string]func(requests, reconcile.Request){
		"delayed":      func(q requests, key reconcile.Request) { q.AddAfter(key, 10*time.Minute) },
		"rate-limited": requests.AddRateLimited,
	} {
		synctest.Test(t, func(t *testing.T) {
			w, s := new(world), &stage{t: t}
			mgr, err := stockManager(w.options())
			s.check(err)
			s.check(kit.ControllerManagedBy(mgr).For(app(""), builder.WithPredicates(noEvents)).WithOptions(backingOff(10*time.Minute, time.Hour)).
				Watches(app(""), handler.Funcs{
					CreateFunc: func(_ context.Context, e event.CreateEvent, q requests) { add(q, request(e.Object.GetName())) },
					DeleteFunc: func(_ context.Context, e event.DeleteEvent, q requests) { add(q, request(e.Object.GetName())) },
				}).Complete(s.recorded(nothing)))
			s.startOn(mgr)
			for round, change := range []func(client.Object){func(o client.Object) { w.put(o) }, w.delete} {
				from := s.now()
				for i := range 200 {
					change(app(fmt.Sprint(i)))
				}
				s.until(from + time.Hour)
				runs := s.runsOf("")[200*round:]
				if len(runs) != 200 || runs[0].at != from+10*time.Minute || runs[199].at != runs[0].at {
					t.Errorf("%s, in round %d: %d runs, from %v", name, round, len(runs), runs[:min(len(runs), 1)])
				}
			}
		})
	}
}

func TestACreationDropsNothingUnlessADeletionCameBefore(t *testing.T) {
	play(t, func(s *stage) {
		s.run(s.controller(), func(_ context.Context, _ string, n int) (r reconcile.Result, _ error) {
			r.RequeueAfter = map[int]time.Duration{1: time.Minute, 4: time.Minute}[n]
			return r, nil
		})
		s.create(secret("app"))
		s.create(app("app"))
		s.until(time.Hour)
		s.delete(app("app"))
		s.create(app("app"))
		s.until(day)
		s.wantRuns("0s Secret", "0s create", "1m0s requeue", "1h0m0s delete", "1h0m0s create")
	})
}

// busy makes every run take a second, and keeps so many keys in line.
func (s *stage) busy(b *kitBuilder, keys int) {
	for i := range keys {
		s.listed(secret(fmt.Sprint(i)))
	}
	s.run(b, func(_ context.Context, name string, _ int) (r reconcile.Result, _ error) {
		if time.Sleep(time.Second); name != "app" {
			r.RequeueAfter = 1
		}
		return r, nil
	})
}

func TestAnObjectThatKeepsComingAndGoingKeepsItsPlace(t *testing.T) {
	play(t, func(s *stage) {
		s.busy(s.controller(), 10)
		for i := range 3 {
			s.until(time.Duration(i)*5*time.Second + time.Millisecond)
			s.delete(app("app"))
			s.create(app("app"))
		}
		s.until(12 * time.Second)
		s.wantRuns("10s create")
	}, fifo)
}

func TestADeletionLeavesAPendingAddItsPriority(t *testing.T) {
	play(t, func(s *stage) {
		high := 100
		urgently := handler.Funcs{CreateFunc: func(_ context.Context, _ event.CreateEvent, q requests) {
			q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &high}, request("app"))
		}}
		s.busy(s.controller().Watches(ownedBy("", true), urgently), 0)
		for i := range 100 {
			s.create(secret(fmt.Sprint(i)))
		}
		s.create(ownedBy("", true))
		s.delete(app("app"))
		s.until(2 * time.Second)
		s.wantRuns("1s ReplicaSet+delete")
	})
}

func TestAPollThatIsSetAfterTheDeletionLastsOnlyWhileItIsAskedFor(t *testing.T) {
	play(t, func(s *stage) {
		s.run(s.controller(), func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			if s.now() < 50*time.Millisecond { // its cache still has the object
				kit.RunFrom(ctx).Poll(time.Minute)
			}
			return r, nil
		})
		s.delete(app("app"))
		s.until(day)
		s.wantRuns("0s delete", "1m0s poll")
	})
}

func TestARefusedDeletionDuringARunCausesARunOnlyInPlaceOfAnother(t *testing.T) {
	for after, want := range map[time.Duration][]string{0: {"0s create"}, time.Hour: {"0s create", "1s delete"}} {
		play(t, func(s *stage) {
			s.run(s.controller().WithEventFilter(noDeletions), func(_ context.Context, _ string, n int) (r reconcile.Result, _ error) {
				if time.Sleep(time.Second); n == 1 {
					r.RequeueAfter = after
				}
				return r, nil
			})
			s.create(app("app"))
			s.delete(app("app"))
			s.until(day)
			s.wantRuns(want...)
		})
	}
}

func TestInEveryModeAPollOfARunThatAnUnheardRecreationOvertakesBringsARun(t *testing.T) {
	for _, mode := range []kit.Mode{kit.On, kit.Audit, kit.Off} {
		playUnder(t, kitManager(kit.WithMode(mode)), func(s *stage) {
			var runs atomic.Int32
			untilRun := predicate.NewPredicateFuncs(func(o client.Object) bool { return runs.Load() == 0 || o.GetName() != "app" })
			s.run(s.controller().WithEventFilter(untilRun), func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
				runs.Add(1)
				time.Sleep(time.Second)
				kit.RunFrom(ctx).Poll(time.Minute)
				return r, nil
			})
			s.create(app("app"))
			s.delete(app("app"))
			s.create(app("app"))
			if s.until(time.Hour); runs.Load() < 59 {
				t.Errorf("%d runs in %v", runs.Load(), mode)
			}
		})
	}
}

func TestAFiringOfTheOldObjectIsNotInTheNewOnesReason(t *testing.T) {
	play(t, func(s *stage) {
		s.run(s.controller(), func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
			if n == 1 {
				kit.RunFrom(ctx).After("expire", 5*time.Second, queue.Replace)
				time.Sleep(10 * time.Second)
			}
			return r, nil
		})
		s.create(app("app"))
		s.until(6 * time.Second)
		s.delete(app("app"))
		s.create(app("app"))
		s.until(day)
		s.wantRuns("0s create", "10s create")
	})
}

func TestPrimaryGivesAWatchOfYourOwnTheLifecycle(t *testing.T) {
	typed := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, o *appsv1.Deployment) []reconcile.Request {
		return []reconcile.Request{request(o.Name), request("sibling")}
	})
	for _, raw := range []bool{false, true} {
		play(t, func(s *stage) {
			b := kit.ControllerManagedBy(s).Named("apps").Primary(app("")).Owns(&appsv1.ReplicaSet{})
			if raw {
				b.WatchesRawSource(source.Kind(s.cache, app(""), typed, predicate.TypedFuncs[*appsv1.Deployment]{
					DeleteFunc: func(event.TypedDeleteEvent[*appsv1.Deployment]) bool { return false },
				}))
			} else {
				b.Watches(app(""), self, builder.WithPredicates(noDeletions))
			}
			a := app("app")
			s.listed(a)
			s.run(b, func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
				if run := kit.RunFrom(ctx); name == "app" && !run.Reason.Has("delete") {
					run.Poll(time.Minute)
				}
				return r, nil
			})
			s.update(a)
			s.update(a, edited)
			s.create(ownedBy("app", true))
			s.until(90 * time.Second)
			s.delete(a)
			s.until(day)
			s.wantRuns("0s list", "0s update", "0s edit", "0s ReplicaSet", "1m0s poll", "1m30s delete")
			if others := s.runsOf("sibling"); raw && (len(others) != 3 || others[2].reason != "Deployment") {
				t.Errorf("the handler's other key has had the runs %v", others)
			}
		})
	}
}

func TestAPredicateCanMakeAnUpdateAnEdit(t *testing.T) {
	play(t, func(s *stage) {
		m := &corev1.ConfigMap{ObjectMeta: secret("app").ObjectMeta}
		s.run(kit.ControllerManagedBy(s).For(m).WithEdits(predicate.AnnotationChangedPredicate{}), func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			kit.RunFrom(ctx).Hold(time.Hour)
			return r, nil
		})
		s.create(m)
		s.update(m)
		s.until(time.Minute)
		s.update(m, func(o client.Object) { o.SetAnnotations(map[string]string{"now": "please"}) })
		s.wantRuns("0s create", "1m0s edit+update")
	})
}

func TestASourceThatIsAddedLaterHasItsKindWhileThereIsRoom(t *testing.T) {
	play(t, func(s *stage) {
		c, err := kit.ControllerManagedBy(s).For(app("")).Build(s.recorded(func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			for i := 0; name == "app" && n == 2 && i < 18; i++ { // the names that are left
				kit.RunFrom(ctx).Cancel(fmt.Sprint("step", i))
			}
			return r, nil
		}))
		s.check(err)
		s.start()
		for _, o := range []client.Object{secret("app"), &corev1.Pod{ObjectMeta: secret("app").ObjectMeta}} {
			s.check(c.Watch(source.Kind(s.cache, o, handler.EventHandler(self))))
			s.until(0)
			s.create(o)
			s.create(o)
		}
		s.wantRuns("0s Secret", "0s Secret", "0s add", "0s add")
	})
}
