package stock

import (
	"context"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// A Source is what a source.Kind or a source.Informer shows of itself. It is zero for any other, but
// one that is written like a Kind has its Object.
type Source struct {
	Object   client.Object  // of a Kind
	Cache    cache.Cache    // of a Kind
	Informer cache.Informer // of an Informer

	ForObject    bool // its handler is an EnqueueRequestForObject
	Untyped      bool // and is for any client.Object, so Predicates are all that it has
	Predicates   []predicate.Predicate
	NilPredicate bool
}

// Tappable reports whether Tap works on the source.
func (s *Source) Tappable() bool { return s.Cache != nil || s.Informer != nil }

// tapping guards the Cache of every Kind, as controllers may share one.
var tapping sync.Mutex

// Describe looks at src.
func Describe[K comparable](src source.TypedSource[K]) (s Source) {
	v := reflect.Indirect(reflect.ValueOf(src))
	if v.Kind() != reflect.Struct || !v.CanAddr() {
		return s
	}
	if s.Object, _ = valueOf(v, "Type").(client.Object); s.Object != nil && reflect.ValueOf(s.Object).IsZero() {
		s.Object = nil
	}
	if !strings.HasPrefix(v.Type().PkgPath(), module) {
		return s
	}
	tapping.Lock()
	defer tapping.Unlock()
	s.Cache, _ = valueOf(v, "Cache").(cache.Cache)
	if tapped, ok := s.Cache.(tappedCache); ok {
		s.Cache = tapped.Cache
	}
	s.Informer, _ = valueOf(v, "Informer").(cache.Informer)
	h, predicates := valueOf(v, "Handler"), valueOf(v, "Predicates")
	if t := reflect.TypeOf(h); s.Tappable() && t != nil && t.Kind() == reflect.Pointer {
		s.ForObject = t.Elem().PkgPath() == module+"handler" && strings.HasPrefix(t.Elem().Name(), "TypedEnqueueRequestForObject[")
	}
	s.Predicates, s.Untyped = predicates.([]predicate.Predicate)
	s.Untyped = s.Untyped && s.ForObject
	for i, all := 0, reflect.ValueOf(predicates); all.Kind() == reflect.Slice && i < all.Len(); i++ {
		s.NilPredicate = s.NilPredicate || all.Index(i).IsNil()
	}
	return s
}

// Tap returns what to start for a Tappable source, and with which context, so that its informer goes through wrap.
//
// A Kind has state that its user may wait on, so it is changed in place, where the user cannot see its fields. An
// Informer has none, and fields that the user can see, so it is copied.
func Tap[K comparable](ctx context.Context, src source.TypedSource[K], wrap func(cache.Informer) cache.Informer) (context.Context, source.TypedSource[K]) {
	v := reflect.ValueOf(src).Elem()
	tapping.Lock()
	defer tapping.Unlock()
	if c := field[cache.Cache](v, "Cache"); c != nil {
		if _, tapped := (*c).(tappedCache); !tapped {
			*c = tappedCache{*c}
		}
		return context.WithValue(ctx, tapKey{}, wrap), src
	}
	twin := reflect.New(v.Type())
	twin.Elem().Set(v)
	informer := field[cache.Informer](twin.Elem(), "Informer")
	*informer = wrap(*informer)
	return ctx, twin.Interface().(source.TypedSource[K])
}

type tapKey struct{}

// A tappedCache finds its wrap in the context with which the source was started.
type tappedCache struct{ cache.Cache }

func (c tappedCache) GetInformer(ctx context.Context, o client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.Cache.GetInformer(ctx, o, opts...)
	if wrap, ok := ctx.Value(tapKey{}).(func(cache.Informer) cache.Informer); ok && err == nil {
		return wrap(i), nil
	}
	return i, err
}

// CheckWatches returns an error unless a controller that has not started keeps its sources where Open finds them,
// and Describe understands those. It gives the controller one.
func CheckWatches(controller interface{ Watch(source.Source) error }) error {
	var object client.Object = &metav1.PartialObjectMetadata{}
	src := source.Kind(struct{ cache.Cache }{}, object, &handler.EnqueueRequestForObject{})
	c, _ := Open[reconcile.Request](controller)
	if controller.Watch(src) != nil || c.Watches == nil || len(*c.Watches) != 1 || (*c.Watches)[0] != source.Source(src) {
		return changed("a controller does not keep its sources in startWatches")
	}
	kind, informer := Describe(src), Describe(&source.Informer{Informer: struct{ cache.Informer }{}})
	if kind.Object != object || kind.Cache == nil || !kind.Untyped || informer.Informer == nil {
		return changed("a source does not show its kind, its cache, its handler or its informer")
	}
	return nil
}
