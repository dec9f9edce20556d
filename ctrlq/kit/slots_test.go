package kit_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A deferred starts each runnable after a time, as an election does.
type deferred struct {
	manager.Manager
	by time.Duration
}

func (m deferred) Add(r manager.Runnable) error {
	if err := kit.Adopt(m.Manager, r); err != nil {
		return err
	}
	return m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(m.by):
			return r.Start(ctx)
		}
	}))
}

// restarted is the world of a process that finds twenty pending backups in its list, and then two that are in flight.
func restarted(w *world, inFlight func(name string) client.Object) *vault {
	backups := &vault{started: map[string]time.Time{}}
	for i := range 20 {
		w.put(app(strconv.Itoa(i)))
	}
	for _, name := range []string{"old-1", "old-2"} {
		w.put(inFlight(name))
		backups.started[name] = time.Now().Add(10 * time.Minute) // so it outlasts any wait for an election
	}
	return backups
}

func TestAfterARestartNoPlaceIsGivenBeforeTheOperationsInFlightHaveTheirs(t *testing.T) {
	asApp, asSecret := func(name string) client.Object { return app(name) }, func(name string) client.Object { return secret(name) }
	for name, c := range map[string]struct {
		inFlight          func(string) client.Object
		apps, secrets     time.Duration // when each controller starts
		takes             time.Duration // each run of an operation in flight, before it asks
		failures, workers int
	}{
		"one controller":              {inFlight: asApp, workers: 1},
		"their first runs are long":   {inFlight: asApp, takes: 20 * time.Second, workers: 4},
		"their first runs fail":       {inFlight: asApp, failures: 10, workers: 1},
		"they are another's":          {inFlight: asSecret, takes: 20 * time.Second, workers: 1},
		"that one starts later":       {inFlight: asSecret, secrets: 50 * time.Second, takes: 20 * time.Second, workers: 1},
		"both start after 10 minutes": {inFlight: asSecret, apps: 10 * time.Minute, secrets: 10*time.Minute + 5*time.Second, workers: 1},
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(s *stage, w *world) {
				backups := restarted(w, c.inFlight)
				work := func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
					if backups.phase(name) == "running" {
						if time.Sleep(c.takes); n <= c.failures {
							return r, errDown
						}
					}
					return backups.Reconcile(ctx, request(name))
				}
				options := controller.Options{MaxConcurrentReconciles: c.workers}
				s.check(builder.ControllerManagedBy(deferred{s, c.apps}).For(app("")).WithOptions(options).Complete(s.recorded(work)))
				s.check(builder.ControllerManagedBy(deferred{s, c.secrets}).For(secret("")).Complete(s.recorded(work)))
				s.startOn(s)
				s.until(2 * time.Hour)
				if backups.most != 2 || len(backups.started) != 22 {
					t.Errorf("%d were in flight, and %d have started", backups.most, len(backups.started))
				}
			})
		})
	}
}

func TestAStandbyThatIsElectedLaterGivesNoPlaceBeforeEveryListHasBeenServed(t *testing.T) {
	for _, mode := range modes {
		for _, warm := range []bool{false, true} {
			withServer(t, []kit.Option{kit.WithMode(mode)}, func(s *stage, api *apiServer) {
				backups := restarted(&api.world, func(name string) client.Object { return secret(name) })
				options := controller.Options{EnableWarmup: &warm}
				s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(options).Complete(backups))
				s.check(builder.ControllerManagedBy(s).For(secret("")).WithOptions(options).
					Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
						time.Sleep(10 * time.Second)
						return backups.Reconcile(ctx, req)
					})))
				// This one works on the standby too, so the manager's first minute is long over.
				s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(controller.Options{NeedLeaderElection: &no}).Complete(s.recorded(nothing)))
				s.startOn(s)
				s.until(90 * time.Minute)
				if backups.most != 2 || len(backups.started) != 22 {
					t.Errorf("in %v, with warm-up %t, %d were in flight, and %d have started", mode, warm, backups.most, len(backups.started))
				}
			}, func(o *manager.Options) {
				o.LeaderElection, o.LeaderElectionResourceLockInterface = true, &lease{free: time.Now().Add(10 * time.Minute)}
			})
		}
	}
}

func TestAControllerThatIsAddedLateHasItsListServedBeforeAnyNewPlace(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		backups := &vault{started: map[string]time.Time{}}
		s.check(builder.ControllerManagedBy(s).For(app("")).Complete(backups))
		s.startOn(s)
		s.until(time.Hour)
		for _, name := range []string{"old-1", "old-2"} {
			w.put(secret(name))
			s.check(backups.start(name))
		}
		s.check(builder.ControllerManagedBy(s).For(secret("")).Complete(backups))
		w.put(app("app"))
		s.until(2 * time.Hour)
		if backups.most != 2 || len(backups.started) != 3 {
			t.Errorf("%d were in flight, and %d have started", backups.most, len(backups.started))
		}
	})
}

func TestAControllerThatCannotBeBuiltWithholdsNoPlace(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		var held bool
		s.serve(1, func(ctx context.Context, _ string, _ int) (r reconcile.Result, err error) {
			held, err = kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
			return r, err
		})
		s.until(time.Hour)
		if kit.ControllerManagedBy(s.Manager).For(secret("")).WithReadyzCheck().Complete(s.recorded(nothing)) == nil {
			t.Fatal("a manager that has started took the check")
		}
		w.put(app("app"))
		if s.until(time.Hour + time.Second); !held {
			t.Error("the first place is withheld")
		}
	})
}

