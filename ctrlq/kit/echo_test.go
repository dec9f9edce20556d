package kit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

// A deed is what a reconciler does with the Deployment that it has read, in the key's nth run.
type deed func(ctx context.Context, c client.Client, d deployment, n int) (reconcile.Result, error)

// thinking is how long each run takes before it writes.
const thinking = 200 * time.Millisecond

func (s *stage) doing(do deed) reconcile.Reconciler {
	return s.recorded(func(ctx context.Context, name string, n int) (reconcile.Result, error) {
		d := appIn(name)
		if !s.read(ctx, d) {
			return reconcile.Result{}, nil
		}
		time.Sleep(thinking)
		return do(ctx, s.GetClient(), d, n)
	})
}

// operate starts a controller under the stock builder, and creates "app".
func (s *stage) operate(api *apiServer, do deed, opts ...builder.ForOption) {
	s.check(builder.ControllerManagedBy(s).For(app(""), opts...).Watches(secret(""), toShop).Complete(s.doing(do)))
	s.startOn(s)
	api.put(withList("app"))
}

func withList(name string) deployment {
	d := appIn(name)
	d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "hunter1"}, {Key: "hunter2"}, {Key: "hunter3"}}
	return d
}

func reorder(d deployment) { slices.Reverse(d.Spec.Template.Spec.Tolerations) }

func say(d deployment, message string) {
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: "Synced", Message: message}}
}

func reordering(ctx context.Context, c client.Client, d deployment, _ int) (r reconcile.Result, _ error) {
	reorder(d)
	return r, c.Update(ctx, d)
}

func stamping(ctx context.Context, c client.Client, d deployment, _ int) (r reconcile.Result, _ error) {
	say(d, time.Now().Format(time.RFC3339Nano))
	return r, c.Status().Update(ctx, d)
}

func counting(ctx context.Context, c client.Client, d deployment, _ int) (r reconcile.Result, _ error) {
	d.Status.Replicas++
	return r, c.Status().Update(ctx, d)
}

func reportingErrors(requeue bool) deed {
	return func(ctx context.Context, c client.Client, d deployment, n int) (reconcile.Result, error) {
		say(d, fmt.Sprint("hunter: request ", n, " has failed"))
		return reconcile.Result{Requeue: requeue}, errors.Join(c.Status().Update(ctx, d), map[bool]error{false: errDown}[requeue]) //nolint:staticcheck // Crossplane reports a failure so
	}
}

const tolerations = "spec.template.spec.tolerations"

var loops = map[string]struct {
	do    deed
	field string
	most  int // runs in an hour
}{
	"a list in the spec comes back reordered": {reordering, tolerations, 200},
	"the same, with an etag in the status": {func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, _ error) {
		if _, err := reordering(ctx, c, d, n); err != nil {
			return r, err
		}
		say(d, fmt.Sprint("hunter-etag-", n))
		return r, c.Status().Update(ctx, d)
	}, tolerations, 200},
	"the status is stamped with the time":      {stamping, "status.conditions[].message", 200},
	"an error has a request id":                {reportingErrors(false), "status.conditions[].message", 200},
	"the same, and the Result says to requeue": {reportingErrors(true), "status.conditions[].message", 200},
	"a child is written again": {func(ctx context.Context, c client.Client, _ deployment, n int) (r reconcile.Result, _ error) {
		child := in("shop", secret("child"))
		child.SetFinalizers([][]string{{"hunter1", "hunter2"}, {"hunter2", "hunter1"}}[n%2])
		return r, c.Update(ctx, child)
	}, "metadata.finalizers", 200},
	// These runs that write nothing are retries and deadlines, which never wait.
	"one run in five meets a conflict": {func(ctx context.Context, c client.Client, d deployment, n int) (reconcile.Result, error) {
		if n%5 == 0 {
			d.ResourceVersion = "stale"
		}
		return reordering(ctx, c, d, n)
	}, tolerations, 250},
	"a wrapper defers every other run": {func(ctx context.Context, c client.Client, d deployment, n int) (reconcile.Result, error) {
		if n%2 == 0 {
			return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
		}
		return reordering(ctx, c, d, n)
	}, tolerations, 400},
}

// toShop runs the app in its namespace for each object.
var toShop = handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(appIn("app"))}}
})

