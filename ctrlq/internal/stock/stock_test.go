//go:build !light

package stock

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// warnings are all that the package has logged. A test that expects one takes it.
var warnings []string

func TestMain(m *testing.M) {
	warn = func(err error, _ string) { warnings = append(warnings, err.Error()) }
	m.Run()
}

func wantWarnings(t *testing.T, n int) {
	t.Helper()
	if len(warnings) != n {
		t.Errorf("the log has %q", warnings)
	}
	warnings = nil
}

var yes, no = true, false

type counting struct{ runs int }

func (c *counting) Reconcile(context.Context, int) (r reconcile.Result, _ error) {
	c.runs++
	return r, nil
}

func newController(t *testing.T, o controller.TypedOptions[int]) controller.TypedController[int] {
	o.SkipNameValidation, o.Reconciler = &yes, &counting{}
	c, err := controller.NewTypedUnmanaged("ints", o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAControllersFieldsCanBeReadAndSet(t *testing.T) {
	inner := newController(t, controller.TypedOptions[int]{MaxConcurrentReconciles: 3})
	outer := &struct{ manager.Runnable }{struct {
		controller.TypedController[int]
	}{inner}}
	c, err := Open[int](outer)
	if err != nil || c.Name != "ints" || *c.Workers != 3 || c.Started || c.HasOwnQueue() || CheckDefault[int](inner) != nil {
		t.Fatalf("it is %+v, and the error %v", c, err)
	}
	ours := &counting{}
	*c.Do = ours
	if _, _ = inner.Reconcile(t.Context(), 1); ours.runs != 1 || Reconciler(outer) != ours {
		t.Error("the controller has kept its reconciler")
	}
	if c, err := Open[string](inner); !errors.Is(err, ErrOtherKey) || c.Name != "ints" {
		t.Errorf("with another key it is %+v, and the error %v", c, err)
	}
	if _, ok := inner.(interface {
		manager.LeaderElectionRunnable
		Warmup(context.Context) error
	}); !ok {
		t.Error("it lacks a method that the kit's builder passes on")
	}
}

func TestAUsersQueueIsToldFromStocksAndFIFOFromPriorities(t *testing.T) {
	own := newController(t, controller.TypedOptions[int]{NewQueue: func(string, workqueue.TypedRateLimiter[int]) workqueue.TypedRateLimitingInterface[int] { return nil }})
	if c, _ := Open[int](own); !c.HasOwnQueue() {
		t.Error("it passes for the stock queue")
	}
	for _, priorities := range []*bool{&yes, &no} {
		if c, _ := Open[int](newController(t, controller.TypedOptions[int]{UsePriorityQueue: priorities})); IsFIFO(*c.NewQueue) == *priorities {
			t.Errorf("UsePriorityQueue %t is not seen", *priorities)
		}
	}
	type renamed struct {
		NewQueue   QueueMaker[int]
		Queue      any
		Reconciler reconcile.TypedReconciler[int]
	}
	c, _ := Open[int](newController(t, controller.TypedOptions[int]{}))
	for _, changed := range []any{own, &struct{ MakeQueue QueueMaker[int] }{}, &renamed{NewQueue: *c.NewQueue}} {
		if err := CheckDefault[int](changed); err == nil || !strings.Contains(err.Error(), "upgrade ctrlq") {
			t.Errorf("for a default of %T the error is %v", changed, err)
		}
	}
}

func TestASourceShowsItsKindAndStaysTheOneThatIsStarted(t *testing.T) {
	pod, wrapped := &corev1.Pod{}, 0
	kind := source.Kind(&informertest.FakeInformers{}, pod, &handler.TypedEnqueueRequestForObject[*corev1.Pod]{})
	var ctx context.Context
	for range 2 { // as when two controllers have it
		ctx, _ = Tap(t.Context(), kind, func(i cache.Informer) cache.Informer {
			wrapped++
			return i
		})
	}
	if err, s := errors.Join(kind.Start(ctx, nil), kind.WaitForSync(ctx)), Describe(kind); err != nil || wrapped != 1 || s.Object != pod || !s.ForObject || s.Untyped {
		t.Errorf("it is %+v, %d informers were wrapped, and the error is %v", s, wrapped, err)
	}
	if s := Describe(source.Func(nil)); s.Object != nil || s.Tappable() {
		t.Error("a function passes for a source.Kind")
	}
}

type forgetful struct{}

func (forgetful) Watch(source.Source) error { return nil }

func TestAControllersWatchesAreFound(t *testing.T) {
	c, err := controller.NewUnmanaged("requests", controller.Options{SkipNameValidation: &yes, Reconciler: reconcile.Func(nil)})
	if err = errors.Join(err, CheckWatches(c)); err != nil {
		t.Error(err)
	}
	if err := CheckWatches(forgetful{}); err == nil || !strings.Contains(err.Error(), "startWatches") {
		t.Errorf("for a controller without them the error is %v", err)
	}
}

func TestAResultsPriorityIsFound(t *testing.T) {
	result, high := reconcile.Result{RequeueAfter: 1}, 7
	fields := reflect.ValueOf(&result).Elem()
	if Priority(result) != nil || fields.NumField() > 3 {
		t.Errorf("a Result is now %#v", result)
	}
	if fields.NumField() == 3 {
		if fields.Field(2).Set(reflect.ValueOf(&high)); Priority(result) != &high {
			t.Error("it is not")
		}
	}
	wantWarnings(t, 0)
	priorityIn(struct{ Priority int }{7})
	wantWarnings(t, 1)
}

func TestTheLoggersKeyAndTheSeriesAreFound(t *testing.T) {
	logger := funcr.New(func(string, string) {}, funcr.Options{})
	if got, _ := logr.FromContext(context.WithValue(t.Context(), LoggerKey(), logger)); got != logger {
		t.Errorf("the key is %#v", LoggerKey())
	}
	if Provider() == nil || Depths() == nil || findDepths(prometheus.NewRegistry()) != nil {
		t.Error("the series are not found, or are where they are not")
	}
	wantWarnings(t, 0)
}
