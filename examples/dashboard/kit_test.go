//go:build e2e

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	testingclock "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/cluster"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
	"github.com/wakeq/wakeq/slots"
)

// An operator is a real manager on a real API server. Each of its controllers has two
// workers, and the ConfigMaps whose names begin with its own.
type operator struct {
	ctrl.Manager
	t    *testing.T
	home string // of its page
}

func newOperator(t *testing.T, servers cluster.Cluster, with ...kit.Option) operator {
	address, err := freeAddress()
	must(t, err)
	mgr, err := kit.NewManager(servers.Config, ctrl.Options{
		Metrics:    server.Options{BindAddress: address},
		Controller: config.Controller{MaxConcurrentReconciles: 2, SkipNameValidation: new(true)},
	}, with...)
	must(t, err)
	must(t, kit.InstallWithFormatError(mgr, func(err error) string { return strings.ReplaceAll(err.Error(), "hunter2", "…") }))
	return operator{mgr, t, "http://" + address + "/debug/wakeq"}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func named(controller string) builder.Predicates {
	return builder.WithPredicates(predicate.NewPredicateFuncs(func(o client.Object) bool { return strings.HasPrefix(o.GetName(), controller) }))
}

// stock adds a controller with controller-runtime's builder, which the manager moves.
func (o operator) stock(name string, r reconcile.Func) {
	must(o.t, ctrl.NewControllerManagedBy(o.Manager).Named(name).For(&corev1.ConfigMap{}, named(name)).Complete(r))
}

func (o operator) kit(name string) *kit.Builder[reconcile.Request] {
	return kit.NewControllerManagedBy(o.Manager).Named(name).For(&corev1.ConfigMap{}, named(name))
}

func (o operator) start() {
	stopped := make(chan error, 1)
	go func() { stopped <- o.Start(o.t.Context()) }()
	o.t.Cleanup(func() { must(o.t, <-stopped) })
	eventually(o.t, "the page is served", func() bool {
		response, err := http.Get(o.home)
		return err == nil && response.Body.Close() == nil
	})
}

func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name}
}

func (o operator) create(names ...string) {
	for _, name := range names {
		must(o.t, o.GetClient().Create(o.t.Context(), &corev1.ConfigMap{ObjectMeta: objectMeta(name)}))
	}
}

func (o operator) write(ctx context.Context, name string, value int) error {
	return o.GetClient().Update(ctx, &corev1.ConfigMap{ObjectMeta: objectMeta(name), Data: map[string]string{"value": fmt.Sprint(value)}})
}

// await waits until the JSON for a query has each part.
func (o operator) await(query string, parts ...string) {
	o.t.Helper()
	for _, part := range parts {
		eventually(o.t, query+" has "+part, func() bool { return strings.Contains(get(o.t, o.home+"?format=json&"+query), part) })
	}
}

