package kit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/ctrlq/kit/kittest"
	"github.com/wakeq/wakeq/slots"
)

var modes = []kit.Mode{kit.On, kit.Audit, kit.Off}

// inWorld runs story on a NewManager that has real informers.
func inWorld(t *testing.T, story func(*stage, *world), with ...kit.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, w := &stage{t: t}, new(world)
		var err error
		s.Manager, err = kit.NewManager(nowhere, w.options(), with...)
		s.check(err)
		story(s, w)
	})
}

func inEachMode(t *testing.T, story func(*stage, *world)) {
	t.Helper()
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) { inWorld(t, story, kit.WithMode(mode)) })
	}
}

// serve starts a controller of Deployments, whose updates it ignores.
func (s *stage) serve(workers int, play script) {
	s.check(s.deployer(workers).Complete(s.recorded(play)))
	s.startOn(s)
}

func (s *stage) deployer(workers int) *kit.Builder[reconcile.Request] {
	noUpdates := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	return kit.ControllerManagedBy(s).For(app(""), builder.WithPredicates(noUpdates)).WithOptions(controller.Options{MaxConcurrentReconciles: workers})
}

func secretIn(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
}

// read leaves o as it is if the cache lacks it.
func (s *stage) read(ctx context.Context, o client.Object) (found bool) {
	return s.GetCache().Get(ctx, client.ObjectKeyFromObject(o), o) == nil
}

func (s *stage) wantTimes(name string, want ...time.Duration) {
	s.t.Helper()
	var got []time.Duration
	for _, r := range s.runsOf(name) {
		got = append(got, r.at)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("%s ran at %v, want %v", name, got, want)
	}
}

func TestAChainOfDependenciesTakesNoLongerThanItsWork(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		var done atomic.Int64
		s.serve(4, func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			if before := appIn(strconv.Itoa(keyIn(name) - 1)); name != "0" {
				before.ObjectMeta = metav1.ObjectMeta{Namespace: before.Namespace, Name: before.Name}
				if !s.read(ctx, before) || before.Status.ReadyReplicas == 0 {
					return r, kit.RunFrom(ctx).WakeOn(before)
				}
			}
			time.Sleep(2 * time.Second)
			ready := appIn(name)
			ready.Status.ReadyReplicas = 1
			w.put(ready)
			done.Store(int64(s.now()))
			return r, nil
		})
		for i := range 6 {
			w.put(appIn(strconv.Itoa(i)))
		}
		s.until(time.Hour)
		if took, runs := time.Duration(done.Load())-time.Second, len(s.runsOf("")); took != 12*time.Second || runs != 11 {
			t.Errorf("six objects of 2s took %v and %d runs", took, runs)
		}
	})
}

func TestAChangeBetweenTheReadAndTheCallIsNotMissed(t *testing.T) {
	partial := func() client.Object {
		return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "token"}}
	}
	for _, form := range []func() client.Object{func() client.Object { return secretIn("token") }, partial} {
		for _, verb := range []string{"update", "create", "delete", "nothing"} {
			inWorld(t, func(s *stage, w *world) {
				if verb != "create" {
					w.put(secretIn("token"))
				}
				s.serve(1, func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
					token := form()
					s.read(ctx, token)
					if n == 1 && verb == "delete" {
						w.delete(secretIn("token"))
					} else if n == 1 && verb != "nothing" {
						w.put(secretIn("token"))
					}
					time.Sleep(time.Second)
					return r, kit.RunFrom(ctx).WakeOn(token)
				})
				w.put(app("app"))
				s.until(time.Hour)
				if runs := s.runsOf("app"); verb == "nothing" && len(runs) != 1 || verb != "nothing" && (len(runs) != 2 || runs[1].reason != "Secret") {
					t.Errorf("after %s of a %T the runs are %v", verb, form(), runs)
				}
			})
		}
	}
}

