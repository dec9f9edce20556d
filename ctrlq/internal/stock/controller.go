package stock

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const module = "sigs.k8s.io/controller-runtime/pkg/"

// A QueueMaker is controller.Options.NewQueue.
type QueueMaker[K comparable] = func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K]

// A Controller is the fields of one of controller-runtime's. Its type is internal, but it exports all but the last two.
type Controller[K comparable] struct {
	Name     string
	Started  bool // it has made its queue
	Workers  *int
	Do       *reconcile.TypedReconciler[K]
	NewQueue *QueueMaker[K]

	// Watches are the sources that it is going to start, or nil if they cannot be reached. It holds
	// Lock to add one, and from its call of NewQueue until it has started them.
	Watches *[]source.TypedSource[K]
	Lock    *sync.Mutex
}

// These say that Open was given something else than it needs.
var (
	ErrNoController = errors.New("it is not one of controller-runtime's controllers, and embeds none")
	ErrOtherKey     = errors.New("it has another type of key")
)

// maxWrappers ends a search among wrappers that refer to each other.
const maxWrappers = 8

// Open returns the controller that v is or embeds: a struct with a NewQueue and a Queue. Its Do is
// nil if it lacks any other exported field. With ErrOtherKey it has only the Name.
func Open[K comparable](v any) (c Controller[K], err error) {
	found := controllerIn(v)
	if !found.IsValid() {
		return c, ErrNoController
	}
	if name, workers := field[string](found, "Name"), field[int](found, "MaxConcurrentReconciles"); name != nil && workers != nil {
		c.Name, c.Workers, c.Do = *name, workers, field[reconcile.TypedReconciler[K]](found, "Do")
	}
	switch c.NewQueue = field[QueueMaker[K]](found, "NewQueue"); {
	case c.NewQueue == nil:
		return c, ErrOtherKey
	case *c.NewQueue == nil:
		return c, ErrNoController
	}
	if c.Lock = field[sync.Mutex](found, "mu"); c.Lock != nil {
		c.Watches = field[[]source.TypedSource[K]](found, "startWatches")
	}
	c.Started = !found.FieldByName("Queue").IsZero()
	return c, nil
}

func controllerIn(v any) reflect.Value {
	return embedded(reflect.ValueOf(v), maxWrappers, "NewQueue", "Queue")
}

// embedded returns the struct with these fields that v leads to through embedded ones, or the zero Value.
func embedded(v reflect.Value, depth int, fields ...string) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct || depth == 0 {
		return reflect.Value{}
	}
	found := v.CanAddr()
	for _, name := range fields {
		found = found && declares(v.Type(), name)
	}
	if found {
		return v
	}
	for i := range v.NumField() {
		if v.Type().Field(i).Anonymous {
			if inner := embedded(v.Field(i), depth-1, fields...); inner.IsValid() {
				return inner
			}
		}
	}
	return reflect.Value{}
}

// declares reports whether the struct has the field itself, and not from one that it embeds.
func declares(t reflect.Type, name string) bool {
	f, ok := t.FieldByName(name)
	return ok && len(f.Index) == 1
}

// field returns a field of an addressable struct, exported or not, or nil if it has none of that name and type.
func field[T any](v reflect.Value, name string) *T {
	if !declares(v.Type(), name) || v.FieldByName(name).Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(v.FieldByName(name).Addr().UnsafePointer())
}

// valueOf returns what such a field holds, whatever its type, or nil.
func valueOf(v reflect.Value, name string) any {
	if !v.IsValid() || !declares(v.Type(), name) {
		return nil
	}
	f := v.FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem().Interface()
}

func nameOf(fn reflect.Value) string { return runtime.FuncForPC(fn.Pointer()).Name() }

// HasOwnQueue reports whether c's options had a NewQueue. It tells by the function's name, since
// to call a user's might start something or register series.
func (c Controller[K]) HasOwnQueue() bool {
	return !strings.HasPrefix(nameOf(reflect.ValueOf(*c.NewQueue)), module+"controller.")
}

// CheckDefault returns an error unless Open and HasOwnQueue understand a controller that was made with no options.
func CheckDefault[K comparable](controller any) error {
	c, err := Open[K](controller)
	switch {
	case err != nil || c.Do == nil:
		return changed("a controller is a %T, whose queue and reconciler cannot be reached", controller)
	case c.HasOwnQueue():
		return changed("the stock queue cannot be told from a user's")
	}
	return nil
}

// IsFIFO reports whether a stock QueueMaker makes client-go's queue. The options and the version decide that.
func IsFIFO[K comparable](newQueue QueueMaker[K]) bool {
	q := newQueue("", workqueue.DefaultTypedItemBasedRateLimiter[K]()) // without a name it has no series
	defer q.ShutDown()
	_, prioritized := q.(priorityqueue.PriorityQueue[K])
	return !prioritized
}

// Reconciler returns that of the controller which v is or embeds, whatever its type of key, or nil.
func Reconciler(v any) any { return valueOf(controllerIn(v), "Do") }

// Hidden returns the reconcilers of the controllers that a runnable has out of Open's reach, in its named fields. For
// the method Start of a controller it returns a nil one, as nothing shows which controller that is.
func Hidden(runnable any) (reconcilers []any) {
	v := reflect.Indirect(reflect.ValueOf(runnable))
	if v.Kind() == reflect.Func {
		if name := nameOf(v); strings.HasPrefix(name, module) && strings.Contains(name, "Controller[") && strings.HasSuffix(name, ".Start-fm") {
			return []any{nil}
		}
	}
	for i := 0; v.Kind() == reflect.Struct && i < v.NumField(); i++ {
		if c := embedded(v.Field(i), maxWrappers, "NewQueue", "Queue"); c.IsValid() {
			reconcilers = append(reconcilers, valueOf(c, "Do"))
		}
	}
	return reconcilers
}

// InBuilder reports whether controller-runtime's builder is among the callers. That adds a controller to its manager
// before it gives it its watches.
func InBuilder() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, module+"builder.(*TypedBuilder[") {
			return true
		}
	}
	return false
}

// HasMetricsFilter reports whether mgr is or embeds a manager of controller-runtime whose metrics server has a FilterProvider.
func HasMetricsFilter(mgr any) bool {
	server := valueOf(embedded(reflect.ValueOf(mgr), maxWrappers, "metricsServer"), "metricsServer")
	options := reflect.ValueOf(valueOf(embedded(reflect.ValueOf(server), 1, "options"), "options"))
	return options.Kind() == reflect.Struct && declares(options.Type(), "FilterProvider") && !options.FieldByName("FilterProvider").IsZero()
}