func TestNewPlacesWaitForTheListAndForNoMoreThanAMinute(t *testing.T) {
	for name, c := range map[string]struct {
		other    script
		startsIn time.Duration
		want     time.Duration
	}{
		"it is soon served":             {other: nothing},
		"a key keeps failing":           {other: func(context.Context, string, int) (r reconcile.Result, _ error) { return r, errDown }, want: time.Minute},
		"a controller is never started": {other: nothing, startsIn: day, want: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(s *stage, w *world) {
				w.put(app("app"))
				w.put(secret("other"))
				s.check(builder.ControllerManagedBy(deferred{s, c.startsIn}).For(secret("")).Complete(s.recorded(c.other)))
				s.serve(1, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
					_, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
					return r, err
				})
				s.until(10 * time.Minute)
				if runs := s.runsOf("app"); len(runs) != 2 || runs[1].at.Truncate(time.Second) != c.want {
					t.Errorf("the runs are %v, and the second should be at %v", runs, c.want)
				}
			})
		})
	}
}

func TestWithThousandsOfFailuresInTheListNewPlacesWaitTheWholeMinute(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		w.put(app("app"))
		for i := range 1100 {
			w.put(secret(strconv.Itoa(i)))
		}
		s.check(builder.ControllerManagedBy(s).For(secret("")).WithOptions(backingOff(time.Hour, time.Hour)).
			Complete(s.recorded(func(context.Context, string, int) (r reconcile.Result, _ error) { return r, errDown })))
		s.serve(1, func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			_, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
			return r, err
		})
		s.until(10 * time.Minute)
		if runs := s.runsOf("app"); len(runs) != 2 || runs[1].at.Truncate(time.Second) != time.Minute {
			t.Errorf("the runs are %v", runs)
		}
	})
}

func TestWaitersThatDoNotComeKeepAPlaceForLessThanAMinuteAndKeepTheirTurn(t *testing.T) {
	for name, trouble := range map[string]func(kit.Run) error{
		"they fail":       func(kit.Run) error { return errDown },
		"they are banned": func(kit.Run) error { return queue.RetryAfter(time.Hour, errDown) },
		"they are paused": func(run kit.Run) error { run.PauseGroup(time.Hour); return errDown },
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(s *stage, w *world) {
				got := make(chan string, 20)
				work := func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
					run := kit.RunFrom(ctx)
					if name[0] == 's' && n > 1 && s.now() < time.Hour {
						return r, trouble(run)
					}
					held, err := run.Acquire(slots.Slot{Name: "one"})
					if held {
						got <- name
					}
					return r, err
				}
				s.check(builder.ControllerManagedBy(s).For(secret("")).Complete(s.recorded(work)))
				s.serve(1, func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
					if !s.read(ctx, app(name)) {
						return r, nil
					}
					return work(ctx, name, n)
				})
				for i, o := range []client.Object{app("first"), secret("s1"), secret("s2"), secret("s3"), secret("s4"), app("next"), app("last")} {
					w.put(o)
					s.until(time.Duration(i+2) * time.Second)
				}
				s.until(time.Minute)
				w.delete(app("first"))
				s.until(2 * time.Minute)
				servedInTime := len(got)
				s.until(2 * time.Hour)
				w.delete(app("next"))
				s.until(3 * time.Hour)
				close(got)
				order := ""
				for name := range got {
					order += " " + name
				}
				if servedInTime != 2 || order != " first next s1" {
					t.Errorf("%d had been served after a minute, and the order is%s", servedInTime, order)
				}
			})
		})
	}
}

func TestAPlaceOfANewObjectOutlastsFailuresWhileEventsLag(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		lag := lagging(s.t.Context(), func() time.Duration { return 5 * time.Second })
		s.check(builder.ControllerManagedBy(s).For(app(""), builder.WithPredicates(lag)).
			Complete(s.recorded(func(ctx context.Context, name string, n int) (r reconcile.Result, err error) {
				if name == "first" && n == 1 {
					w.delete(app("first"))
					w.put(app("first"), replaced)
					time.Sleep(time.Second)
				} else if name == "first" {
					return r, errDown
				}
				_, err = kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
				return r, err
			})))
		s.startOn(s)
		w.put(app("first"))
		w.put(app("app"))
		s.until(time.Hour)
		s.wantTimes("app", 11*time.Second)
	})
}

func TestARunThatOutlastsItsControllerGetsNoPlaceThatTheStopHasFreed(t *testing.T) {
	inEachMode(t, func(s *stage, w *world) {
		ctx, stop := context.WithCancel(s.t.Context())
		held := make(chan bool, 2)
		s.check(kit.ControllerManagedBy(stoppable{s, ctx}).For(app("")).Complete(s.recorded(func(ctx context.Context, name string, _ int) (r reconcile.Result, _ error) {
			if name == "app" {
				stop()
				time.Sleep(time.Second)
			}
			ok, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "one"})
			held <- ok
			return r, err
		})))
		s.startOn(s)
		w.put(app("first"))
		w.put(app("app"))
		if first, second := <-held, <-held; !first || second {
			t.Errorf("the first has the slot: %t, and the second: %t", first, second)
		}
	})
}