func TestAWaitHoldsUntilARunSucceedsWithoutAskingOrTheKeyIsDeleted(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		s.serve(1, func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			token := secretIn("token")
			switch s.read(ctx, token); {
			case n == 1 && name == "removed":
				defer kit.RunFrom(ctx).Remove()
				fallthrough
			case n == 1:
				return r, kit.RunFrom(ctx).WakeOn(token)
			case n == 2 && name == "app":
				return r, reconcile.TerminalError(errDown)
			}
			return r, nil
		})
		for _, name := range []string{"app", "deleted", "removed"} {
			w.put(app(name))
		}
		s.until(30 * time.Second)
		w.delete(app("deleted"))
		for m := range time.Duration(4) {
			s.until((m + 1) * time.Minute)
			w.resync(secretIn("token"))
			w.put(secretIn("another"))
			w.put(secretIn("token"))
		}
		s.until(time.Hour)
		s.wantTimes("app", time.Second, time.Minute, 2*time.Minute)
		if deleted, removed := s.runsOf("deleted"), s.runsOf("removed"); len(deleted) != 2 || len(removed) != 1 {
			t.Errorf("the deleted key ran %v, and the removed one %v", deleted, removed)
		}
	})
}

func TestAnObjectFromOutsideTheCacheWakesOnceForEachDifference(t *testing.T) {
	inWorld(t, func(s *stage, w *world) {
		w.put(secretIn("token"))
		s.serve(1, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			newer := secretIn("token")
			newer.ResourceVersion = "1000"
			return r, kit.RunFrom(ctx).WakeOn(newer)
		})
		s.read(s.t.Context(), secretIn("token")) // so the informer has listed
		s.until(2 * time.Second)
		w.put(app("app"))
		s.until(time.Minute)
		w.put(secretIn("token"))
		s.until(time.Hour)
		s.wantRuns("2s create", "2s Secret", "1m0s Secret")
	})
}

func TestAClusterScopedObjectIsFoundWhateverItsNamespaceSays(t *testing.T) {
	inWorld(t, func(s *stage, w *world) {
		s.serve(1, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Namespace: "of-the-app", Name: "node"}}
			s.read(ctx, node)
			return r, kit.RunFrom(ctx).WakeOn(node)
		})
		w.put(app("app"))
		s.until(time.Minute)
		w.put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})
		s.until(time.Hour)
		s.wantRuns("1s create", "1m0s Node")
	})
}

func TestAKindThatCannotBeListedIsAnErrorAndKeepsNoWorker(t *testing.T) {
	inWorld(t, func(s *stage, w *world) {
		refuse := func(err error) {
			w.of(secret("")).refusal = err
			w.mu.Unlock()
		}
		refuse(errors.New("forbidden"))
		var took []time.Duration
		var errs []error
		s.serve(1, func(ctx context.Context, _ string, _ int) (r reconcile.Result, err error) {
			from := time.Now()
			err = kit.RunFrom(ctx).WakeOn(secretIn("token"))
			took, errs = append(took, time.Since(from)), append(errs, err)
			return r, err
		})
		w.put(app("app"))
		s.until(time.Minute)
		if took[0] != 10*time.Second || slices.Max(took[1:]) > 10*time.Millisecond || !strings.Contains(fmt.Sprint(errs[1]), "cannot watch Secret") {
			t.Errorf("the calls took %v, and said %v", took, errs[1])
		}
		refuse(nil)
		s.until(time.Hour)
		w.put(secretIn("token"))
		s.until(2 * time.Hour)
		if last := s.runsOf("app")[len(took)-1]; errs[len(errs)-1] != nil || last.reason != "Secret" {
			t.Errorf("once it is allowed, the last run is %v and WakeOn says %v", last, errs[len(errs)-1])
		}
	})
}

