package kit_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/queue"
)

func (s *stage) unmanaged(r reconcile.Reconciler) controller.Controller {
	c, err := controller.NewUnmanaged("deployment", controller.Options{Reconciler: r, SkipNameValidation: &yes, UsePriorityQueue: &yes})
	s.check(err)
	s.check(c.Watch(s.deployments()))
	return c
}

var objects = flag.Int("objects", 100_000, "how many objects the test of the heap creates and deletes")

type deployment = *appsv1.Deployment

// A holder has a controller in a named field.
type holder struct{ c controller.Controller }

func (h *holder) Start(ctx context.Context) error { return h.c.Start(ctx) }

type starter interface{ Start(context.Context) error }

func TestAdoptMovesAControllerThatARunnableHidesAndWithoutItTheLogSaysSo(t *testing.T) {
	for name, hide := range map[string]func(controller.Controller) manager.Runnable{
		"a named field": func(c controller.Controller) manager.Runnable { return &holder{c} },
		"a function":    func(c controller.Controller) manager.Runnable { return manager.RunnableFunc(c.Start) },
	} {
		for adopted, want := range map[bool][]string{true: {"0s create", "1s create", "1m0s requeue"}, false: {"0s ", "1s "}} {
			var lines []string
			playUnder(t, kitManager(), func(s *stage) {
				s.losing(func(r reconcile.Reconciler) error {
					c := s.unmanaged(r)
					if adopted {
						s.check(errors.Join(kit.Adopt(s, c), kit.Adopt(s, c)))
					}
					return s.Add(hide(c))
				})
				s.wantRuns(want...)
			}, logging(&lines))
			if told := linesWith(lines, "unless kit.Adopt has been given it"); !adopted && len(told) != 1 {
				t.Errorf("for %s the log has %q", name, linesWith(lines, "wakeq"))
			}
		}
	}
}

func TestAControllerThatIsEmbeddedThroughAnUnexportedInterfaceIsMoved(t *testing.T) {
	playUnder(t, kitManager(), func(s *stage) {
		s.losing(func(r reconcile.Reconciler) error { return s.Add(struct{ starter }{s.unmanaged(r)}) })
		s.wantRuns("0s create", "1s create", "1m0s requeue")
	})
}

func TestAdoptSaysWhyItCannotMoveAController(t *testing.T) {
	playUnder(t, kitManager(), func(s *stage) {
		own, _ := controller.NewUnmanaged("own", controller.Options{Reconciler: s.recorded(nothing), SkipNameValidation: &yes, NewQueue: ctrlq.NewQueue[reconcile.Request]})
		typed, _ := controller.NewTypedUnmanaged("typed", controller.TypedOptions[int]{Reconciler: reconcile.TypedFunc[int](nil), SkipNameValidation: &yes})
		started := s.unmanaged(s.recorded(nothing))
		s.check(s.Add(&holder{started}))
		s.start()
		for want, err := range map[string]error{
			"the manager is nil":                   kit.Adopt(nil, own),
			"<nil> cannot be moved":                kit.Adopt(s, nil),
			"is not one of controller-runtime's":   kit.Adopt(s, &holder{own}),
			"own cannot be moved, as it has a New": kit.Adopt(s, own),
			"no kit.WithKeyType names":             kit.Adopt(s, typed),
			"it has started":                       kit.Adopt(s, started),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v, want one that says %q", err, want)
			}
		}
	})
}

func TestQueueOfHasAControllersQueueOnlyWhileThatIsOn(t *testing.T) {
	for _, mode := range modes {
		var ended *stage
		playUnder(t, kitManager(kit.WithMode(mode)), func(s *stage) {
			s.runEither(false, nothing)
			q, ok := kit.QueueOf[reconcile.Request](hiding{s}, "deployment")
			_, misnamed := kit.QueueOf[reconcile.Request](s, "secret")
			_, mistyped := kit.QueueOf[string](s, "deployment")
			if ended = s; ok != (mode == kit.On) || misnamed || mistyped {
				t.Fatalf("in %v it reports %t, by another name %t, and with another type %t", mode, ok, misnamed, mistyped)
			}
			if ok {
				q.Trigger("audit").After(request("app"), time.Minute, queue.Replace)
				s.until(time.Hour)
				s.wantRuns("1m0s audit")
			}
		})
		if _, ok := kit.QueueOf[reconcile.Request](ended, "deployment"); ok {
			t.Error("a controller that has stopped is kept")
		}
	}
}

func TestAPauseFromBeforeTheStartLastsUntilResume(t *testing.T) {
	playUnder(t, kitManager(), func(s *stage) {
		s.listed(app("app"))
		s.check(builder.ControllerManagedBy(s).For(app("")).Complete(s.recorded(nothing)))
		q, _ := kit.QueueOf[reconcile.Request](s, "deployment")
		q.Pause()
		s.start()
		s.until(time.Minute)
		q.Resume()
		s.until(time.Hour)
		s.wantRuns("1m0s list")
	})
}

