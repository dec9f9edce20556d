//go:build e2e

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/examples/internal/cluster"
)

type operator = func() (reconcile.Result, error)

// runsAfter does something, and reports whether the App with this name then runs.
func (s *stage) runsAfter(name string, do func()) bool {
	n := len(s.runs(name))
	do()
	return cluster.Within(slack, func() bool { return len(s.runs(name)) > n })
}

// poll asks for a poll in the operator's way, and writes nothing.
func (s *stage) poll(ctx context.Context, r record, period seconds) reconcile.Result {
	p := s.plan(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: s.namespace, Name: r.name}})
	p.resync(&App{Spec: AppSpec{Resync: period}})
	return p.result()
}

func concurrency(s *stage) string {
	var hasKind atomic.Bool
	s.options.Controller.GroupKindConcurrency = eightWorkers
	s.options.Logger = funcr.New(func(_, line string) {
		if strings.Contains(line, `"msg"="hanging"`) {
			hasKind.Store(strings.Contains(line, `"controllerKind"="App"`))
		}
	}, funcr.Options{})
	s.start(func(ctx context.Context, _ record, _ operator) (reconcile.Result, error) {
		log.FromContext(ctx).Info("hanging")
		<-ctx.Done()
		return reconcile.Result{}, nil
	})
	for i := range 10 {
		s.create(fmt.Sprint("app-", i), AppSpec{})
	}
	time.Sleep(slack)
	return fmt.Sprint(len(s.runs("")), " at once; logs ", choose(hasKind.Load(), "have", "lack"), " the kind")
}

func recreated(s *stage) string {
	const retain = 3 * delay
	release := make(chan struct{})
	s.plansRuns = s.kind == "manager"
	s.start(func(ctx context.Context, r record, operate operator) (reconcile.Result, error) {
		if r.name != "blocker" {
			return operate()
		}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return reconcile.Result{}, nil
	})
	s.create("app", AppSpec{Retain: seconds(retain / time.Second), HoldWhileRetained: true})
	old, n := s.settle(), len(s.runs("app"))
	s.check(s.Delete(s.Context(), old))
	s.awaitRun(n + 1)
	due := s.app().DeletionTimestamp.Add(retain)

	// With the one worker busy, no run sees that the App was gone.
	s.runsAfter("blocker", func() { s.create("blocker", AppSpec{}) })
	s.patch(old, `{"metadata": {"finalizers": null}}`)
	s.create("app", AppSpec{})
	cluster.Await(s.T, "the new App", func() bool {
		app := &App{}
		return s.cache.Get(s.Context(), client.ObjectKeyFromObject(old), app) == nil && app.UID != old.UID
	})
	time.Sleep(time.Second) // for the handlers
	if !s.runsAfter("app", func() { close(release) }) {
		return "does not run"
	}
	s.settle()
	var inherited []string
	if !s.runsAfter("app", func() { s.touch(s.app()) }) {
		inherited = append(inherited, "the hold")
	}
	time.Sleep(time.Until(due.Add(slack)))
	if len(s.runsBetween(due, time.Now())) > 0 {
		inherited = append(inherited, "the cleanup")
	}
	return "runs at once; inherits " + choose(inherited == nil, "nothing", strings.Join(inherited, " and "))
}

func repaired(s *stage) string {
	s.start(func(context.Context, record, operator) (reconcile.Result, error) {
		return reconcile.Result{}, errInjected
	})
	s.create("app", AppSpec{})
	s.awaitRun(12) // the next retry is 10s away
	fix := func() { s.check(s.Create(s.Context(), &corev1.ConfigMap{ObjectMeta: s.meta("app")})) }
	return choose(s.runsAfter("app", fix), "runs at once", "waits for the retry")
}

func deleted(s *stage) string {
	const apps, after = 20, 2 * delay
	s.start(func(_ context.Context, r record, operate operator) (reconcile.Result, error) {
		if r.n == 1 {
			return reconcile.Result{RequeueAfter: after}, nil
		}
		return operate()
	})
	for i := range apps {
		s.create(fmt.Sprint("app-", i), AppSpec{})
	}
	cluster.Await(s.T, "the first runs", func() bool { return len(s.runs("")) == apps })
	due := time.Now().Add(after)
	s.check(s.DeleteAllOf(s.Context(), &App{}, client.InNamespace(s.namespace)))
	time.Sleep(time.Until(due.Add(slack)))
	return fmt.Sprint(len(s.runs(""))-2*apps, " later runs")
}

