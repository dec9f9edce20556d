package kit_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// This file runs the recipes of the docs.

func TestRecipeWaitForADependency(t *testing.T) {
	inWorld(t, func(s *stage, w *world) {
		r := s.GetCache()
		s.serve(1, func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
			req := client.ObjectKeyFromObject(appIn(name))
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: "tls"}}
			if err := r.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
				return reconcile.Result{}, err
			}
			if len(secret.Data["tls.crt"]) == 0 {
				return reconcile.Result{}, kit.RunFrom(ctx).WakeOn(secret)
			}
			return reconcile.Result{}, nil
		})
		w.put(appIn("app"))
		tls := secretIn("tls")
		for i, data := range []string{"", "a certificate", "the next"} {
			s.until(time.Duration(i+1) * time.Minute)
			tls.Data = map[string][]byte{"tls.crt": []byte(data)}
			w.put(tls)
		}
		s.until(time.Hour)
		s.wantRuns("1s create", "1m0s Secret", "2m0s Secret")
	})
}

// A vault makes backups of five minutes, and outlives the operator.
type vault struct {
	mu      sync.Mutex
	started map[string]time.Time
	most    int
}

func (s *vault) inFlight() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, at := range s.started {
		if time.Since(at) < 5*time.Minute {
			n++
		}
	}
	return n
}

func (s *vault) phase(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch at, started := s.started[name]; {
	case !started:
		return "pending"
	case time.Since(at) < 5*time.Minute:
		return "running"
	}
	return "done"
}

func (s *vault) start(name string) error {
	n := s.inFlight() + 1
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started[name], s.most = time.Now(), max(s.most, n)
	return nil
}

func (s *vault) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	run, backups := kit.RunFrom(ctx), slots.Slot{Name: "backups", Limit: 2}
	check := reconcile.Result{RequeueAfter: time.Minute}
	switch s.phase(req.Name) {
	case "pending":
		if held, err := run.Acquire(backups); !held {
			return reconcile.Result{}, err // nil: the key runs again when its turn comes
		}
		return check, s.start(req.Name)
	case "running":
		return check, run.Restore(backups)
	}
	run.Release()
	return reconcile.Result{}, nil
}

func TestRecipeLimitOperationsInFlightThroughARestart(t *testing.T) {
	inWorld(t, func(s *stage, w *world) {
		backups := &vault{started: map[string]time.Time{}}
		ctx, stop := context.WithCancel(s.t.Context())
		s.check(kit.ControllerManagedBy(stoppable{s, ctx}).For(app("")).Complete(backups))
		for i := range 10 {
			w.put(app(strconv.Itoa(i)))
		}
		s.startOn(s)
		s.until(7*time.Minute + time.Second)
		stop()

		// Pending objects come first in the next process's list.
		after := new(world)
		for i := range 10 {
			after.put(app(strconv.Itoa(9 - i)))
		}
		mgr, err := kit.NewManager(nowhere, after.options())
		s.check(err)
		s.check(kit.ControllerManagedBy(mgr).For(app("")).Complete(s.recorded(func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
			return backups.Reconcile(ctx, request(name))
		})))
		s.startOn(mgr)
		s.until(19 * time.Minute)
		if runs := len(s.runsOf("")); backups.most != 2 || len(backups.started) != 10 || backups.inFlight() != 0 || runs > 70 {
			t.Errorf("%d were in flight, %d have started and %d go on, after %d runs", backups.most, len(backups.started), backups.inFlight(), runs)
		}
	})
}

const interval = time.Hour

// nextRefresh is within the interval after the last, at a time that differs from object to object.
func nextRefresh(o client.Object, last time.Time) time.Time {
	h := fnv.New32a()
	h.Write([]byte(o.GetUID()))
	return last.Add(interval - interval/10*time.Duration(h.Sum32()%1000)/1000)
}

