package kit_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

// losing asks for a run at 1m, which the stock priority queue loses to the empty Result at 1s.
func (s *stage) losing(setUp func(reconcile.Reconciler) error) {
	s.check(setUp(s.recorded(s.outage(0, 0, time.Minute))))
	s.start()
	s.create(app("app"))
	s.until(time.Second)
	s.create(app("app"))
	s.until(time.Hour)
}

func (s *stage) deployments() source.Source {
	return source.Kind(s.cache, client.Object(app("")), handler.EventHandler(self))
}

// A decorated is a controller inside a struct of somebody's own.
type decorated struct{ controller.Controller }

func TestTheManagerMovesAControllerWhoeverHasBuiltIt(t *testing.T) {
	for name, setUp := range map[string]func(*stage, reconcile.Reconciler) error{
		"the stock builder": func(s *stage, r reconcile.Reconciler) error {
			return builder.ControllerManagedBy(s).For(app("")).Complete(r)
		},
		"controller.New": func(s *stage, r reconcile.Reconciler) error {
			c, err := controller.New("deployment", s, controller.Options{Reconciler: r})
			s.check(err)
			return c.Watch(s.deployments())
		},
		"a struct that embeds one": func(s *stage, r reconcile.Reconciler) error {
			c, err := controller.NewUnmanaged("deployment", controller.Options{Reconciler: r, SkipNameValidation: &yes, UsePriorityQueue: &yes})
			s.check(err)
			s.check(c.Watch(s.deployments()))
			return s.Add(decorated{c})
		},
	} {
		t.Run(name, func(t *testing.T) {
			playUnder(t, kitManager(nil), func(s *stage) {
				s.check(kit.Install(s))
				s.losing(func(r reconcile.Reconciler) error { return setUp(s, r) })
				s.wantRuns("0s create", "1s create", "1m0s requeue")
				if series, page := labelsOf(t, "wakeq_keys", "name", "deployment"), s.get("queue=deployment&key=/app"); len(series) != 1 || !strings.Contains(page, "requeue") {
					t.Errorf("it has the series of %q, and the page says %s", series, page)
				}
			})
		})
	}
}

func TestWithNoOwnKindAPollLastsWhileItsRunsAskForIt(t *testing.T) {
	for _, withKit := range []bool{false, true} {
		playUnder(t, kitManager(), func(s *stage) {
			r := s.recorded(func(ctx context.Context, _ string, n int) (r reconcile.Result, _ error) {
				if n == 1 || n == 3 || n == 5 {
					kit.RunFrom(ctx).Poll(time.Minute)
				}
				return r, map[int]error{4: errDown}[n]
			})
			if withKit {
				s.check(kit.ControllerManagedBy(s).Named("apps").Watches(secret(""), toApp).Complete(r))
			} else {
				s.check(builder.ControllerManagedBy(s).Named("apps").Watches(secret(""), toApp).Complete(r))
			}
			s.start()
			s.create(secret("app"))
			s.update(secret("app"))
			s.until(day)
			s.wantRuns("0s Secret", "0s Secret", "1m0s poll", "2m0s poll", "2m0.005s poll+retry", "3m0s poll")
		})
	}
}

func TestAControllerWithAQueueOfItsOwnIsLeftAloneAndItsRunsPanic(t *testing.T) {
	var lines []string
	playUnder(t, kitManager(), func(s *stage) {
		made := 0
		own := controller.Options{NewQueue: func(_ string, l workqueue.TypedRateLimiter[reconcile.Request]) requests {
			made++
			return workqueue.NewTypedRateLimitingQueue(l)
		}}
		s.check(builder.ControllerManagedBy(s).For(app("")).WithOptions(own).Complete(s.recorded(func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			kit.RunFrom(ctx).Poll(time.Hour)
			return r, nil
		})))
		if made != 0 {
			t.Error("its NewQueue was called at set-up")
		}
		s.start()
		if s.create(app("app")); made != 1 {
			t.Errorf("its NewQueue was called %d times", made)
		}
	}, logging(&lines))
	if len(linesWith(lines, `a NewQueue of its own","controller":"deployment"`)) != 1 || len(linesWith(lines, "this controller is not the kit's")) == 0 {
		t.Errorf("the log has %q", lines)
	}
}

func TestAnotherTypeOfKeyIsMovedOnlyIfAnOptionNamesIt(t *testing.T) {
	for _, named := range []bool{false, true} {
		var lines []string
		playUnder(t, kitManager(kit.WithKeyType[int](), map[bool]kit.Option{true: kit.WithKeyType[string]()}[named]), func(s *stage) {
			r := s.recorded(nothing)
			s.check(builder.TypedControllerManagedBy[string](s).Named("names").
				Watches(app(""), handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []string { return []string{o.GetName()} })).
				Complete(reconcile.TypedFunc[string](func(ctx context.Context, name string) (reconcile.Result, error) {
					return r.Reconcile(ctx, request(name))
				})))
			s.start()
			s.create(app("app"))
			s.wantRuns(map[bool]string{true: "0s Deployment", false: "0s "}[named])
		}, logging(&lines))
		if got := linesWith(lines, "wakeq leaves"); len(got) != map[bool]int{false: 1}[named] {
			t.Errorf("with the option %t, the log has %q", named, got)
		}
	}
}

// A hiding manager forwards Add, with the runnable out of sight.
type hiding struct{ manager.Manager }

func (m hiding) Add(r manager.Runnable) error { return m.Manager.Add(manager.RunnableFunc(r.Start)) }

