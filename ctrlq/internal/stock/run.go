package stock

import (
	"context"
	"reflect"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Priority returns result.Priority, a field that controller-runtime v0.22 lacks.
func Priority(result reconcile.Result) *int {
	if result == (reconcile.Result{Requeue: result.Requeue, RequeueAfter: result.RequeueAfter}) { //nolint:staticcheck // reconcilers still return it
		return nil
	}
	return priorityIn(result)
}

func priorityIn[T any](result T) *int {
	if p := field[*int](reflect.ValueOf(&result).Elem(), "Priority"); p != nil {
		return *p
	}
	unknownResult.Do(func() { warn(changed("a Result has a field that is not known"), "wakeq ignores part of a Result") })
	return nil
}

var unknownResult sync.Once

// LoggerKey returns the key under which a context has its logger. Whoever answers for it can put
// off adding fields until a run logs.
var LoggerKey = sync.OnceValue(func() any {
	s := &spy{Context: logr.NewContext(context.Background(), logr.Discard())}
	if log.FromContext(s); s.key == nil {
		warn(changed("a context's logger cannot be found"), "The logs of runs will not have their Reason")
	}
	return s.key
})

// A spy notes the key by which a logger is found in it.
type spy struct {
	context.Context
	key any
}

func (s *spy) Value(key any) any {
	v := s.Context.Value(key)
	if _, ok := v.(logr.Logger); ok {
		s.key = key
	}
	return v
}