func TestWakeOnRefusesWhatItCannotWatch(t *testing.T) {
	type unregistered struct{ corev1.Secret }
	unknown := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"name": "a"}}}
	inWorld(t, func(s *stage, w *world) {
		var kept kit.Run
		s.serve(1, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			kept = kit.RunFrom(ctx)
			for want, o := range map[string]client.Object{
				"is nil": nil, "no pointer": (*corev1.Secret)(nil), "has no name": secret(""),
				"no kind is registered": &unregistered{*secret("a")}, "cannot watch Widget": unknown, "has no namespace": secret("a"),
			} {
				if err := kept.WakeOn(o); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("WakeOn says %v, want %q", err, want)
				}
			}
			if err := kept.WakeOn(secretIn("a"), nil); err == nil || !strings.Contains(err.Error(), "a predicate is nil") {
				t.Errorf("of a nil predicate WakeOn says %v", err)
			}
			return r, nil
		})
		w.put(app("app"))
		s.until(time.Minute)
		if _, err := kept.Acquire(slots.Slot{Name: "a"}); err == nil || kept.WakeOn(appIn("other")) == nil {
			t.Error("a run that has ended may still wait")
		}
	})
}

func TestWakeUpsLeaveTheReconcilerItsSixNames(t *testing.T) {
	kinds := []client.Object{
		&corev1.Secret{}, &corev1.ConfigMap{}, &corev1.Pod{}, &corev1.Service{}, &corev1.ServiceAccount{}, &corev1.Node{}, &corev1.Namespace{}, &corev1.LimitRange{},
		&corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}, &corev1.ResourceQuota{}, &corev1.PodTemplate{}, &appsv1.DaemonSet{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{},
	}
	inWorld(t, func(s *stage, w *world) {
		s.serve(1, func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
			run := kit.RunFrom(ctx)
			if n > len(kinds) {
				for i := range 6 {
					run.Cancel(fmt.Sprint("own-", i))
				}
				return r, nil
			}
			o := kinds[n-1].DeepCopyObject().(client.Object)
			o.SetNamespace("shop")
			o.SetName("gone")
			o.SetResourceVersion("1")
			return r, run.WakeOn(o)
		})
		w.put(app("app"))
		s.until(time.Hour)
		if runs := s.runsOf("app"); len(runs) != 16 || runs[13].reason != "DaemonSet" || runs[14].reason != "add" {
			t.Errorf("the runs are %v", runs)
		}
	})
}

// A gauge counts what is in progress, and keeps the most.
type gauge struct {
	mu        sync.Mutex
	now, most map[string]int
}

func (g *gauge) add(n int, names ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.now == nil {
		g.now, g.most = map[string]int{}, map[string]int{}
	}
	for _, name := range names {
		g.now[name] += n
		g.most[name] = max(g.most[name], g.now[name])
	}
}

func TestTwoOperationsAreInFlightAndNobodyPollsForAPlace(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		var g gauge
		var started sync.Map
		var finished atomic.Int32
		s.serve(4, func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			run := kit.RunFrom(ctx)
			if !s.read(ctx, app(name)) {
				return r, nil
			}
			if held, err := run.Acquire(slots.Slot{Name: "backups", Limit: 2}); !held {
				return r, err
			}
			if _, again := started.LoadOrStore(name, true); !again {
				g.add(1, "")
				return reconcile.Result{RequeueAfter: 5 * time.Minute}, nil
			}
			g.add(-1, "")
			finished.Add(1)
			run.Release()
			return r, nil
		})
		for i := range 60 {
			w.put(app(strconv.Itoa(i)))
			synctest.Wait()
		}
		s.until(7 * time.Minute)
		w.delete(app("30"))
		s.until(150*time.Minute + time.Second)
		s.wantTimes("30", time.Second, 7*time.Minute)
		if runs := len(s.runsOf("")); g.most[""] != 2 || finished.Load() != 59 || runs != 60+57+59+1 {
			t.Errorf("%d were in flight, and %d have finished, in %d runs", g.most[""], finished.Load(), runs)
		}
	})
}