func TestTheBuilderFollowsItsManagersModeThroughAnyWrapper(t *testing.T) {
	for mode, want := range map[kit.Mode][]string{kit.On: {"0s create", "1s create", "1m0s requeue"}, kit.Audit: {"0s ", "1s "}, kit.Off: {"0s ", "1s "}} {
		for _, hidden := range []bool{false, true} {
			playUnder(t, kitManager(kit.WithMode(mode)), func(s *stage) {
				mgr := map[bool]manager.Manager{false: s, true: hiding{s}}[hidden]
				s.losing(kit.ControllerManagedBy(mgr).For(app("")).WithReadyzCheck().Complete)
				s.wantRuns(want...)
				s.wantReady(time.Hour, true)
			})
		}
	}
}

func TestTheManagersConfigYieldsToTheBuilders(t *testing.T) {
	var asked []string
	config := kit.WithQueueConfig(func(controller string) queueConfig {
		asked = append(asked, controller)
		return queueConfig{Debounce: queue.Debounce{Quiet: time.Minute}, Interrupts: []string{"Pod"}}
	})
	playUnder(t, kitManager(config), func(s *stage) {
		s.check(s.either(false, s.recorded(nothing)))
		s.check(s.controller().Named("follows").Complete(s.recorded(nothing)))
		s.run(s.controller().Named("own").WithQueueConfig(queueConfig{}), nothing)
		s.create(secret("app"))
		s.until(time.Hour)
		var got []string
		for _, r := range s.runsOf("app") {
			got = append(got, fmt.Sprint(r.at, " ", r.reason))
		}
		if slices.Sort(got); fmt.Sprint(got, asked) != "[0s Secret 1m0s Secret 1m0s Secret] [deployment follows]" {
			t.Errorf("the runs were %q, and the Config was asked for %q", got, asked)
		}
	})
}

func TestInAuditAndOffARunsNearestDeadlineBecomesItsRequeueAfter(t *testing.T) {
	for name, c := range map[string]struct {
		plan func(kit.Run) (reconcile.Result, error)
		next string
	}{
		"a poll": {func(run kit.Run) (r reconcile.Result, _ error) {
			run.Poll(time.Minute)
			run.After("far", time.Hour, queue.Replace)
			run.Hold(day)
			run.PauseGroup(day)
			return reconcile.Result{RequeueAfter: day}, nil
		}, "1m0s "},
		"a nearer RequeueAfter": {func(run kit.Run) (reconcile.Result, error) {
			run.At("far", time.Now().Add(time.Hour), queue.Replace)
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}, "1s "},
		"a deadline that has passed": {func(run kit.Run) (r reconcile.Result, _ error) {
			run.After("past", -time.Hour, queue.Replace)
			return r, nil
		}, "1ns "},
		"what is left": {func(run kit.Run) (r reconcile.Result, _ error) {
			run.After("removed", time.Second, queue.Replace)
			run.Remove()
			run.After("moved", 2*time.Second, queue.Replace)
			run.After("moved", time.Minute, queue.Replace)
			run.After("moved", time.Hour, queue.Earliest)
			run.After("cancelled", 3*time.Second, queue.Replace)
			run.Cancel("cancelled")
			run.Poll(4 * time.Second)
			run.Poll(0)
			return r, nil
		}, "1m0s "},
		"Requeue": {func(run kit.Run) (reconcile.Result, error) {
			run.Poll(time.Minute)
			return reconcile.Result{Requeue: true}, nil //nolint:staticcheck // reconcilers still return it
		}, "5ms "},
	} {
		for _, mode := range []kit.Mode{kit.Audit, kit.Off} {
			t.Run(name+" in "+mode.String(), func(t *testing.T) {
				playUnder(t, kitManager(kit.WithMode(mode)), func(s *stage) {
					s.runEither(mode == kit.Off, func(ctx context.Context, name string, n int) (r reconcile.Result, _ error) {
						if n > 1 || name != "app" {
							return r, nil
						}
						return c.plan(kit.RunFrom(ctx))
					})
					s.create(app("app"))
					s.until(2 * day)
					s.wantRuns("0s ", c.next)
				})
			})
		}
	}
}

func TestAModeIsAFlagAndText(t *testing.T) {
	var mode kit.Mode
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Var(&mode, "wakeq", "")
	if err := flags.Parse([]string{"-wakeq=audit"}); err != nil || mode != kit.Audit {
		t.Errorf("the flag gives %v and %v", mode, err)
	}
	if err := flags.Parse([]string{"-wakeq=true"}); err == nil || !strings.Contains(err.Error(), `"on", "audit" or "off"`) || mode != kit.Audit {
		t.Errorf("a wrong word gives %v and %v", mode, err)
	}
	var all []kit.Mode
	err := json.Unmarshal([]byte(`["off","on"]`), &all)
	if text, _ := json.Marshal(all); err != nil || all[0] != kit.Off || string(text) != `["off","on"]` {
		t.Errorf("JSON gives %v, %s and %v", all, text, err)
	}
}

func TestAMistakeInTheManagersOptionsIsAnErrorInEveryMode(t *testing.T) {
	for want, option := range map[string]kit.Option{"Mode(7)": kit.WithMode(7), "WithQueueConfig is nil": kit.WithQueueConfig(nil)} {
		if _, err := kitManager(option)(manager.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one that says %q", err, want)
		}
	}
	invalid := kit.WithQueueConfig(func(string) queueConfig { return queueConfig{Jitter: 2} })
	for _, mode := range []kit.Mode{kit.On, kit.Audit, kit.Off} {
		playUnder(t, kitManager(invalid, kit.WithMode(mode)), func(s *stage) {
			for _, withKit := range []bool{false, true} {
				if err := s.either(withKit, s.recorded(nothing)); err == nil || !strings.Contains(err.Error(), `"deployment": wakeq: Config.Jitter`) {
					t.Errorf("in %v the error is %v", mode, err)
				}
			}
			s.start()
			s.create(app("app"))
			s.wantRuns()
		})
	}
}