// badDay gives the operator a controller for each kind of trouble, and lets 14 minutes pass on the queues' clock.
func badDay(t *testing.T, servers cluster.Cluster) operator {
	clock := testingclock.NewFakeClock(time.Now())
	o := newOperator(t, servers, kit.WithQueueConfig(func(name string) queue.Config[reconcile.Request] {
		cfg := queue.Config[reconcile.Request]{Clock: clock, Limiter: ratelimit.FastSlow[reconcile.Request](time.Hour, time.Hour, 0)}
		switch name {
		case "paced":
			cfg.Pace = rate.NewLimiter(1.0/1024, 1)
		case "banned":
			cfg.Group = func(req reconcile.Request) string { return req.Namespace }
		case "isolated":
			cfg.Slow = queue.Slow{After: 10 * time.Second, Running: 1}
			cfg.Group = func(req reconcile.Request) string { return strings.TrimRight(req.Name, "0123456789") }
		}
		return cfg
	}))
	var done reconcile.Result
	add := func(b *kit.Builder[reconcile.Request], r reconcile.Func) { must(t, b.Complete(r)) }
	nothing := func(context.Context, reconcile.Request) (reconcile.Result, error) { return done, nil }
	hang := func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		if !strings.HasSuffix(req.Name, "quick") {
			<-ctx.Done()
		}
		return done, nil
	}
	var writes [2]atomic.Int32

	o.stock("calm", nothing)
	o.stock("paced", nothing)
	o.stock("hung", hang)
	o.stock("isolated", hang)
	o.stock("failing", func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return done, errors.New(strings.Repeat("apply the chart: ", 20) + "the password hunter2 has expired")
	})
	o.stock("loops", func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		i := int(req.Name[len(req.Name)-1] - '0')
		if n := int(writes[i].Add(1)); n < 35+10*i {
			return done, o.write(ctx, req.Name, n) // which is the next event
		}
		return done, nil
	})
	add(o.kit("held"), func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		kit.RunFrom(ctx).Hold(time.Hour)
		kit.RunFrom(ctx).After("check", 30*time.Minute, queue.Earliest)
		return done, nil
	})
	add(o.kit("banned"), func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		kit.RunFrom(ctx).PauseGroup(6 * time.Hour)
		return reconcile.Result{RequeueAfter: 38 * time.Minute}, nil
	})
	toUploads := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: "default", Name: "uploads-1"}}}
	})
	add(o.kit("uploads").Watches(&corev1.Secret{}, toUploads), func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		if req.Name == "uploads-3" {
			return done, kit.RunFrom(ctx).WakeOn(&corev1.Secret{ObjectMeta: objectMeta("missing")})
		}
		_, err := kit.RunFrom(ctx).Acquire(slots.Slot{Name: "bandwidth", Limit: 1})
		return done, err
	})
	o.start()
	o.await("", `"calm"`, `"paced"`, `"hung"`, `"isolated"`, `"failing"`, `"loops"`, `"held"`, `"banned"`, `"uploads"`)

	o.create("calm", "paced-1", "paced-2", "hung-1", "hung-2", "hung-3", "isolated-quick", "isolated-1", "failing", "held", "banned", "uploads-1")
	for n := 1; n < 5; n++ {
		o.await("queue=failing&key=default/failing", fmt.Sprintf(`"runs":%d`, n))
		must(t, o.write(t.Context(), "failing", n))
	}
	o.await("queue=failing&key=default/failing", `"runs":5`)
	o.await("queue=held&key=default/held", `"succeeded"`)
	must(t, o.write(t.Context(), "held", 1))
	o.await("queue=held&key=default/held", `"Held"`)
	o.await("queue=banned&key=default/banned", `"succeeded"`)
	o.await("queue=hung", `"ready":1,"running":2`)
	o.await("queue=paced", `"ready":1,"running":0`, `"lastStart"`)
	o.await("queue=isolated&key=default/isolated-quick", `"succeeded"`)
	o.await("queue=isolated&key=default/isolated-1", `"Running"`)
	o.await("queue=uploads", `"held":1`)
	o.create("uploads-2", "uploads-3")
	must(t, o.GetClient().Create(t.Context(), &corev1.Secret{ObjectMeta: objectMeta("tls")}))
	o.await("queue=uploads", `"waits":2`)
	o.await("queue=uploads&key=default/uploads-1", `default/tls`)

	clock.Step(14 * time.Minute)
	o.create("loops-0", "loops-1")
	o.await("queue=loops", `"count":45,"key"`, `"count":35,"key"`)
	return o
}

func onWebhook(_ context.Context, e event.GenericEvent, q workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	q.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.Object)})
}