func TestTheLogNamesTheModeAndOffGivesNoAdvice(t *testing.T) {
	for _, mode := range modes {
		var lines []string
		playUnder(t, kitManager(kit.WithMode(mode), kit.WithIsolation(time.Second)), func(s *stage) { s.runEither(false, nothing) }, logging(&lines))
		started, advice := linesWith(lines, "Starting wakeq"), linesWith(lines, "adds no worker")
		if len(started) != 1 || !strings.Contains(started[0], strconv.Quote(mode.String())) || (len(advice) == 0) != (mode == kit.Off) {
			t.Errorf("in %v the log has %q and %q", mode, started, advice)
		}
	}
}

// polls asks for a poll in its first run only.
func polls(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
	if name == "app" && n == 1 {
		kit.RunFrom(ctx).Poll(time.Minute)
	}
	return r, nil
}

func TestEveryWayToWatchTheOwnKindGivesTheLifecycle(t *testing.T) {
	for name, setUp := range map[string]func(*stage, reconcile.Reconciler) error{
		"For": func(s *stage, r reconcile.Reconciler) error {
			return builder.ControllerManagedBy(s).For(app("")).Complete(r)
		},
		"OnlyMetadata": func(s *stage, r reconcile.Reconciler) error {
			return builder.ControllerManagedBy(s).For(app(""), builder.OnlyMetadata).Complete(r)
		},
		"Watches": func(s *stage, r reconcile.Reconciler) error {
			return builder.ControllerManagedBy(s).Named("apps").Watches(secret(""), toApp).Watches(app(""), self).Complete(r)
		},
		"Watches of the kit's builder": func(s *stage, r reconcile.Reconciler) error {
			return kit.ControllerManagedBy(s).Named("apps").Watches(app(""), self).Complete(r)
		},
		"a typed source": func(s *stage, r reconcile.Reconciler) error {
			c, err := controller.New("apps", s, controller.Options{Reconciler: r})
			s.check(err)
			return c.Watch(source.Kind(s.GetCache(), app(""), &handler.TypedEnqueueRequestForObject[deployment]{}))
		},
		"an informer": func(s *stage, r reconcile.Reconciler) error {
			i, err := s.GetCache().GetInformer(s.t.Context(), app(""))
			s.check(err)
			return builder.ControllerManagedBy(s).Named("apps").WatchesRawSource(&source.Informer{Informer: i, Handler: self}).Complete(r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(s *stage, w *world) {
				a := app("app")
				w.put(a)
				s.check(setUp(s, s.recorded(polls)))
				s.startOn(s)
				for i, change := range []func(){func() { w.put(a) }, func() { w.put(a, edited) }, func() { w.delete(a) }} {
					s.until(time.Duration(i+1) * 50 * time.Second)
					change()
				}
				s.until(day)
				var reasons []string
				for _, r := range s.runsOf("app") {
					reasons = append(reasons, r.reason)
				}
				if got := strings.Join(reasons, " "); got != "list update poll edit poll delete" {
					t.Errorf("the runs were for %s", got)
				}
			})
		})
	}
}

func TestAmongSeveralKindsOfOneNameOnlyTheLastDeletionDrops(t *testing.T) {
	for _, c := range []struct {
		first, last client.Object
		want        []string
	}{
		{app("app"), secret("app"), []string{"0s create", "0s Secret", "30s delete", "1m0s poll", "1m30s delete"}},
		{secret("app"), app("app"), []string{"0s create", "0s Secret", "30s Secret", "1m0s poll", "1m30s delete"}},
	} {
		playUnder(t, kitManager(), func(s *stage) {
			s.runEither(false, polls)
			s.create(app("app"))
			s.create(secret("app"))
			s.until(30 * time.Second)
			s.delete(c.first)
			s.until(90 * time.Second)
			s.delete(c.last)
			s.until(day)
			s.wantRuns(c.want...)
		})
	}
}

func TestOnARunningManagerTheLifecycleIsNeverLeftToChance(t *testing.T) {
	const builds = 100
	for how, want := range map[string]string{"the builder": "create Secret", "controller.New": "add add"} {
		var lines []string
		playUnder(t, kitManager(), func(s *stage) {
			s.start()
			for i := range builds {
				// The scheduler, or a whole second, may come between the manager's Add and the first watch.
				mgr := dawdling{s, []func(){func() {}, runtime.Gosched, func() { time.Sleep(time.Second) }}[i%3]}
				if how == "the builder" {
					s.check(builder.ControllerManagedBy(mgr).For(app("")).Watches(secret(""), toApp).Complete(s.recorded(nothing)))
					continue
				}
				c, err := controller.New("apps", mgr, controller.Options{Reconciler: s.recorded(nothing)})
				s.check(errors.Join(err, c.Watch(s.deployments()), c.Watch(source.Kind(s.cache, client.Object(secret("")), handler.EventHandler(toApp)))))
			}
			s.until(time.Hour)
			s.create(app("app"))
			s.create(secret("app"))
			runs := s.runsOf("app")
			for i := range builds {
				if len(runs) != 2*builds || runs[i].reason+" "+runs[builds+i].reason != want {
					t.Fatalf("with %s the runs were %v, want %q for each controller", how, runs, want)
				}
			}
		}, logging(&lines))
		if told := len(linesWith(lines, "hears of no deletion")); told != map[string]int{"controller.New": builds}[how] {
			t.Errorf("with %s the log has told of %d controllers", how, told)
		}
	}
}