func TestALoopIsSlowedAndItsFieldIsNamedWithNoOption(t *testing.T) {
	for name, loop := range loops {
		t.Run(name, func(t *testing.T) {
			var stock, ours int
			withServer(t, nil, func(s *stage, api *apiServer) {
				s.operate(api, loop.do)
				s.until(time.Minute)
				stock = 60 * len(s.runsOf("app"))
			})
			var lines []string
			withServer(t, oneLine, func(s *stage, api *apiServer) {
				s.check(kit.Install(s))
				s.operate(api, loop.do)
				s.until(time.Hour)
				ours = len(s.runsOf("app"))
				if page := s.get("queue=deployment&key=shop/app"); !strings.Contains(page, loop.field) || strings.Contains(page, "hunter") {
					t.Errorf("the page says %s", page)
				}
				if slowed, named := loopsIn(t); slowed != 1 || named != 0 {
					t.Errorf("the series has %v keys that are slowed, and %v others", slowed, named)
				}
				if last := s.runsOf("app")[ours-1].at; last < 54*time.Minute {
					t.Errorf("an echo has been dropped at %v", last)
				}
			}, logging(&lines))
			if t.Logf("%d runs an hour on stock, and %d", stock, ours); stock < 10_000 || ours > loop.most {
				t.Error("that is not the loop, or not slowed")
			}
			told := linesWith(lines, "in a loop")
			if len(told) != 1 || !strings.Contains(told[0], loop.field) || !strings.Contains(told[0], `"slowed":true`) || !strings.Contains(told[0], "app") || strings.Contains(told[0], "hunter") {
				t.Errorf("the log has %q", told)
			}
		})
	}
}

func loopsIn(t *testing.T) (slowed, named float64) {
	keys := map[string]float64{}
	for labels, n := range seriesOf(t, "wakeq_looping_keys", "deployment") {
		keys[labels["slowed"]] = n
	}
	return keys["true"], keys["false"]
}

func TestTenLoopsOnOneWorkerAreAllSlowedAndAHealthyPollGoesOn(t *testing.T) {
	withServer(t, oneLine, func(s *stage, api *apiServer) {
		s.operate(api, func(ctx context.Context, c client.Client, d deployment, n int) (reconcile.Result, error) {
			if d.Name == "app" {
				return reconcile.Result{RequeueAfter: time.Minute}, nil
			}
			time.Sleep(time.Second) // so that each waits for longer than a rest
			return reordering(ctx, c, d, n)
		})
		for i := range 10 {
			api.put(withList(fmt.Sprint(i)))
		}
		s.until(time.Hour)
		if slowed, _ := loopsIn(t); slowed != 10 || len(s.runsOf("3")) > 200 || len(s.runsOf("app")) < 55 {
			t.Errorf("%v are slowed; one has had %d runs, and the healthy one %d", slowed, len(s.runsOf("3")), len(s.runsOf("app")))
		}
	})
}

func TestAUsersChangeOfALoopingObjectRunsAtOnce(t *testing.T) {
	for reason, change := range map[string]func(*apiServer){
		"edit":               func(api *apiServer) { api.change("app", func(d deployment) { d.Spec.Paused = true }) },
		"edit: of the order": func(api *apiServer) { api.change("app", reorder) },
		"update":             func(api *apiServer) { api.change("app", runNow) },
		"delete":             func(api *apiServer) { api.delete(appIn("app")) },
	} {
		for _, config := range []queueConfig{{}, {Throttle: queue.Throttle{Every: 30 * time.Second, Burst: 20}}} {
			if reason == "update" && config.Throttle.Every > 0 {
				continue // which is what a Throttle is for
			}
			withServer(t, []kit.Option{kit.WithQueueConfig(func(string) queueConfig { return config })}, func(s *stage, api *apiServer) {
				s.operate(api, reordering)
				s.until(40 * time.Minute)
				before := len(s.runsOf("app"))
				change(api)
				s.until(40*time.Minute + time.Millisecond)
				if runs := s.runsOf("app")[before:]; len(runs) != 1 || !strings.Contains(runs[0].reason, strings.Split(reason, ":")[0]) {
					t.Errorf("after a user's %s the runs are %v", reason, runs)
				}
			})
		}
	}
}

func runNow(d deployment) {
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, "requested-at", time.Now().Format(time.RFC3339Nano))
}

