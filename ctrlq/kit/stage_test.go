package kit_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if flag.Parse(); testing.Short() {
		*tales = min(*tales, 12)
	}
	goleak.VerifyTestMain(m)
}

var (
	yes, no = true, false
	errDown = errors.New("down")
	self    = &handler.EnqueueRequestForObject{}
)

// A stage is a real manager on synctest's clock, whose events the test sends.
type stage struct {
	manager.Manager
	t        *testing.T
	epoch    time.Time
	cache    *informers
	version  int
	stopping atomic.Bool

	// What the manager was given to serve:
	page   http.Handler
	checks map[string]healthz.Checker

	mu   sync.Mutex
	runs []run
}

type run struct {
	at           time.Duration
	name, reason string
}

// play runs story on a stage whose manager has the priority queue on, unless tune changes that.
func play(t *testing.T, story func(*stage), tune ...func(*manager.Options)) {
	t.Helper()
	playUnder(t, stockManager, story, tune...)
}

func playUnder(t *testing.T, newManager func(manager.Options) (manager.Manager, error), story func(*stage), tune ...func(*manager.Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &stage{t: t, cache: &informers{byKind: map[string]*informer{}}, checks: map[string]healthz.Checker{}}
		options := manager.Options{
			NewCache:       func(*rest.Config, cache.Options) (cache.Cache, error) { return s.cache, nil },
			MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
			Metrics:        server.Options{BindAddress: "0"},
			Controller:     config.Controller{SkipNameValidation: &yes, UsePriorityQueue: &yes},
			Logger:         logr.Discard(),
		}
		for _, change := range tune {
			change(&options)
		}
		var err error
		s.Manager, err = newManager(options)
		s.check(err)
		story(s)
	})
}

func fifo(o *manager.Options) { o.Controller.UsePriorityQueue = &no }

// logging keeps the lines of the manager's log, as JSON.
func logging(lines *[]string) func(*manager.Options) {
	var mu sync.Mutex
	return func(o *manager.Options) {
		o.Logger = funcr.NewJSON(func(line string) {
			mu.Lock()
			defer mu.Unlock()
			*lines = append(*lines, line)
		}, funcr.Options{})
	}
}

func linesWith(lines []string, text string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, text) })
}

func (s *stage) AddMetricsServerExtraHandler(path string, h http.Handler) error {
	s.page = h
	return s.Manager.AddMetricsServerExtraHandler(path, h)
}

func (s *stage) AddReadyzCheck(name string, check healthz.Checker) error {
	s.checks[name] = check
	return s.Manager.AddReadyzCheck(name, check)
}

func (s *stage) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// start starts the manager, until the test ends.
func (s *stage) start() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	s.epoch = time.Now()
	go func() { stopped <- s.Start(ctx) }()
	s.t.Cleanup(func() {
		// On controller-runtime v0.22 a worker that waits on the stock priority queue never
		// hears of the shutdown, so keep all of them in a run until it is over.
		s.stopping.Store(true)
		for i := range 8 {
			s.create(app(fmt.Sprint("last", i)))
		}
		cancel()
		s.check(<-stopped)
		time.Sleep(time.Minute) // for the stock queue's goroutines
	})
	synctest.Wait()
}

// until lets the time since the start reach d, and all that is due happen.
func (s *stage) until(d time.Duration) {
	time.Sleep(d - time.Since(s.epoch))
	synctest.Wait()
}

// A script is a reconciler that is told which of its key's runs this is, from 1.
type script func(ctx context.Context, name string, n int) (reconcile.Result, error)

func nothing(context.Context, string, int) (reconcile.Result, error) { return reconcile.Result{}, nil }

// parked keeps each run of r going until the manager has stopped, once the test is over.
func (s *stage) parked(r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		defer func() {
			if s.stopping.Load() {
				<-ctx.Done()
				time.Sleep(time.Second)
			}
		}()
		return r.Reconcile(ctx, req)
	})
}

func (s *stage) recorded(play script) reconcile.Reconciler {
	counts := map[string]int{}
	return s.parked(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		s.mu.Lock()
		s.runs = append(s.runs, run{time.Since(s.epoch), req.Name, kit.RunFrom(ctx).Reason.String()})
		counts[req.Name]++
		n := counts[req.Name]
		s.mu.Unlock()
		return play(ctx, req.Name, n)
	}))
}

// controller is the kit's builder for Deployments, and for Secrets of the same name.
func (s *stage) controller() *kit.Builder[reconcile.Request] {
	return kit.NewControllerManagedBy(s).For(&appsv1.Deployment{}).Watches(&corev1.Secret{}, self)
}

// run starts the controller that b describes.
func (s *stage) run(b *kit.Builder[reconcile.Request], play script) {
	s.t.Helper()
	s.check(b.Complete(s.recorded(play)))
	s.start()
}

// runEither starts that controller from the kit's builder or from the stock one.
func (s *stage) runEither(withKit bool, play script) {
	s.check(s.either(withKit, s.recorded(play)))
	s.start()
}