type dawdling struct {
	manager.Manager
	afterAdd func()
}

func (m dawdling) Add(r manager.Runnable) error {
	defer m.afterAdd()
	return m.Manager.Add(r)
}

func TestTheUsersInformersKeepTheirTypesAndTheirSourcesAreTheOnesThatStart(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		i, err := s.GetCache().GetInformer(s.t.Context(), secret(""))
		s.check(err)
		raw := &source.Informer{Informer: i, Handler: toApp}
		early := source.Kind(s.GetCache(), client.Object(ownedBy("", true)), handler.EventHandler(toApp))
		c, err := kit.ControllerManagedBy(s).For(app("")).WatchesRawSource(raw).WatchesRawSource(early).Build(s.recorded(nothing))
		s.check(err)
		s.startOn(s)
		late := source.Kind(s.GetCache(), client.Object(secret("")), handler.EventHandler(self))
		s.check(c.Watch(late))
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
		defer cancel()
		s.check(errors.Join(late.WaitForSync(ctx), early.WaitForSync(ctx)))
		if _, shared := raw.Informer.(toolscache.SharedIndexInformer); !shared {
			t.Errorf("the informer is a %T", raw.Informer)
		}
		w.put(secret("other"))
		if s.until(time.Hour); len(s.runsOf("app")) != 1 || len(s.runsOf("other")) != 1 {
			t.Errorf("the runs were %v", s.runsOf(""))
		}
	})
}

func TestWhereTheWatchesCannotBeReachedAControllerIsMovedAllTheSame(t *testing.T) {
	kit.AsIfChanged(t, nil, errors.New("no startWatches"))
	for _, withKit := range []bool{false, true} {
		var lines []string
		playUnder(t, kitManager(), func(s *stage) {
			s.losing(func(r reconcile.Reconciler) error { return s.either(withKit, r) })
			s.wantRuns("0s add", "1s add", "1m0s requeue")
		}, logging(&lines))
		if len(linesWith(lines, "no startWatches")) != 1 {
			t.Errorf("the log has %q", linesWith(lines, "wakeq"))
		}
	}
}

func TestWhereNoControllerCanBeReachedOnlyOffWorks(t *testing.T) {
	kit.AsIfChanged(t, errors.New("no NewQueue"), nil)
	for _, mode := range modes {
		for _, withKit := range []bool{false, true} {
			var lines []string
			playUnder(t, kitManager(kit.WithMode(mode)), func(s *stage) {
				err := s.either(withKit, s.recorded(nothing))
				if (err == nil) != (mode == kit.Off) || mode != kit.Off && !strings.Contains(err.Error(), "no NewQueue") {
					t.Errorf("in %v the error is %v", mode, err)
				}
				s.start()
				if s.create(app("app")); mode == kit.Off {
					s.wantRuns("0s ")
				}
			}, logging(&lines))
			if mode == kit.Off && len(linesWith(lines, "no NewQueue")) != 1 {
				t.Errorf("the log has %q", linesWith(lines, "wakeq"))
			}
		}
	}
}

type ownElection struct {
	manager.Manager
	elected chan struct{}
}

func (m ownElection) Elected() <-chan struct{} { return m.elected }

func TestTheBuilderFollowsItsManagerThroughAWrapperWithAnElectionOfItsOwn(t *testing.T) {
	playUnder(t, kitManager(kit.WithMode(kit.Off)), func(s *stage) {
		s.losing(kit.ControllerManagedBy(ownElection{s, make(chan struct{})}).For(app("")).Complete)
		s.wantRuns("0s ", "1s ")
	})
}

func TestObjectsThatAreCreatedAndDeletedLeaveTheHeapWhereItBegan(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes long without optimisation")
	}
	playUnder(t, kitManager(), func(s *stage) {
		s.check(builder.ControllerManagedBy(s).For(app("")).Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (r reconcile.Result, err error) {
			if !kit.RunFrom(ctx).Reason.Has("delete") {
				r.RequeueAfter = 60 * day
			}
			return r, err
		})))
		s.start()
		h := s.cache.of(app("")).handlers[0]
		churn := func(objects int) int64 {
			for _, send := range []func(o any){func(o any) { h.OnAdd(o, false) }, h.OnDelete} {
				for i := range objects {
					send(app(fmt.Sprint(i)))
				}
				synctest.Wait()
			}
			return heaptest.Live()
		}
		before := churn(20_000)
		if left := churn(*objects) - before; left > 200_000 {
			t.Errorf("%d objects have left %d bytes", *objects, left)
		}
	})
}