func TestRecipeRestartWithoutAStorm(t *testing.T) {
	const objects = 2000
	play(t, func(s *stage) {
		stored, last, perMinute := map[string]*appsv1.Deployment{}, map[string]time.Time{}, map[time.Duration]int{}
		for i := range objects {
			o := app(strconv.Itoa(i))
			o.UID, o.Status.ObservedGeneration = types.UID(fmt.Sprint("uid-", i)), 1
			stored[o.Name], last[o.Name] = o, time.Now().Add(-interval*time.Duration(i)/objects*9/10)
			s.listed(o)
			s.listed(secret(o.Name))
		}
		stored["7"].Generation++ // while the operator was down
		refreshed := map[string][]time.Duration{}
		refresh := func(o client.Object) error {
			refreshed[o.GetName()] = append(refreshed[o.GetName()], s.now())
			if since := time.Since(last[o.GetName()]); since > interval {
				t.Errorf("%s was refreshed after %v", o.GetName(), since)
			}
			last[o.GetName()] = time.Now()
			perMinute[s.now().Truncate(time.Minute)]++
			return nil
		}
		lastRefresh := func(o client.Object) time.Time { return last[o.GetName()] }
		s.run(s.controller(), func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
			o := stored[name]
			if o == nil {
				return reconcile.Result{}, nil
			}
			run := kit.RunFrom(ctx)
			fresh := o.Status.ObservedGeneration == o.Generation && time.Now().Before(nextRefresh(o, lastRefresh(o)))
			if !run.Unchanged() || !fresh {
				if err := refresh(o); err != nil {
					return reconcile.Result{}, err
				}
			}
			run.At("refresh", nextRefresh(o, lastRefresh(o)), queue.Replace)
			return reconcile.Result{}, nil
		})
		s.until(time.Second)
		s.update(secret("8"))
		s.until(3 * interval)
		if edited, touched := refreshed["7"][0], refreshed["8"][0]; edited != 0 || touched != time.Second {
			t.Errorf("a change before the start was served at %v, and one at 1s at %v", edited, touched)
		}
		most := 0
		for _, calls := range perMinute {
			most = max(most, calls)
		}
		for name, at := range last {
			if time.Since(at) > interval {
				t.Fatalf("%s has missed its interval", name)
			}
		}
		if t.Logf("at most %d calls a minute", most); most > 60 {
			t.Errorf("there were %d calls in one minute", most)
		}
	})
}

// deferring is how rate-limiting wrappers work: a run that is over the limit succeeds, and asks for another.
func deferring(limiter *rate.Limiter, next reconcile.Reconciler) reconcile.Func {
	var paid sync.Map
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		if _, ok := paid.LoadAndDelete(req); !ok {
			if d := limiter.Reserve().Delay(); d > 0 {
				paid.Store(req, true)
				return reconcile.Result{RequeueAfter: d}, nil
			}
		}
		return next.Reconcile(ctx, req)
	}
}

func TestRecipePaceInPlaceOfAWrapper(t *testing.T) {
	outage := func(wrap func(reconcile.Reconciler) reconcile.Reconciler, with ...kit.Option) (calls int) {
		inWorld(t, func(s *stage, w *world) {
			for i := range 50 {
				w.put(app(strconv.Itoa(i)))
			}
			down := s.recorded(func(context.Context, string, int) (r reconcile.Result, _ error) { return r, errDown })
			s.check(builder.ControllerManagedBy(s).For(app("")).Complete(wrap(down)))
			s.startOn(s)
			s.until(10 * time.Minute)
			calls = len(s.runsOf(""))
		}, with...)
		return calls
	}
	pace := rate.NewLimiter(10, 100) // one for all controllers, as the wrapper's was
	paced := kit.WithQueueConfig(func(string) queue.Config[reconcile.Request] {
		return queue.Config[reconcile.Request]{Pace: pace}
	})
	with := outage(func(r reconcile.Reconciler) reconcile.Reconciler { return r }, paced)
	without := outage(func(r reconcile.Reconciler) reconcile.Reconciler { return deferring(rate.NewLimiter(10, 100), r) })
	if t.Logf("%d calls behind the wrapper, and %d with a pace", without, with); without < 6000 || with < 500 || with > 900 {
		t.Error("the wrapper should use up its limit, and the pace leave the backoff to grow")
	}
}

