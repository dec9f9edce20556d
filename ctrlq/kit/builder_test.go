package kit_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

type (
	kitBuilder  = kit.Builder[reconcile.Request]
	queueConfig = queue.Config[reconcile.Request]
	requests    = workqueue.TypedRateLimitingInterface[reconcile.Request]
)

func TestTheBuilderHasEveryMethodOfTheStockOne(t *testing.T) {
	stock := reflect.TypeFor[*builder.Builder]()
	for i := range stock.NumMethod() {
		if _, ok := reflect.TypeFor[*kitBuilder]().MethodByName(stock.Method(i).Name); !ok {
			t.Errorf("%s is missing", stock.Method(i).Name)
		}
	}
}

func ownedBy(name string, controls bool) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: name, Controller: &controls}},
	}}
}

// A qualified queue rewrites keys, as those of multi-cluster libraries do.
type qualified struct{ requests }

func (q qualified) Add(key reconcile.Request) {
	key.Name = strings.TrimPrefix(key.Name, "east/")
	q.requests.Add(key)
}

func TestEachRunSaysWhy(t *testing.T) {
	play(t, func(s *stage) {
		rewriting := handler.Funcs{CreateFunc: func(ctx context.Context, e event.CreateEvent, q requests) { self.Create(ctx, e, qualified{q}) }}
		webhook, unnamed := make(chan event.GenericEvent), make(chan event.GenericEvent)
		a := app("app")
		s.listed(a)
		s.run(s.controller().Owns(&appsv1.ReplicaSet{}).
			Watches(&corev1.ConfigMap{}, rewriting).
			WatchesRawSource(source.Kind(s.cache, client.Object(&corev1.Pod{}), handler.EventHandler(self))).
			WatchesRawSource(source.Channel(unnamed, self)).
			WatchesNamedSource("remote", source.Func(func(ctx context.Context, q requests) error {
				return source.Channel(webhook, self).Start(ctx, qualified{q})
			})), nothing)
		s.resync(a)
		s.update(a)
		s.update(a, edited)
		s.create(ownedBy("app", true))
		s.create(ownedBy("app", false))
		s.create(secret("app"))
		s.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "east/app"}})
		s.create(&corev1.Pod{ObjectMeta: a.ObjectMeta})
		unnamed <- event.GenericEvent{Object: a}
		s.until(0)
		webhook <- event.GenericEvent{Object: app("east/app")}
		s.until(0)
		s.update(a, replaced)
		s.update(a, deleting)
		s.delete(a)
		s.create(a)
		s.wantRuns("0s list", "0s resync", "0s update", "0s edit", "0s ReplicaSet", "0s Secret", "0s ConfigMap", "0s Pod",
			"0s add", "0s remote", "0s create", "0s deleting", "0s delete", "0s create")
	})
}

func TestWorkersAndLogFieldsAreThoseOfTheStockBuilder(t *testing.T) {
	var lines []string
	stock, ours := both(t, func(s *stage, withKit bool) string {
		for i := range 20 {
			s.listed(app(fmt.Sprint(i)))
		}
		s.runEither(withKit, func(ctx context.Context, name string, _ int) (reconcile.Result, error) {
			if name == "0" {
				log.FromContext(ctx).Info("hello")
			}
			time.Sleep(time.Second)
			return reconcile.Result{}, nil
		})
		fields, _, _ := strings.Cut(lines[len(lines)-1], `"reconcileID"`)
		return fmt.Sprint(len(s.runsOf("")), " at once; ", fields)
	}, func(o *manager.Options) {
		o.Controller.GroupKindConcurrency = map[string]int{"Deployment.apps": 8}
		o.Logger = funcr.New(func(_, line string) {
			if strings.Contains(line, "hello") {
				lines = append(lines, line)
			}
		}, funcr.Options{})
	})
	if ours != stock || !strings.HasPrefix(ours, "8 at once") || !strings.Contains(ours, `"controllerKind"="Deployment"`) {
		t.Errorf("stock: %s\nkit:   %s", stock, ours)
	}
	if !strings.HasSuffix(lines[1], `"wakeqReason"="list"`) {
		t.Errorf("the log has no reason: %s", lines[1])
	}
}