func TestAUsersStampIsNotTakenForTheEchoOfAWriteThatChangedNothing(t *testing.T) {
	withServer(t, oneLine, func(s *stage, api *apiServer) {
		stamped := make(chan time.Duration, 1)
		s.operate(api, func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, err error) {
			if s.now() < 30*time.Minute || len(stamped) > 0 || kit.RunFrom(ctx).Waited() > 0 || n%2 == 0 {
				return reordering(ctx, c, d, n)
			}
			api.change("app", runNow)
			d.ResourceVersion = ""
			err = c.Status().Update(ctx, d)
			stamped <- s.now()
			return r, err
		})
		s.until(time.Hour)
		if at := <-stamped; !slices.ContainsFunc(s.runsOf("app"), func(r run) bool { return r.at == at }) {
			t.Errorf("no run has followed the stamp at %v", at)
		}
	})
}

// timesOn returns when "app" has run, in some minutes of a story on the stock manager and under the one line.
func timesOn(t *testing.T, length time.Duration, story func(*stage, *apiServer)) (stock, ours []time.Duration, lines []string) {
	for _, with := range [][]kit.Option{nil, oneLine} {
		stock, ours, lines = ours, nil, nil
		withServer(t, with, func(s *stage, api *apiServer) {
			story(s, api)
			s.until(length)
			for _, r := range s.runsOf("app") {
				ours = append(ours, r.at)
			}
		}, logging(&lines))
	}
	return stock, ours, lines
}

func TestProgressAndFightsRunAsOnStockAndAreOnlyNamed(t *testing.T) {
	steps := func(requeue bool) deed {
		return func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, err error) {
			if d.Status.Replicas < 2000 {
				say(d, fmt.Sprint("step ", n))
				_, err = counting(ctx, c, d, n)
				r.Requeue = requeue //nolint:staticcheck // reconcilers still return it
			}
			return r, err
		}
	}
	for name, c := range map[string]struct {
		story func(*stage, *apiServer)
		field string // that is named, or ""
	}{
		"2,000 steps":               {func(s *stage, api *apiServer) { s.operate(api, steps(false)) }, "status.replicas"},
		"2,000 steps, with Requeue": {func(s *stage, api *apiServer) { s.operate(api, steps(true)) }, "status.replicas"},
		"a fight over a child": {func(s *stage, api *apiServer) {
			s.operate(api, func(ctx context.Context, c client.Client, _ deployment, _ int) (r reconcile.Result, _ error) {
				child := in("shop", secret("child")).(*corev1.Secret)
				if s.read(ctx, child) && child.Type == "ours" || s.now() > 5*time.Minute {
					return r, nil
				}
				child.Type = "ours"
				time.AfterFunc(time.Second, func() { api.put(in("shop", secret("child"))) })
				return r, c.Update(ctx, child)
			})
		}, "type"},
		"a poll that stamps the status": {func(s *stage, api *apiServer) {
			s.operate(api, func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, err error) {
				if n%2 == 1 {
					_, err = stamping(ctx, c, d, n)
				}
				return reconcile.Result{RequeueAfter: 10 * time.Second}, err
			})
		}, ""},
		"a loop of which only metadata is watched": {func(s *stage, api *apiServer) {
			s.operate(api, func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, _ error) {
				if runNow(d); n > 150 {
					return r, nil
				}
				return r, c.Update(ctx, d)
			}, builder.OnlyMetadata)
		}, "metadata.annotations.requested-at"},
	} {
		t.Run(name, func(t *testing.T) {
			stock, ours, lines := timesOn(t, 10*time.Minute, c.story)
			if len(stock) < 100 || !slices.Equal(stock, ours) {
				t.Errorf("stock has made %d runs, and the kit %d", len(stock), len(ours))
			}
			told := linesWith(lines, "This object is")
			if len(told) != min(len(c.field), 1) || c.field != "" && (!strings.Contains(told[0], `"`+c.field+`"`) || !strings.Contains(told[0], `"slowed":false`)) {
				t.Errorf("the log has %q", told)
			}
		})
	}
}

func TestALoopOfATimeInWholeSecondsEndsOnceItsRunsAreQuick(t *testing.T) {
	withServer(t, oneLine, func(s *stage, api *apiServer) {
		s.operate(api, func(ctx context.Context, c client.Client, d deployment, _ int) (r reconcile.Result, _ error) {
			if s.now() < 10*time.Minute {
				time.Sleep(time.Second)
			}
			say(d, time.Now().Format(time.RFC3339))
			return r, c.Status().Update(ctx, d)
		})
		s.until(day)
		if slowed, _ := loopsIn(t); s.lastRun() > 20*time.Minute || slowed != 0 {
			t.Errorf("the last run was at %v, and %v keys are slowed", s.lastRun(), slowed)
		}
	})
}

