//go:build e2e

package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/cluster"
)

func traced(tracer trace.Tracer, next reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		run := kit.RunFrom(ctx)
		var causes []string
		for _, c := range run.Causes() {
			causes = append(causes, c.String())
		}
		ctx, span := tracer.Start(ctx, "reconcile", trace.WithAttributes(
			attribute.Stringer("wakeq.key", req),
			attribute.StringSlice("wakeq.reason", run.Reason.Names()),
			attribute.StringSlice("wakeq.causes", causes),
			attribute.Float64("wakeq.waited_seconds", run.Waited().Seconds()),
		))
		defer span.End()
		result, err := next.Reconcile(ctx, req)
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		return result, err
	}
}

// A site is a manager that has a namespace to itself.
type site struct {
	*testing.T
	ctrl.Manager
	namespace string
}

func newSite(t *testing.T, config *rest.Config, namespace string, options ctrl.Options) site {
	options.Metrics.BindAddress, options.Controller.SkipNameValidation = "0", ptr.To(true)
	options.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	mgr, err := kit.NewManager(config, options)
	s := site{t, mgr, namespace}
	s.check(err)
	direct, err := client.New(config, client.Options{})
	s.check(err)
	s.check(direct.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	return s
}

func (s site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) start() {
	stopped := make(chan error)
	go func() { stopped <- s.Start(s.Context()) }()
	s.Cleanup(func() { s.check(<-stopped) })
	<-s.Elected()
}

func (s site) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func TestTheKitsRecipesOnARealServer(t *testing.T) {
	config := cluster.Start(t).Config
	t.Run("a span for each run", func(t *testing.T) { spans(newSite(t, config, "traced", ctrl.Options{})) })

	var wg sync.WaitGroup
	for name, story := range wakeOnStories {
		wg.Go(func() { t.Run(name, func(t *testing.T) { story(t, config) }) })
	}
	for _, guard := range []string{"nothing", "hold", "consistency"} {
		wg.Go(func() {
			t.Run("reading one's own writes with "+guard, func(t *testing.T) {
				options := ctrl.Options{Cache: cache.Options{NewInformer: lagging}}
				if guard == "consistency" {
					options.Client.Cache = &client.CacheOptions{EnableReadYourWritesConsistency: ptr.To(true)}
				}
				children := childrenMade(newSite(t, config, guard, options), guard == "hold")
				if t.Logf("%d children", children); (children == 1) != (guard == "consistency") {
					t.Errorf("the parent has %d children", children)
				}
			})
		})
	}
	wg.Wait()
}

func spans(s site) {
	const busy = time.Second
	recorder := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("operator")
	var runs atomic.Int32
	toShop := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: s.namespace, Name: "shop"}}}
	})
	s.check(kit.ControllerManagedBy(s).For(&corev1.ConfigMap{}).Watches(&corev1.Secret{}, toShop).Complete(traced(tracer,
		reconcile.Func(func(ctx context.Context, _ reconcile.Request) (r reconcile.Result, err error) {
			switch runs.Add(1) {
			case 1: // the one worker stays busy while the Secret's event waits
				err = s.GetClient().Create(ctx, &corev1.Secret{ObjectMeta: s.meta("token")})
				time.Sleep(3 * busy)
			case 2:
				err = errors.New("down")
			}
			return r, err
		}))))
	s.start()
	s.check(s.GetClient().Create(s.Context(), &corev1.ConfigMap{ObjectMeta: s.meta("blocker")}))
	cluster.Await(s.T, "three spans", func() bool { return len(recorder.Ended()) == 3 })
	for i, want := range []string{"[Secret] [Secret traced/token] true Error", "[Secret retry] [Secret traced/token] false Unset"} {
		span := recorder.Ended()[i+1]
		a := span.Attributes()
		got := fmt.Sprint(a[1].Value.AsStringSlice(), a[2].Value.AsStringSlice(), a[3].Value.AsFloat64() > busy.Seconds(), span.Status().Code)
		if got != want {
			s.Errorf("a span has %s, want %s", got, want)
		}
	}
}

const lag = 3 * time.Second

// lagging makes an informer that hears of each Secret's change late.
func lagging(lw toolscache.ListerWatcher, o runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	inner := toolscache.ToListerWatcherWithContext(lw)
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: inner.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := inner.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return watch.Filter(w, func(e watch.Event) (watch.Event, bool) {
				if _, isSecret := e.Object.(*corev1.Secret); isSecret && e.Type == watch.Added {
					time.Sleep(lag)
				}
				return e, true
			}), nil
		},
	}, o, resync, indexers)
}

// childrenMade runs a reconciler that makes a child if it sees none, until it sees one.
func childrenMade(s site, hold bool) int {
	var seen atomic.Bool
	s.check(kit.ControllerManagedBy(s).For(&corev1.ConfigMap{}).Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		var children corev1.SecretList
		if err := s.GetClient().List(ctx, &children); err != nil || len(children.Items) > 0 {
			seen.Store(err == nil)
			return reconcile.Result{}, err
		}
		if hold {
			kit.RunFrom(ctx).Hold(time.Second)
		}
		child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, GenerateName: "child-"}}
		return reconcile.Result{RequeueAfter: 30 * time.Millisecond}, s.GetClient().Create(ctx, child)
	})))
	s.start()
	s.check(s.GetClient().Create(s.Context(), &corev1.ConfigMap{ObjectMeta: s.meta("parent")}))
	cluster.Await(s.T, "a run that sees a child", seen.Load)
	var children corev1.SecretList
	s.check(s.GetAPIReader().List(s.Context(), &children, client.InNamespace(s.namespace)))
	return len(children.Items)
}
