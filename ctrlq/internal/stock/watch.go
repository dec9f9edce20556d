package stock

import (
	"context"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// An Input is what the options of For, Owns or Watches have asked for.
type Input struct {
	Predicates   []predicate.Predicate
	OnlyMetadata bool
	EveryOwner   bool
}

// ReadInput reads one of the builder's inputs, to which options have been applied.
func ReadInput[T any](input *T) (in Input, err error) {
	v := reflect.ValueOf(input).Elem()
	predicates, projection := v.FieldByName("predicates"), v.FieldByName("objectProjection")
	if !predicates.IsValid() || predicates.Type() != reflect.TypeOf(in.Predicates) || !projection.IsValid() {
		return in, changed("%T keeps no predicates or no projection", *input)
	}
	in.Predicates, in.OnlyMetadata = *(*[]predicate.Predicate)(predicates.Addr().UnsafePointer()), !projection.IsZero()
	if strings.HasPrefix(v.Type().Name(), "Owns") {
		every := v.FieldByName("matchEveryOwner")
		if !every.IsValid() {
			return in, changed("%T does not keep MatchEveryOwner", *input)
		}
		in.EveryOwner = !every.IsZero()
	}
	return in, nil
}

// Watched returns the object that a source.Kind watches, or a source that is written like one, and otherwise nil.
func Watched[K comparable](src source.TypedSource[K]) (object client.Object) {
	if v := reflect.Indirect(reflect.ValueOf(src)); v.Kind() == reflect.Struct && declares(v.Type(), "Type") && !v.FieldByName("Type").IsZero() {
		object, _ = v.FieldByName("Type").Interface().(client.Object)
	}
	return object
}

// Rewire returns a copy of a source.Kind or a source.Informer, whose informer has gone through
// wrap. It returns nil for any other source.
func Rewire[K comparable](src source.TypedSource[K], wrap func(cache.Informer) cache.Informer) source.TypedSource[K] {
	v := reflect.Indirect(reflect.ValueOf(src))
	if v.Kind() != reflect.Struct || !strings.HasPrefix(v.Type().PkgPath(), module) {
		return nil
	}
	twin := reflect.New(v.Type())
	twin.Elem().Set(v)
	if c := field[cache.Cache](twin.Elem(), "Cache"); c != nil && *c != nil {
		*c = WrapInformers(*c, wrap)
	} else if i := field[cache.Informer](twin.Elem(), "Informer"); i != nil && *i != nil {
		*i = wrap(*i)
	} else {
		return nil
	}
	return twin.Interface().(source.TypedSource[K])
}

// CheckSources returns an error unless Watched and Rewire understand controller-runtime's sources.
var CheckSources = sync.OnceValue(func() error {
	var object client.Object = &metav1.PartialObjectMetadata{}
	same := func(i cache.Informer) cache.Informer { return i }
	kind := source.Kind(struct{ cache.Cache }{}, object, &handler.EnqueueRequestForObject{})
	if Watched(kind) != object || Rewire(kind, same) == nil || Rewire(&source.Informer{Informer: struct{ cache.Informer }{}}, same) == nil {
		return changed("a source does not show its kind, its cache or its informer")
	}
	return nil
})

// WrapInformers returns c, but with informers that have gone through wrap.
func WrapInformers(c cache.Cache, wrap func(cache.Informer) cache.Informer) cache.Cache {
	return wrappingCache{c, wrap}
}

type wrappingCache struct {
	cache.Cache
	wrap func(cache.Informer) cache.Informer
}

func (c wrappingCache) GetInformer(ctx context.Context, o client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.Cache.GetInformer(ctx, o, opts...)
	if err != nil {
		return i, err
	}
	return c.wrap(i), nil
}

// Unwrap returns a *T that matches and that the wrapper q has inside, or nil. Wrappers, such as
// that of handler.Funcs, have no method for that, so it follows those of their fields that are queues.
func Unwrap[T any, K comparable](q workqueue.TypedRateLimitingInterface[K], matches func(*T) bool) *T {
	found := unwrap[T, K](reflect.ValueOf(q), matches, maxWrappers)
	if found == nil {
		checkWrappers()
	}
	return found
}

func unwrap[T any, K comparable](v reflect.Value, matches func(*T) bool, depth int) *T {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Pointer && !v.IsNil() && v.Type() == reflect.TypeFor[*T]() {
		if found := (*T)(v.UnsafePointer()); matches(found) {
			return found
		}
		return nil
	}
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct || depth == 0 {
		return nil
	}
	for i := range v.NumField() {
		if f := v.Field(i); f.Type().Implements(reflect.TypeFor[workqueue.TypedInterface[K]]()) {
			if found := unwrap[T, K](f, matches, depth-1); found != nil {
				return found
			}
		}
	}
	return nil
}

var checkWrappers = sync.OnceFunc(func() {
	type probe struct {
		priorityqueue.PriorityQueue[int]
	}
	handler.TypedFuncs[client.Object, int]{CreateFunc: func(_ context.Context, _ event.CreateEvent, q workqueue.TypedRateLimitingInterface[int]) {
		if unwrap[probe, int](reflect.ValueOf(q), func(*probe) bool { return true }, maxWrappers) == nil {
			warn(changed("handler.Funcs hides its queue"), "Named and Urgent have no effect inside handler.Funcs")
		}
	}}.Create(context.Background(), event.CreateEvent{Object: &metav1.PartialObjectMetadata{}}, &probe{})
})