func TestPredicatesAndOptionsApplyAsOnTheStockBuilder(t *testing.T) {
	stock, ours := both(t, func(s *stage, withKit bool) string {
		var asked []string
		refusing := func(name string) predicate.Predicate {
			return predicate.NewPredicateFuncs(func(o client.Object) bool {
				asked = append(asked, name+"?"+o.GetName())
				return o.GetName() != name
			})
		}
		only := func(name string) builder.Predicates { return builder.WithPredicates(refusing(name)) }
		var logged int
		logs := func(*reconcile.Request) logr.Logger {
			s.mu.Lock()
			defer s.mu.Unlock()
			logged++
			return logr.Discard()
		}
		if r := s.recorded(nothing); withKit {
			s.check(kit.NewControllerManagedBy(s).For(app(""), only("a"), builder.OnlyMetadata).
				Owns(&appsv1.ReplicaSet{}, builder.MatchEveryOwner, only("b"), builder.OnlyMetadata).
				WatchesMetadata(secret(""), self, only("c")).WithEventFilter(refusing("d")).WithLogConstructor(logs).Complete(r))
		} else {
			s.check(builder.ControllerManagedBy(s).For(app(""), only("a"), builder.OnlyMetadata).
				Owns(&appsv1.ReplicaSet{}, builder.MatchEveryOwner, only("b"), builder.OnlyMetadata).
				WatchesMetadata(secret(""), self, only("c")).WithEventFilter(refusing("d")).WithLogConstructor(logs).Complete(r))
		}
		s.start()
		var ran []string
		for _, name := range []string{"a", "b", "c", "d"} {
			owned := ownedBy(name, false)
			owned.Name = name
			for _, o := range []client.Object{app(name), owned, secret(name)} {
				s.create(o)
				s.update(o)
				s.delete(o)
			}
			ran = append(ran, fmt.Sprint(name, len(s.runsOf(name))))
		}
		return fmt.Sprint(ran, s.cache.asked, logged, asked)
	})
	if ours != stock || !strings.HasPrefix(ours, "[a6 b6 c6 d0] [*v1.PartialObjectMetadata *v1.PartialObjectMetadata *v1.PartialObjectMetadata]") {
		t.Errorf("stock: %s\nkit:   %s", stock, ours)
	}
}

func TestWithThePriorityQueueOffOrAtItsDefaultTheOrderIsAsOnStock(t *testing.T) {
	for _, option := range []*bool{&no, &yes, nil} {
		stock, ours := both(t, func(s *stage, withKit bool) (told string) {
			a := app("app")
			s.listed(app("x"))
			s.listed(app("y"))
			s.runEither(withKit, func(_ context.Context, name string, n int) (r reconcile.Result, _ error) {
				if time.Sleep(time.Second); name == "app" && n < 3 {
					r.RequeueAfter = []time.Duration{time.Minute, time.Hour}[n-1]
				}
				return r, nil
			})
			s.create(a)
			s.until(10 * time.Second)
			s.update(a)
			s.until(2 * time.Hour)
			for _, r := range s.runsOf("") {
				told += fmt.Sprint(r.name, "@", r.at, " ")
			}
			return told
		}, func(o *manager.Options) { o.Controller.UsePriorityQueue = option })
		want := map[*bool]string{&no: "x@0s y@1s app@2s app@10s app@1m3s ", &yes: "x@0s app@1s y@2s app@10s app@1h0m11s ", nil: stock}[option]
		if ours != want || stock != want {
			t.Errorf("stock: %s\nkit:   %s\nwant:  %s", stock, ours, want)
		}
	}
}

func TestATypedRequestHasItsReasonAndRemoveEndsItsPoll(t *testing.T) {
	type tenant struct{ name string }
	play(t, func(s *stage) {
		r := s.recorded(func(ctx context.Context, _ string, n int) (reconcile.Result, error) {
			if run := kit.RunFrom(ctx); n < 3 {
				run.Poll(time.Minute)
			} else {
				run.Remove()
			}
			return reconcile.Result{}, nil
		})
		s.check(kit.TypedControllerManagedBy[tenant](s).Named("tenants").
			Watches(secret(""), handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []tenant {
				return []tenant{{o.GetName()}}
			})).
			Complete(reconcile.TypedFunc[tenant](func(ctx context.Context, key tenant) (reconcile.Result, error) {
				return r.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: key.name}})
			})))
		s.start()
		s.create(secret("app"))
		s.until(time.Hour)
		s.wantRuns("0s Secret", "1m0s poll", "2m0s poll")
	})
}