func TestTwoControllersNeverWorkOnOneParentAndNoWideRequestIsStarved(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		var g gauge
		var finished atomic.Int32
		work := func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			run, parents := kit.RunFrom(ctx), strings.Split(name, "-")[1:]
			var wanted []slots.Slot
			for _, p := range parents {
				wanted = append(wanted, slots.Slot{Name: p})
			}
			if held, err := run.Acquire(wanted...); !held {
				return r, err
			}
			defer run.Release()
			g.add(1, parents...)
			defer g.add(-1, parents...)
			time.Sleep(time.Second)
			if len(parents) == 1 {
				return reconcile.Result{RequeueAfter: time.Millisecond}, nil // so some parent is always taken
			}
			finished.Add(1)
			return r, nil
		}
		s.check(builder.ControllerManagedBy(s).For(secret("")).WithOptions(controller.Options{MaxConcurrentReconciles: 2}).Complete(s.recorded(work)))
		s.serve(2, work)
		for i := range 9 {
			w.put(app(fmt.Sprint(i, "-", i%3)))
			w.put(secret(fmt.Sprint(i, "-", i%3)))
		}
		s.until(10 * time.Second)
		w.put(app("wide-0-1-2"))
		w.put(secret("wide-2-0"))
		s.until(time.Minute)
		g.mu.Lock()
		defer g.mu.Unlock()
		if finished.Load() != 2 || g.most["0"] != 1 || g.most["1"] != 1 || g.most["2"] != 1 {
			t.Errorf("%d wide requests were served, and the most on each parent were %v", finished.Load(), g.most)
		}
	})
}

func TestASlotOfAnObjectThatIsDeletedDuringItsRunIsFreeOnlyOnceThatHasEnded(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		s.serve(2, func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			if name == "app" || n == 1 {
				_, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
				time.Sleep(map[string]time.Duration{"first": time.Minute}[name])
				return r, err
			}
			return r, nil
		})
		w.put(app("first"))
		s.until(2 * time.Second)
		w.put(app("app"))
		w.delete(app("first"))
		s.until(time.Hour)
		s.wantTimes("app", 2*time.Second, 61*time.Second)
	})
}

// A stoppable starts each runnable with a context that the test can end.
type stoppable struct {
	manager.Manager
	ctx context.Context
}

func (m stoppable) Add(r manager.Runnable) error {
	return m.Manager.Add(manager.RunnableFunc(func(context.Context) error { return r.Start(m.ctx) }))
}

func TestAControllerThatStopsGivesItsSlotsToTheOthersOfItsManagerOnly(t *testing.T) {
	acquire := func(held *atomic.Int32) script {
		return func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			ok, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
			if ok {
				held.Add(1)
			}
			return r, err
		}
	}
	for range 2 { // the second manager must not find the first one's holder
		inWorld(t, func(s *stage, w *world) {
			var held atomic.Int32
			ctx, stop := context.WithCancel(s.t.Context())
			s.check(kit.ControllerManagedBy(stoppable{s, ctx}).For(secret("")).Complete(s.recorded(acquire(&held))))
			s.serve(1, acquire(&held))
			w.put(secret("first"))
			s.until(2 * time.Second)
			w.put(app("app"))
			s.until(time.Minute)
			stop()
			s.until(time.Hour)
			if s.wantRuns("2s create", "1m0s slot"); held.Load() != 2 {
				t.Errorf("the slot was taken %d times", held.Load())
			}
		})
	}
}

func TestThePageSaysWhatKeysWaitForAndWhatCausedARun(t *testing.T) {
	inWorld(t, func(s *stage, w *world) {
		s.check(kit.Install(s))
		s.serve(1, func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
			_, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "the-backups"})
			return r, errors.Join(err, kit.RunFrom(ctx).WakeOn(secretIn(fmt.Sprint("token-", n))))
		})
		w.put(app("app"))
		s.until(time.Minute)
		w.put(secretIn("token-1"))
		s.until(time.Hour)
		page := s.get("queue=deployment&key=/app")
		for _, want := range []string{"the-backups", "Secret shop/token-1", "Secret shop/token-2"} {
			if !strings.Contains(page, want) {
				t.Errorf("the page lacks %q:\n%s", want, page)
			}
		}
	})
}