func (s *stage) either(withKit bool, r reconcile.Reconciler) error {
	if withKit {
		return s.controller().Complete(r)
	}
	return builder.ControllerManagedBy(s).For(&appsv1.Deployment{}).Watches(&corev1.Secret{}, self).Complete(r)
}

// now returns the time since the start.
func (s *stage) now() time.Duration { return time.Since(s.epoch) }

// lastRun returns when "app" last ran.
func (s *stage) lastRun() time.Duration {
	runs := s.runsOf("app")
	return runs[len(runs)-1].at
}

// both plays a story on the stock builder and on the kit, and returns what each measured.
func both[T any](t *testing.T, story func(s *stage, withKit bool) T, tune ...func(*manager.Options)) (stock, ours T) {
	t.Helper()
	play(t, func(s *stage) { stock = story(s, false) }, tune...)
	play(t, func(s *stage) { ours = story(s, true) }, tune...)
	return stock, ours
}

// runsOf returns the runs so far of the key with this name, or of all if it is empty.
func (s *stage) runsOf(name string) []run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.runs), func(r run) bool { return name != "" && r.name != name })
}

// wantRuns checks the time and the Reason of each run of "app".
func (s *stage) wantRuns(want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range s.runsOf("app") {
		got = append(got, fmt.Sprint(r.at, " ", r.reason))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the runs were %q, want %q", got, want)
	}
}

func app(name string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "first", Generation: 1, ResourceVersion: "0"}}
}

func secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// listed puts o into the initial list.
func (s *stage) listed(o client.Object) {
	i := s.cache.of(o)
	i.listed = append(i.listed, o)
	i.objects.Store(client.ObjectKeyFromObject(o), nil)
}

func (s *stage) send(o client.Object, event func(toolscache.ResourceEventHandler)) {
	for _, h := range s.cache.of(o).handlers {
		event(h)
	}
	synctest.Wait()
}

func (s *stage) create(o client.Object) {
	s.cache.of(o).objects.Store(client.ObjectKeyFromObject(o), nil)
	s.send(o, func(h toolscache.ResourceEventHandler) { h.OnAdd(o, false) })
}

func (s *stage) delete(o client.Object) {
	s.cache.of(o).objects.Delete(client.ObjectKeyFromObject(o))
	s.send(o, func(h toolscache.ResourceEventHandler) { h.OnDelete(o) })
}

func (s *stage) resync(o client.Object) {
	s.send(o, func(h toolscache.ResourceEventHandler) { h.OnUpdate(o, o) })
}

// update gives o a new resource version, and makes the changes.
func (s *stage) update(o client.Object, changes ...func(client.Object)) {
	before := o.DeepCopyObject()
	s.version++
	o.SetResourceVersion(strconv.Itoa(s.version))
	for _, change := range changes {
		change(o)
	}
	s.send(o, func(h toolscache.ResourceEventHandler) { h.OnUpdate(before, o) })
}

func edited(o client.Object)   { o.SetGeneration(o.GetGeneration() + 1) }
func replaced(o client.Object) { o.SetUID("after " + o.GetUID()) }
func deleting(o client.Object) { edited(o); o.SetDeletionTimestamp(&metav1.Time{Time: time.Now()}) }

// informers is a cache whose informers only pass on the test's events.
type informers struct {
	informertest.FakeInformers
	mu     sync.Mutex
	byKind map[string]*informer
	asked  []string // the type of each object that an informer was wanted for
}

func (c *informers) of(o client.Object) *informer {
	c.mu.Lock()
	defer c.mu.Unlock()
	gvk, _ := apiutil.GVKForObject(o, scheme.Scheme)
	if c.byKind[gvk.Kind] == nil {
		c.byKind[gvk.Kind] = &informer{}
	}
	return c.byKind[gvk.Kind]
}

func (c *informers) GetInformer(_ context.Context, o client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	c.mu.Lock()
	c.asked = append(c.asked, fmt.Sprintf("%T", o))
	c.mu.Unlock()
	return c.of(o), nil
}

func (c *informers) Get(_ context.Context, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
	if _, ok := c.of(o).objects.Load(key); !ok {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	o.SetNamespace(key.Namespace)
	return nil
}

type informer struct {
	cache.Informer
	objects sync.Map // the keys of those that are there
	listed  []client.Object
	lag     time.Duration // before a handler hears of the list

	mu       sync.Mutex
	handlers []toolscache.ResourceEventHandler
}

type registration struct {
	toolscache.ResourceEventHandlerRegistration
	synced chan struct{}
}

func (r registration) HasSynced() bool {
	select {
	case <-r.synced:
		return true
	default:
		return false
	}
}

func (i *informer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.handlers = append(i.handlers, h)
	r := registration{synced: make(chan struct{})}
	list := func() {
		for _, o := range i.listed {
			h.OnAdd(o, true)
		}
		close(r.synced)
	}
	if i.lag > 0 {
		time.AfterFunc(i.lag, list)
	} else {
		list()
	}
	return r, nil
}
