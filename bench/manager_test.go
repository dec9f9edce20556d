package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	clientgo "k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// A setUp is one way to make a manager, and to give it a controller.
type setUp struct {
	name          string
	priorityQueue bool
	newManager    func(*rest.Config, manager.Options) (manager.Manager, error)
	add           func(mgr manager.Manager, name string, o controller.Options, r reconcile.Reconciler) error
}

var setUps = []setUp{
	{"stock", true, manager.New, withStockBuilder},
	{"manager", true, newKitManager, withStockBuilder},
	{"manager-page", true, newKitManager, withPage},
	{"channel", true, manager.New, withChannel},
	{"stock-fifo", false, manager.New, withStockBuilder},
	{"manager-fifo", false, newKitManager, withStockBuilder},
}

func newKitManager(c *rest.Config, o manager.Options) (manager.Manager, error) {
	return kit.NewManager(c, o)
}

func withStockBuilder(mgr manager.Manager, name string, o controller.Options, r reconcile.Reconciler) error {
	return builder.ControllerManagedBy(mgr).Named(name).For(&corev1.ConfigMap{}).WithOptions(o).Complete(r)
}

func withPage(mgr manager.Manager, name string, o controller.Options, r reconcile.Reconciler) error {
	return errors.Join(kit.Install(mgr), withStockBuilder(mgr, name, o, r))
}

type requestQueue = clientgo.TypedRateLimitingInterface[reconcile.Request]

func withChannel(mgr manager.Manager, name string, o controller.Options, r reconcile.Reconciler) error {
	o.NewQueue = func(string, clientgo.TypedRateLimiter[reconcile.Request]) requestQueue {
		return make(channel, *numKeys)
	}
	return withStockBuilder(mgr, name, o, r)
}

// A channel stands for a queue that costs nothing. It has no timers, no metrics and no set of keys.
type channel chan reconcile.Request

func (c channel) Add(key reconcile.Request)               { c <- key }
func (c channel) Len() int                                { return len(c) }
func (c channel) ShutDown()                               { close(c) }
func (c channel) ShutDownWithDrain()                      { close(c) }
func (channel) ShuttingDown() bool                        { return false }
func (channel) Done(reconcile.Request)                    {}
func (channel) AddAfter(reconcile.Request, time.Duration) {}
func (channel) AddRateLimited(reconcile.Request)          {}
func (channel) Forget(reconcile.Request)                  {}
func (channel) NumRequeues(reconcile.Request) int         { return 0 }
func (c channel) Get() (reconcile.Request, bool) {
	key, open := <-c
	return key, !open
}

// informerOnly has no controller. Its handler calls the reconciler, so that events can be waited for.
var informerOnly = setUp{"informer", true, manager.New, func(mgr manager.Manager, _ string, _ controller.Options, r reconcile.Reconciler) error {
	ctx := context.Background()
	informer, err := mgr.GetCache().GetInformer(ctx, &corev1.ConfigMap{})
	if err != nil {
		return err
	}
	run := func(any) { _, _ = r.Reconcile(ctx, reconcile.Request{}) }
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: run, UpdateFunc: func(_, o any) { run(o) }})
	return err
}}

// A tally is a reconciler that only returns a RequeueAfter, or one time in ten an error.
type tally struct {
	runs, awaited atomic.Int64
	reached       chan struct{}
}

var errTenth = errors.New("every tenth run fails")

func (t *tally) Reconcile(context.Context, reconcile.Request) (reconcile.Result, error) {
	n := t.runs.Add(1)
	if n == t.awaited.Load() {
		t.reached <- struct{}{}
	}
	if n%10 == 0 {
		return reconcile.Result{}, errTenth
	}
	return reconcile.Result{RequeueAfter: time.Hour}, nil
}

// await calls cause, and waits for the n runs that it must lead to.
func (t *tally) await(n int, cause func()) {
	t.awaited.Add(int64(n))
	cause()
	<-t.reached
}

func mapperOf(kind string) func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	return func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil }
}