func TestKittestSaysWhatARunWaitsFor(t *testing.T) {
	c := kittest.New(reconcile.Func(func(ctx context.Context, req reconcile.Request) (r reconcile.Result, err error) {
		run := kit.RunFrom(ctx)
		if !run.Reason.Has("delete") {
			_, err = run.Acquire(slots.Slot{Name: "one"})
			err = errors.Join(err, run.WakeOn(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: req.Name}}))
		}
		return r, err
	}))
	a, b := c.Reconcile(t.Context(), request("a")), c.Reconcile(t.Context(), request("b"))
	if !a.Slots.Held || b.Slots.Held || len(b.Slots.Slots) != 1 || !slices.Equal(b.WakesOn, []string{"Secret shop/b"}) {
		t.Errorf("a has %+v, and b %+v", a, b)
	}
	a, b = c.Reconcile(t.Context(), request("a"), "delete"), c.Reconcile(t.Context(), request("b"), "slot")
	if a.WakesOn != nil || a.Slots.Slots != nil || !b.Slots.Held {
		t.Errorf("after its deletion a has %+v, and b %+v", a, b)
	}
}

// holdersInTurn starts a controller under the one line, whose key "app" waits for the slot that "first" holds.
func (s *stage) holdersInTurn(w *world, first script) {
	s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(controller.Options{MaxConcurrentReconciles: 2}).
		Complete(s.recorded(func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
			if name == "first" && n > 1 {
				return first(ctx, name, n)
			}
			_, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
			return r, err
		})))
	s.startOn(s)
	w.put(app("first"))
	s.until(2 * time.Second)
	w.put(app("app"))
	s.until(time.Minute)
}

func TestUnderTheOneLineASlotIsFreedWhenItsHolderNeedsItNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		run    script
	}{
		"it is deleted":                     {func(w *world) { w.delete(app("first")) }, nothing},
		"it is deleted, and that run fails": {func(w *world) { w.delete(app("first")) }, failing(2, 3, 4)},
		"it comes back, and keeps failing": {func(w *world) { w.put(app("first"), replaced) }, func(context.Context, string, int) (r reconcile.Result, _ error) {
			return r, errDown
		}},
		"it comes back and wants another": {func(w *world) { w.put(app("first"), replaced) }, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			held, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "another"})
			if !held {
				t.Errorf("the new object does not get its slot: %v", err)
			}
			return r, err
		}},
		"it gives up": {func(w *world) { w.put(app("first")) }, func(context.Context, string, int) (r reconcile.Result, _ error) {
			return r, reconcile.TerminalError(errDown)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(s *stage, w *world) {
				s.holdersInTurn(w, c.run)
				c.change(w)
				s.until(time.Hour)
				s.wantTimes("app", 2*time.Second, time.Minute)
			})
		})
	}
}

func TestAPlaceThatARunTookForTheNewObjectStaysUntilTheNextHasAsked(t *testing.T) {
	for _, asksAgain := range []bool{true, false} {
		inEachMode(t, func(s *stage, w *world) {
			s.holdersInTurn(w, func(ctx context.Context, _ string, n int) (r reconcile.Result, err error) {
				if n == 2 {
					w.delete(app("first"))
					w.put(app("first"), replaced)
				}
				if time.Sleep(time.Second); n == 2 || asksAgain {
					_, err = kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
				}
				return r, err
			})
			w.put(app("first"))
			if s.until(time.Hour); asksAgain {
				s.wantTimes("app", 2*time.Second)
			} else {
				s.wantTimes("app", 2*time.Second, 62*time.Second)
			}
		})
	}
}