func TestRecipeLetChangesPassRefreshesAndTimeouts(t *testing.T) {
	longestWait := func(with ...kit.Option) (longest time.Duration) {
		inWorld(t, func(s *stage, w *world) {
			started := make(chan struct{}, 1)
			s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
				Complete(reconcile.Func(func(_ context.Context, req reconcile.Request) (r reconcile.Result, _ error) {
					switch {
					case req.Name == "app":
						started <- struct{}{}
						return r, nil
					case keyIn(req.Name) < 6:
						time.Sleep(20 * time.Second) // a call that times out
					default:
						time.Sleep(time.Second)
					}
					return reconcile.Result{RequeueAfter: time.Minute}, nil
				})))
			s.startOn(s)
			for i := range 200 {
				w.put(app(strconv.Itoa(i)))
			}
			s.until(5 * time.Minute)
			for changed := app("app"); s.now() < 30*time.Minute; time.Sleep(17 * time.Second) {
				from := time.Now()
				w.put(changed, edited)
				<-started
				longest = max(longest, time.Since(from))
			}
		}, with...)
		return longest
	}
	options := []kit.Option{kit.WithPollsFrom(time.Minute), kit.WithIsolation(5 * time.Second)}
	with, without := longestWait(options...), longestWait()
	if t.Logf("a change has waited %v, and with the options %v", without, with); without < 20*time.Second || with > 5*time.Second {
		t.Error("a change should wait behind the refreshes by default, and no longer than the threshold with the options")
	}
}

func TestRecipeWaitForTheCacheAfterAConflict(t *testing.T) {
	conflicts := func(recipe bool) (n int) {
		withServer(t, oneLine, func(s *stage, api *apiServer) {
			api.lag = taking(3 * time.Second)
			api.put(appIn("app"))
			r, again := s.GetClient(), reconcile.Result{RequeueAfter: time.Millisecond}
			step := func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
				o := appIn(name)
				if err := r.Get(ctx, client.ObjectKeyFromObject(o), o); err != nil || o.Status.Replicas == 2 {
					return reconcile.Result{}, err
				}
				if o.Status.Replicas++; !recipe {
					return again, r.Status().Update(ctx, o)
				}
				err := r.Status().Update(ctx, o)
				if apierrors.IsConflict(err) {
					return reconcile.Result{}, kit.RunFrom(ctx).WakeOn(o) // o still has the version that was read
				}
				return again, err
			}
			s.check(builder.ControllerManagedBy(s).For(app(""), builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(s.recorded(step)))
			s.startOn(s)
			s.until(time.Minute)
			if steps := api.stored(appIn("app")).(deployment).Status.Replicas; steps != 2 {
				t.Errorf("%d steps were made", steps)
			}
			n = len(s.runsOf("app")) - 3 // the two steps, and the run that finds them made
		})
		return n
	}
	with, without := conflicts(true), conflicts(false)
	if t.Logf("%d conflicts, and with WakeOn %d", without, with); with != 2 || without < 16 {
		t.Error("each write should be followed by one conflict with WakeOn, and by many without")
	}
}

func TestRecipeKeepADeadlineWhateverTheRunReturns(t *testing.T) {
	for name, c := range map[string]struct {
		takes time.Duration
		err   error
	}{"beside an error": {0, errDown}, "that has passed by the end of the run": {time.Hour, nil}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(s *stage, w *world) {
				expires, expired := time.Now().Add(time.Hour), make(chan time.Duration, 1)
				refresh := func(context.Context) error { time.Sleep(c.takes); return c.err }
				expire := func(context.Context) error { expired <- s.now(); return nil }
				s.serve(1, func(ctx context.Context, _ string, _ int) (reconcile.Result, error) {
					if !time.Now().Before(expires) {
						return reconcile.Result{}, expire(ctx)
					}
					kit.RunFrom(ctx).At("expiry", expires, queue.Replace)
					return reconcile.Result{}, refresh(ctx)
				})
				w.put(app("app"))
				if s.until(2 * time.Hour); len(expired) == 0 || (<-expired).Truncate(2*time.Second) != time.Hour {
					t.Errorf("the runs are %v", s.runsOf("app"))
				}
			})
		})
	}
}