func TestAControllerOfManyKindsKeepsRoomForSixDeadlines(t *testing.T) {
	play(t, func(s *stage) {
		b, last := s.controller(), &unstructured.Unstructured{}
		for i := range 40 {
			last = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": fmt.Sprint("Kind", i)}}
			b.Watches(last, self)
		}
		s.run(b, func(ctx context.Context, _ string, n int) (reconcile.Result, error) {
			if n <= 6 {
				kit.RunFrom(ctx).After(fmt.Sprint("step", n), time.Second, queue.Replace)
			}
			return reconcile.Result{}, nil
		})
		last.SetName("app")
		s.create(last)
		s.until(time.Minute)
		s.wantRuns("0s add", "1s step1", "2s step2", "3s step3", "4s step4", "5s step5", "6s step6")
	})
}

type oddOption struct{}

func (oddOption) ApplyToOwns(*builder.OwnsInput) {}

func TestAMistakeInSetUpIsAnErrorThatNamesIt(t *testing.T) {
	type unregistered struct{ corev1.Pod }
	play(t, func(s *stage) {
		idle := source.Func(func(context.Context, requests) error { return nil })
		for want, b := range map[string]*kitBuilder{
			"the manager is nil":            kit.NewControllerManagedBy(nil).For(app("")),
			"For was called twice":          s.controller().For(secret("")),
			"Owns needs For":                kit.NewControllerManagedBy(s).Named("a").Owns(secret("")),
			"For() or Named()":              kit.NewControllerManagedBy(s).Watches(secret(""), self),
			"no watches":                    kit.NewControllerManagedBy(s).Named("a"),
			"use WithQueueConfig":           s.controller().WithOptions(controller.Options{NewQueue: ctrlq.NewQueue[reconcile.Request]}),
			"Config.Jitter":                 s.controller().WithQueueConfig(queueConfig{Jitter: 2}),
			"GroupLimits":                   s.controller().WithQueueConfig(queueConfig{GroupLimits: func(string) (l queue.Limits) { return l }}),
			`Interrupts has "spec"`:         s.controller().WithQueueConfig(queueConfig{Interrupts: []string{"Secret", "spec"}}),
			"handler that watches Secret":   s.controller().Watches(secret(""), nil),
			"the object to watch is nil":    s.controller().Watches(nil, self),
			"the source to watch is nil":    s.controller().WatchesRawSource(nil),
			"kit_test.unregistered":         s.controller().Owns(&unregistered{}),
			"kit_test.oddOption":            s.controller().Owns(secret(""), oddOption{}),
			`the name "edit" is built in`:   s.controller().WatchesNamedSource("edit", idle),
			"a predicate is nil":            s.controller().WithEventFilter(nil),
			"predicate is nil":              kit.ControllerManagedBy(s).For(app(""), builder.WithPredicates(nil)),
			"predicate is ni":               s.controller().Owns(secret(""), builder.WithPredicates(nil)),
			"option of a watch is nil":      s.controller().Watches(secret(""), self, nil),
			"predicate of WithEdits":        s.controller().WithEdits(nil),
			"WithEdits needs For":           kit.ControllerManagedBy(s).Named("a").Watches(secret(""), self).WithEdits(predicate.Funcs{}),
			"Primary is for a controller":   s.controller().Primary(secret("")),
			"the object of Primary is nil":  s.controller().Primary(nil),
			"Primary names Deployment":      kit.ControllerManagedBy(s).Named("a").Watches(secret(""), self).Primary(app("")),
			"needs a positive duration":     s.controller().WithReadyzCheckWithin(0),
			"NamedSource: the name is empt": s.controller().WatchesNamedSource("", idle),
		} {
			if err := b.Complete(s.recorded(nothing)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v, want one that says %q", err, want)
			}
		}
		typed := reconcile.TypedFunc[int](func(context.Context, int) (r reconcile.Result, _ error) { return r, nil })
		for want, err := range map[string]error{
			"the reconciler is nil":       s.controller().Complete(nil),
			"For needs reconcile.Request": kit.TypedControllerManagedBy[int](s).For(app("")).Complete(typed),
			"the manager is nil":          kit.Install(nil),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v, want one that says %q", err, want)
			}
		}
		s.start()
		if err := kit.Install(s); err == nil {
			t.Error("Install took a manager that has started")
		}
	})
}