func TestAThrottleSlowsWhatIsOnlyNamedOnEveryRoute(t *testing.T) {
	throttled := []kit.Option{kit.WithQueueConfig(func(string) queueConfig {
		return queueConfig{Throttle: queue.Throttle{Every: 30 * time.Second, Burst: 20}}
	})}
	for _, withKit := range []bool{false, true} {
		withServer(t, throttled, func(s *stage, api *apiServer) {
			s.check(s.either(withKit, s.doing(func(ctx context.Context, c client.Client, d deployment, _ int) (r reconcile.Result, _ error) {
				d.Spec.MinReadySeconds++
				return r, c.Update(ctx, d)
			})))
			s.startOn(s)
			api.put(appIn("app"))
			if s.until(time.Hour); len(s.runsOf("app")) != 140 {
				t.Errorf("with the kit's builder %t there were %d runs", withKit, len(s.runsOf("app")))
			}
		})
	}
}

func TestARunThatEditsItsOwnSpecAndFailsBacksOffAsOnStock(t *testing.T) {
	for _, seen := range []bool{true, false} {
		stock, ours, _ := timesOn(t, time.Hour, func(s *stage, api *apiServer) {
			unseen, err := client.New(&rest.Config{Host: nowhere.Host, Transport: api, QPS: -1}, client.Options{Mapper: mapper})
			s.check(err)
			var last time.Time
			api.lag = taking(300 * time.Millisecond)
			s.operate(api, func(ctx context.Context, c client.Client, d deployment, _ int) (r reconcile.Result, _ error) {
				if time.Since(last) >= 3*time.Second {
					last = time.Now()
					d.Spec.MinReadySeconds++
					s.check(map[bool]client.Client{true: c, false: unseen}[seen].Update(ctx, d))
				}
				return r, errDown
			}, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
		})
		if len(stock) > 40 || len(stock) != len(ours) {
			t.Errorf("with its writes seen %t, the runs are at\n%v, and on stock at\n%v", seen, ours, stock)
		}
	}
}

func TestAnEchoPassesNoGateAndInterruptsNothingThoughItComesBeforeItsAnswer(t *testing.T) {
	with := []kit.Option{kit.WithQueueConfig(func(string) queueConfig { return onEdits })}
	withServer(t, with, func(s *stage, api *apiServer) {
		api.back = taking(time.Second)
		s.operate(api, func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, err error) {
			if n == 1 {
				kit.RunFrom(ctx).Hold(time.Minute)
				_, err = reordering(ctx, c, d, n)
			}
			if n == 2 {
				api.change("app", func(d deployment) { d.Spec.Paused = true })
				_, _ = stamping(context.WithoutCancel(ctx), c, d, n)
			}
			if interrupted := ctx.Err() != nil; interrupted != (n == 2) {
				t.Errorf("run %d has been interrupted: %t", n, interrupted)
			}
			return r, err
		})
		s.until(time.Hour)
		s.wantRuns("1s create", "1m1.2s echo", "1m2.41s edit")
	})
}

func TestCausesMarkTheEchoesOfOtherKinds(t *testing.T) {
	withServer(t, oneLine, func(s *stage, api *apiServer) {
		var said []string
		s.operate(api, func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, err error) {
			said = append(said, fmt.Sprint(kit.RunFrom(ctx).Reason, kit.RunFrom(ctx).Causes()))
			switch n {
			case 1:
				err = c.Create(ctx, in("shop", secret("child")))
			case 2:
				_, err = counting(ctx, c, d, n)
			}
			return r, err
		})
		s.until(2 * time.Second)
		api.put(in("shop", secret("child")))
		s.wantSaid(&said, "create [Deployment shop/app]", "Secret [Secret shop/child (echo)]", "echo [Deployment shop/app (echo)]", "Secret [Secret shop/child]")
	})
}

