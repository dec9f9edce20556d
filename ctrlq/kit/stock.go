package kit

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// This file has the three things that controller-runtime tells only to reflection.

// predicatesIn returns the predicates that options have left in a builder's input.
func predicatesIn[T any](input *T) ([]predicate.Predicate, error) {
	v := reflect.ValueOf(input).Elem()
	for i := range v.NumField() {
		if f := v.Field(i); f.Type() == reflect.TypeFor[[]predicate.Predicate]() {
			return *(*[]predicate.Predicate)(f.Addr().UnsafePointer()), nil
		}
	}
	return nil, fmt.Errorf("this version of controller-runtime keeps no predicates in %T: upgrade ctrlq", *input)
}

// objectOf returns the object that a source.Kind watches, and nil for another source.
func objectOf[K comparable](src source.TypedSource[K]) (object client.Object) {
	if v := reflect.Indirect(reflect.ValueOf(src)); v.Kind() == reflect.Struct {
		if f, ok := v.Type().FieldByName("Type"); ok && len(f.Index) == 1 && !v.Field(f.Index[0]).IsZero() {
			object, _ = v.Field(f.Index[0]).Interface().(client.Object)
		}
	}
	return object
}

// usesPriorityQueue resolves the option UsePriorityQueue. Its default depends on the
// version, so it looks at the queue of a controller that has no options.
func usesPriorityQueue(option *bool) bool {
	if option != nil {
		return *option
	}
	skip := true
	c, err := controller.NewTypedUnmanaged("default", controller.TypedOptions[int]{
		SkipNameValidation: &skip,
		Reconciler:         reconcile.TypedFunc[int](func(context.Context, int) (r reconcile.Result, _ error) { return r, nil }),
	})
	if err != nil {
		return true
	}
	var newQueue func(string, workqueue.TypedRateLimiter[int]) workqueue.TypedRateLimitingInterface[int]
	field := reflect.Indirect(reflect.ValueOf(c)).FieldByName("NewQueue")
	if !field.IsValid() || field.Type() != reflect.TypeOf(newQueue) {
		return true // every version after v0.22 has it on
	}
	reflect.ValueOf(&newQueue).Elem().Set(field)
	q := newQueue("", workqueue.DefaultTypedItemBasedRateLimiter[int]())
	defer q.ShutDown()
	_, prioritized := q.(priorityqueue.PriorityQueue[int])
	return prioritized
}