// seriesOf yields the labels and the value of each counter or gauge of a series, for these queues.
func seriesOf(t *testing.T, series string, queues ...string) iter.Seq2[map[string]string, float64] {
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	return func(yield func(map[string]string, float64) bool) {
		for _, f := range families {
			for _, m := range f.GetMetric() {
				labels := map[string]string{}
				for _, l := range m.GetLabel() {
					labels[l.GetName()] = l.GetValue()
				}
				if f.GetName() == series && slices.Contains(queues, labels["name"]) && !yield(labels, m.GetCounter().GetValue()+m.GetGauge().GetValue()) {
					return
				}
			}
		}
	}
}

// labelsOf returns the values of a label on a series, for these queues.
func labelsOf(t *testing.T, series, label string, queues ...string) []string {
	values := map[string]bool{}
	for labels := range seriesOf(t, series, queues...) {
		values[labels[label]] = true
	}
	return slices.Sorted(maps.Keys(values))
}

func sumOf(t *testing.T, series, queue string) (sum float64) {
	for _, value := range seriesOf(t, series, queue) {
		sum += value
	}
	return sum
}

func TestDepthHasAPriorityOnlyWhereTheStockQueuesHas(t *testing.T) {
	for name, c := range map[string]struct {
		priorities *bool
		want       string
	}{"prioritized": {&yes, "-100"}, "fifo": {&no, ""}} {
		play(t, func(s *stage) {
			s.listed(app("app"))
			b := s.controller().Named(name).WithOptions(controller.Options{UsePriorityQueue: c.priorities})
			s.run(b, nothing)
			if got := labelsOf(t, "workqueue_depth", "priority", name); len(got) == 0 || got[0] != c.want || c.want == "" && len(got) > 1 {
				t.Errorf("%s: the priorities are %q, want %q", name, got, c.want)
			}
		})
	}
}

func (s *stage) get(query string) string {
	w := httptest.NewRecorder()
	req := httptest.NewRequest(http.MethodGet, "/debug/wakeq?format=json&"+query, nil)
	req.RemoteAddr = "127.0.0.1:1234"
	s.page.ServeHTTP(w, req)
	return w.Body.String()
}

func TestARunningControllerHasItsSeriesAndItsErrorsOnThePage(t *testing.T) {
	var ended *stage
	queues := []string{"deployment", "twin", "twin#2"}
	play(t, func(s *stage) {
		s.check(kit.Install(s))
		s.check(s.controller().Named("twin").Complete(s.recorded(nothing)))
		s.check(s.controller().Named("twin").Complete(s.recorded(nothing)))
		s.run(s.controller(), func(_ context.Context, name string, _ int) (r reconcile.Result, _ error) {
			if name == "hopeless" {
				return r, reconcile.TerminalError(fmt.Errorf("no such region: %w", errDown))
			}
			return r, fmt.Errorf("the registry is %w", errDown)
		})
		s.create(app("app"))
		s.create(app("hopeless"))
		if got := labelsOf(t, "wakeq_keys", "name", queues...); !slices.Equal(got, queues) {
			t.Errorf("the queues with series are %q", got)
		}
		for key, want := range map[string]string{"/app": "the registry is down", "/hopeless": "no such region"} {
			if got := s.get("queue=deployment&key=" + key); !strings.Contains(got, want) {
				t.Errorf("the page of %s does not say %q: %s", key, want, got)
			}
		}
		ended = s
	})
	if series, page := labelsOf(t, "wakeq_keys", "name", queues...), ended.get(""); len(series) > 0 || strings.Contains(page, "twin") {
		t.Errorf("after the stop there are series of %q, and the page says %s", series, page)
	}
}