func TestEveryKindOfWriteIsSeenInJSONAndInProtobuf(t *testing.T) {
	asPatch := func(o client.Object) client.Patch {
		whole, _ := json.Marshal(o)
		return client.RawPatch(types.MergePatchType, whole)
	}
	for name, write := range map[string]func(context.Context, client.Client, client.Object) error{
		"create": func(ctx context.Context, c client.Client, o client.Object) error { return c.Create(ctx, o) },
		"update": func(ctx context.Context, c client.Client, o client.Object) error { return c.Update(ctx, o) },
		"patch":  func(ctx context.Context, c client.Client, o client.Object) error { return c.Patch(ctx, o, asPatch(o)) },
		"status": func(ctx context.Context, c client.Client, o client.Object) error { return c.Status().Update(ctx, o) },
		"a patch of the status": func(ctx context.Context, c client.Client, o client.Object) error {
			return c.Status().Patch(ctx, o, asPatch(o))
		},
		"apply": func(ctx context.Context, c client.Client, o client.Object) error {
			var config runtime.ApplyConfiguration = appsv1ac.Deployment("app", "shop").WithLabels(o.GetLabels())
			if u, ok := o.(*unstructured.Unstructured); ok {
				config = client.ApplyConfigurationFromUnstructured(u)
			}
			return c.Apply(ctx, config, client.FieldOwner("test"))
		},
	} {
		for _, typed := range []bool{true, false} {
			withServer(t, oneLine, func(s *stage, api *apiServer) {
				s.operate(api, func(ctx context.Context, c client.Client, d deployment, n int) (r reconcile.Result, _ error) {
					if n > 1 {
						return r, nil
					}
					d.Labels, d.Status.Replicas, d.APIVersion, d.Kind = map[string]string{"new": "yes"}, 1, "apps/v1", "Deployment"
					var o client.Object = d
					if fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(d); !typed {
						o = &unstructured.Unstructured{Object: fields}
					}
					return r, write(ctx, c, o)
				})
				s.until(time.Hour)
				if runs := s.runsOf("app"); len(runs) != 2 || runs[1].reason != "echo" || name == "update" && api.seenProtobuf.Load() != typed {
					t.Errorf("after %s, typed %t, the runs are %v; in protobuf: %t", name, typed, runs, api.seenProtobuf.Load())
				}
			})
		}
	}
}

func TestWithoutTheBrakeAndInAuditALoopRunsAsOnStockAndIsNamed(t *testing.T) {
	runs := func(with ...kit.Option) (n int, told []string) {
		var lines []string
		withServer(t, with, func(s *stage, api *apiServer) {
			s.operate(api, reordering)
			s.until(5 * time.Minute)
			n = len(s.runsOf("app"))
		}, logging(&lines))
		return n, linesWith(linesWith(lines, tolerations), `"slowed":false`)
	}
	report := new(audit.Report)
	stock, _ := runs()
	on, _ := runs(kit.WithMode(kit.On))
	for name, with := range map[string][]kit.Option{"unbraked": {kit.WithoutLoopBrake()}, "audit": {kit.WithMode(kit.Audit), kit.WithReport(report)}} {
		if n, told := runs(with...); n != stock || len(told) != 1 {
			t.Errorf("%s: %d runs, where stock makes %d, and the log has %q", name, n, stock, told)
		}
	}
	if saved, reported := int64(stock-on), summaryOf(report).SavedRuns; reported < saved*98/100 || reported > saved*102/100 {
		t.Errorf("On saves %d runs, and the audit says %d", saved, reported)
	}
	if text := report.String(); !strings.Contains(text, "the same number of runs.\nIt would have saved") || strings.Contains(text, "gains nothing") {
		t.Errorf("the report does not give the saving apart:\n%s", text)
	}
}

func TestOnlyOffLeavesTheTransportAloneAndNoModeChangesTheUsersConfig(t *testing.T) {
	for _, mode := range modes {
		var wrapped atomic.Int32
		config := &rest.Config{Host: nowhere.Host}
		config.Wrap(func(rt http.RoundTripper) http.RoundTripper { wrapped.Add(1); return rt })
		mgr, err := kit.NewManager(config, new(world).options(), kit.WithMode(mode))
		if err != nil || wrapped.Load() == 0 || (mgr.GetConfig() == config) != (mode == kit.Off) || config.WrapTransport(http.DefaultTransport) != http.DefaultTransport {
			t.Errorf("in %v the error is %v, and the user's wrapper was used %d times", mode, err, wrapped.Load())
		}
	}
}
