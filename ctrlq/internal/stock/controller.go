package stock

import (
	"errors"
	"reflect"
	"runtime"
	"strings"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const module = "sigs.k8s.io/controller-runtime/pkg/"

// A QueueMaker is controller.Options.NewQueue.
type QueueMaker[K comparable] = func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K]

// A Controller is the fields of one of controller-runtime's. Its type is internal, but it exports them.
type Controller[K comparable] struct {
	Name     string
	Workers  int
	Started  bool // it has made its queue
	Do       *reconcile.TypedReconciler[K]
	NewQueue *QueueMaker[K]
}

// These say that Open was given something else than it needs.
var (
	ErrNoController = errors.New("it is not one of controller-runtime's controllers")
	ErrOtherKey     = errors.New("it has another type of key")
)

// maxWrappers ends a search among wrappers that refer to each other.
const maxWrappers = 8

// Open returns the controller that v is or embeds: a struct with a NewQueue and a Queue. Its Do is
// nil if it lacks any of the other fields. With ErrOtherKey it has only the Name.
func Open[K comparable](v any) (c Controller[K], err error) {
	found := embedded(reflect.ValueOf(v), maxWrappers)
	if !found.IsValid() {
		return c, ErrNoController
	}
	if name, workers := field[string](found, "Name"), field[int](found, "MaxConcurrentReconciles"); name != nil && workers != nil {
		c.Name, c.Workers, c.Do = *name, *workers, field[reconcile.TypedReconciler[K]](found, "Do")
	}
	switch c.NewQueue = field[QueueMaker[K]](found, "NewQueue"); {
	case c.NewQueue == nil:
		return c, ErrOtherKey
	case *c.NewQueue == nil:
		return c, ErrNoController
	}
	c.Started = !found.FieldByName("Queue").IsZero()
	return c, nil
}

// embedded returns the struct of the controller that v leads to through embedded fields, or the zero Value.
func embedded(v reflect.Value, depth int) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct || depth == 0 {
		return reflect.Value{}
	}
	if v.CanAddr() && declares(v.Type(), "NewQueue") && declares(v.Type(), "Queue") {
		return v
	}
	for i := range v.NumField() {
		if v.Type().Field(i).Anonymous {
			if found := embedded(v.Field(i), depth-1); found.IsValid() {
				return found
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

// field returns the exported field of a struct that can be set, or nil if it has none of that name and type.
func field[T any](v reflect.Value, name string) *T {
	if !declares(v.Type(), name) || !v.FieldByName(name).CanSet() {
		return nil
	}
	p, _ := v.FieldByName(name).Addr().Interface().(*T)
	return p
}

// HasOwnQueue reports whether c's options had a NewQueue. It tells by the function's name, since
// to call a user's might start something or register series.
func (c Controller[K]) HasOwnQueue() bool {
	return !strings.HasPrefix(runtime.FuncForPC(reflect.ValueOf(*c.NewQueue).Pointer()).Name(), module+"controller.")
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
func Reconciler(v any) any {
	if c := embedded(reflect.ValueOf(v), maxWrappers); c.IsValid() && declares(c.Type(), "Do") && c.FieldByName("Do").CanSet() {
		return c.FieldByName("Do").Interface()
	}
	return nil
}
