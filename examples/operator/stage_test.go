//go:build e2e

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/cluster"
	"github.com/wakeq/wakeq/queue"
)

// A stage is one story on one queue: a namespace, a manager, and a record of its runs.
type stage struct {
	*testing.T
	client.Client
	rest      *rest.Config
	kind      string
	fifo      bool
	namespace string
	ready     func() // waits for the other stages, so that their start does not disturb this one's timing

	// A story may set these before it starts the manager.
	options   ctrl.Options
	config    queue.Config[reconcile.Request]                // for the kit
	neighbour string                                         // a second namespace to watch
	with      []kit.Option                                   // for its manager
	setUp     func(ctrl.Manager, reconcile.Reconciler) error // in place of the stock builder's
	plansRuns bool                                           // the reconciler uses RunFrom, also without the kit's builder

	cache  client.Reader
	writer client.Client // the manager's
	plan   planner
	stop   func()

	mu     sync.Mutex
	record []record
}

type record struct {
	name string
	n    int // counts the key's runs from 1
	at   time.Time
	work kit.Run
}

// A script stands between the queue and the operator's reconciler, which it may call.
type script func(ctx context.Context, r record, operator func() (reconcile.Result, error)) (reconcile.Result, error)

func asItIs(_ context.Context, _ record, operator func() (reconcile.Result, error)) (reconcile.Result, error) {
	return operator()
}

func (s *stage) start(play script) {
	options := s.options
	options.Scheme, options.Controller.SkipNameValidation = s.Scheme(), new(true)
	options.Cache.DefaultNamespaces = map[string]cache.Config{s.namespace: {}, cmp.Or(s.neighbour, s.namespace): {}}
	options.Metrics.BindAddress = cmp.Or(options.Metrics.BindAddress, "0")
	options.Controller.UsePriorityQueue = new(!s.fifo)
	mgr, err := newManager(s.kind, s.rest, options, s.with...)
	s.check(err)
	s.cache, s.writer, s.plan = mgr.GetCache(), mgr.GetClient(), withResults
	counts := map[string]int{}
	r := reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		s.mu.Lock()
		counts[req.Name]++
		run := record{req.Name, counts[req.Name], time.Now(), kit.RunFrom(ctx)}
		s.record = append(s.record, run)
		s.mu.Unlock()
		return play(ctx, run, func() (reconcile.Result, error) { return (&reconciler{mgr.GetClient(), s.plan}).Reconcile(ctx, req) })
	})
	if s.plansRuns {
		s.plan = withRuns
	}
	if s.setUp == nil {
		s.setUp = setUpStock
	}
	switch s.kind {
	case "stock", "manager":
		s.check(s.setUp(mgr, r))
	case "oneline":
		s.check(setUpOneLine(mgr, r))
	case "kit":
		s.plan = withRuns
		s.check(setUpKit(mgr, s.config, r))
	}

	ctx, cancel := context.WithCancel(s.Context())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		s.check(<-stopped)
	})
	s.Cleanup(s.stop)
	cluster.Await(s.T, "the cache", func() bool { return mgr.GetCache().List(ctx, &AppList{}, client.Limit(1)) == nil })
	s.ready()
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// runs returns the runs so far of the App with this name, or of all if it is empty.
func (s *stage) runs(name string) (runs []record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.record {
		if r.name == name || name == "" {
			runs = append(runs, r)
		}
	}
	return runs
}

func (s *stage) runsBetween(from, to time.Time) []record {
	return slices.DeleteFunc(s.runs("app"), func(r record) bool { return r.at.Before(from) || !r.at.Before(to) })
}

// awaitRun returns the nth run of the App "app".
func (s *stage) awaitRun(n int) record {
	s.Helper()
	cluster.Await(s.T, fmt.Sprint("run ", n), func() bool { return len(s.runs("app")) >= n })
	return s.runs("app")[n-1]
}

func (s *stage) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *stage) create(name string, spec AppSpec) {
	spec.Version = "v1"
	s.check(s.Create(s.Context(), &App{ObjectMeta: s.meta(name), Spec: spec}))
}

// app returns the App "app", which has no UID if it is gone.
func (s *stage) app() *App {
	app := &App{}
	s.check(client.IgnoreNotFound(s.Get(s.Context(), client.ObjectKey{Namespace: s.namespace, Name: "app"}, app)))
	return app
}

func (s *stage) patch(o client.Object, patch string) {
	s.check(s.Patch(s.Context(), o, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// touch causes an event.
func (s *stage) touch(o client.Object) {
	s.patch(o, fmt.Sprintf(`{"metadata": {"annotations": {"touched": "%d"}}}`, time.Now().UnixNano()))
}

// settle waits for the App's first poll, and for the runs that its writes cause.
func (s *stage) settle() *App {
	cluster.Await(s.T, "the first poll", func() bool { return s.app().Status.Polls > 0 })
	cluster.Await(s.T, "a pause", func() bool { return len(s.runsBetween(time.Now().Add(-time.Second), time.Now())) == 0 })
	return s.app()
}