// managers counts them, so that each has a controller with new series.
var managers int

// operate runs a manager through the initial list, and then through events for random keys. It
// returns the wall time until the list had been served, and the heap that the manager has at the end.
func operate(t *trial[reconcile.Request], s setUp, events int) (listed time.Duration, bytes float64) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	empty, goroutines := liveBytes(), runtime.NumGoroutine()
	objects, reconciler := newObjects(t.keys), &tally{reached: make(chan struct{}, 1)}
	mgr, err := s.newManager(&rest.Config{Host: "127.0.0.1:0"}, manager.Options{
		Cache:          cache.Options{NewInformer: objects.newInformer},
		Metrics:        server.Options{BindAddress: "0"},
		Controller:     config.Controller{UsePriorityQueue: &s.priorityQueue},
		MapperProvider: mapperOf("ConfigMap"),
	})
	check(err)
	managers++
	check(s.add(mgr, fmt.Sprint("bench-", managers), controller.Options{
		MaxConcurrentReconciles: 8,
		CacheSyncTimeout:        time.Hour,
		RateLimiter:             clientgo.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](retryBase, retryLimit),
	}, reconciler))

	ctx, cancel := context.WithCancel(t.Context())
	stopped, start := make(chan error), time.Now()
	reconciler.await(len(t.keys), func() { go func() { stopped <- mgr.Start(ctx) }() })
	listed = time.Since(start)

	batch := make([]int, 0, min(eventsAtOnce, len(t.keys)))
	t.onProcessor(func() {
		for range events / cap(batch) {
			for batch = batch[:0]; len(batch) < cap(batch); {
				if i := t.rand.IntN(len(t.keys)); !slices.Contains(batch, i) {
					batch = append(batch, i)
				}
			}
			reconciler.await(len(batch), func() {
				for _, i := range batch {
					objects.update(t.keys[i])
				}
			})
		}
	})

	busy := runtime.NumGoroutine()
	check(objects.removeHandlers())
	awaitGoroutines(t.B, busy-2) // the handler's two, one of which holds its buffer
	bytes = liveBytes() - empty
	cancel()
	check(<-stopped)
	awaitGoroutines(t.B, goroutines) // some outlast Start, and the next manager would count what they hold as freed
	if runs, want := reconciler.runs.Load(), reconciler.awaited.Load(); runs != want {
		t.Fatalf("%d runs for %d events", runs, want)
	}
	return listed, bytes
}

func awaitGoroutines(b *testing.B, most int) {
	for end := time.Now().Add(time.Minute); runtime.NumGoroutine() > most; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			b.Fatalf("%d goroutines have not ended", runtime.NumGoroutine()-most)
		}
	}
}

// BenchmarkManager is a whole manager: real informers on objects in memory, and controller-runtime's
// loop and metrics. It counts the process's processor time for an event and its run.
func BenchmarkManager(b *testing.B) {
	log.SetLogger(logr.Discard())
	// Enough for the collector to run several times, whatever the heap.
	events := min(max(2**numKeys, 100_000), 1_000_000)
	var informerBytes float64
	for _, s := range setUps {
		run(b, "Manager", requestKey, []contender[reconcile.Request]{{name: s.name}}, func(t *trial[reconcile.Request]) {
			if informerBytes == 0 {
				// The first manager also fills what the process keeps for all of them.
				operate(&trial[reconcile.Request]{B: t.B, keys: t.keys[:1], rand: t.rand}, setUps[0], 0)
				// An informer grows with the objects that have been updated, so it gets as many events.
				_, informerBytes = operate(&trial[reconcile.Request]{B: t.B, keys: t.keys, rand: t.rand}, informerOnly, events)
			}
			listed, bytes := operate(t, s, events)
			t.ops += events - len(t.keys)
			t.ReportMetric(float64(listed.Milliseconds()), "list-ms")
			t.ReportMetric((bytes-informerBytes)/float64(len(t.keys)), "B/key")
		})
	}
}