func TestTheKitsPageInChromium(t *testing.T) {
	servers, browser := cluster.Start(t), startBrowser(t)

	inTab(t, browser, "a bad day", func(p tab) {
		o := badDay(p.t, servers)
		p.open(o.home + "/")
		p.wantEach("#queues .name", "hung", "paced", "isolated", "failing", "loops", "banned", "calm", "held", "uploads")
		p.want("#queues h2", "6 of 9 queues need a look")
		p.want("#queues", "1 key waits for a worker, and no run has started for 14m", "for the queue's pace, with the next token in 3m",
			"default/loops-1 has run 45 times", "default/loops-0 has run 35 times",
			"the password … has expired", "The group default is paused, resumes in 5h 46m")
		p.atBothWidths("kit")

		p.search(`"controller": "failing", "namespace": "default", "name": "failing"`)
		p.want(".found .error", "apply the chart", "the password … has expired")
		p.wantEach(".found td:last-child", "5")
		p.click(".found .name a")
		p.want("#failures", "5")
		p.wantNo("body", "hunter2")
		if title := p.MustInfo().Title; title != "default/failing · failing · wakeq" {
			p.t.Errorf("the title is %q", title)
		}

		p.open(o.home + "?queue=held&state=Held")
		p.want("#keys .gate", "behind the hold, which opens in 46m")
		p.open(o.home + "?queue=banned&key=default/banned")
		p.want("#next", "in 5h 46m, after its group's pause")
		p.click("#key dd a.key")
		p.want("#group", "paused, resumes in 5h 46m")
		p.open(o.home + "?queue=isolated")
		p.want("#running", "1 slow run is in progress, and slow keys may have 1 worker", "default/isolated-1 Slow")

		p.open(o.home + "?queue=uploads")
		p.want("#slots", "bandwidth", "1 of 1", "default/uploads-1 for", "default/uploads-2 for")
		p.want("#waits", "when Secret default/missing changes", "when it is given the slot bandwidth")
		p.click("#slots .holders a")
		p.want("#claim", "bandwidth")
		p.want("#history .cause", "Secret default/tls")
		p.atBothWidths("kit-causes")
	})

	inTab(t, browser, "the dashboard's loop", func(p tab) {
		mgr, home, err := services()
		must(p.t, err)
		o := operator{mgr, p.t, home}
		o.start()
		o.await("", `"slowed":true`)
		p.open(home + "?queue=services")
		p.want("#findings", "shop/gateway sets itself off, and is slowed", "spec.ports")
		p.click("#findings a")
		p.want("#loop", "is slowed", "spec.ports")
		p.want("#history", "echo")
		p.atBothWidths("kit-loop")
	})

	inTab(t, browser, "an event from a channel, a requeue and a panic", func(p tab) {
		o, events, runs := newOperator(p.t, servers), make(chan event.GenericEvent, 1), 0
		hooks := source.Channel(events, handler.Funcs{GenericFunc: onWebhook})
		must(p.t, ctrl.NewControllerManagedBy(o.Manager).Named("hooked").WatchesRawSource(hooks).Complete(
			reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
				runs++
				if runs == 2 {
					panic("no such tenant")
				}
				return reconcile.Result{Requeue: runs == 1}, nil //nolint:staticcheck // controllers still return it
			})))
		events <- event.GenericEvent{Object: &corev1.ConfigMap{ObjectMeta: objectMeta("hooked")}}
		o.start()
		o.await("", `"hooked"`)
		o.await("queue=hooked&key=default/hooked", `"succeeded"`)
		p.open(o.home + "?queue=hooked&key=default/hooked")
		p.wantEach("#history .state", "succeeded", "failed", "requeued")
		p.want("#history .error", "no such tenant")
		p.want("#history .frame", "dashboard.onWebhook kit_test.go:")
	})

	inTab(t, browser, "an audit", func(p tab) {
		o := newOperator(p.t, servers, kit.WithMode(kit.Audit))
		o.stock("audited", func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })
		o.start()
		o.create("audited")
		o.await("", "and 1 run")
		p.open(o.home)
		p.want(".report", `Queue "audited"`, "No deadline was lost")
		p.atBothWidths("kit-audit")
	})
}