func outage(s *stage) string {
	const failures, events = 11, 4 // the next retry is 5s away
	s.start(func(ctx context.Context, r record, _ operator) (reconcile.Result, error) {
		s.poll(ctx, r, 1)
		return reconcile.Result{}, errInjected
	})
	s.create("app", AppSpec{})
	end := s.awaitRun(failures).at.Add(7 * time.Second)
	for range events {
		s.runsAfter("app", func() { s.touch(s.app()) })
	}
	time.Sleep(time.Until(end))
	if calls := len(s.runs("app")) - failures; calls <= events {
		return fmt.Sprint(calls, " calls")
	}
	return fmt.Sprint("more than ", events, " calls")
}

func hanging(s *stage) string {
	s.options.Controller.GroupKindConcurrency, s.config = eightWorkers, tenants()
	s.neighbour = createNamespace(s.T, s.Client, s.namespace+"-neighbour")
	s.start(func(ctx context.Context, r record, _ operator) (reconcile.Result, error) {
		if r.name != "app" {
			<-ctx.Done()
		}
		return reconcile.Result{}, nil
	})
	for i := range 16 {
		s.create(fmt.Sprint("hanging-", i), AppSpec{})
	}
	time.Sleep(slack)
	app := &App{ObjectMeta: metav1.ObjectMeta{Namespace: s.neighbour, Name: "app"}, Spec: AppSpec{Version: "v1"}}
	return choose(s.runsAfter("app", func() { s.check(s.Create(s.Context(), app)) }), "runs at once", "waits")
}

func crowded(s *stage) string {
	const name = "listed-0" // the one that does not poll
	s.start(func(ctx context.Context, r record, _ operator) (reconcile.Result, error) {
		if r.n > 1 {
			time.Sleep(5 * time.Millisecond)
		}
		if r.name == name {
			return reconcile.Result{}, nil
		}
		return s.poll(ctx, r, 2), nil
	})
	cluster.Await(s.T, "the polls", func() bool { return len(s.runs("")) > backlog+100 && len(s.runs(name)) > 0 })
	s.touch(&App{ObjectMeta: s.meta(name)})
	limit := len(s.runs("")) + backlog/4
	cluster.Await(s.T, "more runs", func() bool { return len(s.runs(name)) > 1 || len(s.runs("")) > limit })
	return choose(slices.ContainsFunc(s.runs(name), func(r record) bool { return r.n > 1 }), "overtakes", "waits its turn")
}

func served(s *stage) string {
	var fixed atomic.Bool
	metrics, probes := s.freeAddress(), s.freeAddress()
	s.options.Metrics.BindAddress, s.options.HealthProbeBindAddress = metrics, probes
	s.start(func(_ context.Context, r record, _ operator) (reconcile.Result, error) {
		if r.name == "listed-0" && !fixed.Load() {
			return reconcile.Result{}, errInjected
		}
		return reconcile.Result{}, nil
	})
	cluster.Await(s.T, "the list", func() bool { return len(s.runs("")) > backlog && len(s.runs("listed-0")) > 1 })

	var told []string
	_, series := s.get(metrics, "/metrics")
	for _, prefix := range []string{"workqueue", "wakeq"} {
		if slices.ContainsFunc(strings.Split(series, "\n"), func(line string) bool {
			return strings.HasPrefix(line, prefix+"_") && strings.Contains(line, `name="app"`)
		}) {
			told = append(told, "`"+prefix+"_*`")
		}
	}
	if _, page := s.get(metrics, "/debug/wakeq?queue=app&key="+s.namespace+"/listed-0"); strings.Contains(page, errInjected.Error()) {
		told = append(told, "its error on the page")
	}
	if status, _ := s.get(probes, "/readyz"); status == http.StatusInternalServerError {
		fixed.Store(true)
		cluster.Await(s.T, "readiness", func() bool { status, _ := s.get(probes, "/readyz"); return status == http.StatusOK })
		told = append(told, "ready once it succeeds")
	}
	return strings.Join(told, "; ")
}

func (s *stage) freeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	defer l.Close()
	return l.Addr().String()
}

func (s *stage) get(address, path string) (status int, body string) {
	response, err := http.Get("http://" + address + path)
	s.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.check(err)
	return response.StatusCode, string(text)
}
