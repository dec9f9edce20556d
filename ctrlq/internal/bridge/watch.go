package bridge

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
)

// Watch wraps h so that the change applies to its adds to q, for the events that pass p.
// It panics if p or h is nil.
func Watch[O any, K comparable](q *loop.Queue[K], change loop.Change[K], p predicate.TypedPredicate[O],
	h handler.TypedEventHandler[O, K],
) handler.TypedEventHandler[O, K] {
	if p == nil || h == nil {
		panic("ctrlq: a watch's handler or predicate is nil")
	}
	return &watch[O, K]{q, p, h, change}
}

// Changes passes every event but those of the initial list and of resyncs.
func Changes[O any]() predicate.TypedPredicate[O] {
	return predicate.TypedFuncs[O]{
		CreateFunc: func(e event.TypedCreateEvent[O]) bool { return !e.IsInInitialList },
		UpdateFunc: func(e event.TypedUpdateEvent[O]) bool {
			before, hadVersion := versionOf(e.ObjectOld)
			after, hasVersion := versionOf(e.ObjectNew)
			return !hadVersion || !hasVersion || before != after
		},
	}
}

func versionOf[O any](object O) (version string, ok bool) {
	o, ok := any(object).(metav1.Object)
	if v := reflect.ValueOf(o); !ok || v.Kind() == reflect.Pointer && v.IsNil() {
		return "", false
	}
	return o.GetResourceVersion(), true
}

// A watch shows its handler another view of the queue for the events that it has chosen.
type watch[O any, K comparable] struct {
	loop   *loop.Queue[K]
	chosen predicate.TypedPredicate[O]
	inner  handler.TypedEventHandler[O, K]
	change loop.Change[K]
}

// route returns the handler for an event, and the queue to show it in place of q.
func (w *watch[O, K]) route(chosen bool, q workqueue.TypedRateLimitingInterface[K]) (handler.TypedEventHandler[O, K], workqueue.TypedRateLimitingInterface[K]) {
	h := w.inner
	if !chosen {
		return h, q
	}
	outer, bare := q.(*view[K])
	if !bare {
		outer = stock.Unwrap(q, func(v *view[K]) bool { return v.Queue == w.loop })
	}
	if outer == nil || outer.Queue != w.loop {
		return h, q // the controller reads another queue, and its events must get there
	}
	if !bare {
		// One wrapper may be that of handler.Funcs, which lowers the priority of unchanged
		// objects. No name can pass through it, so have another put on.
		h = handler.TypedFuncs[O, K]{CreateFunc: h.Create, UpdateFunc: h.Update, DeleteFunc: h.Delete, GenericFunc: h.Generic}
	}
	return h, &view[K]{Queue: w.loop, source: w.change(outer.source)}
}

func (w *watch[O, K]) Create(ctx context.Context, e event.TypedCreateEvent[O], q workqueue.TypedRateLimitingInterface[K]) {
	h, q := w.route(w.chosen.Create(e), q)
	h.Create(ctx, e, q)
}

func (w *watch[O, K]) Update(ctx context.Context, e event.TypedUpdateEvent[O], q workqueue.TypedRateLimitingInterface[K]) {
	h, q := w.route(w.chosen.Update(e), q)
	h.Update(ctx, e, q)
}

func (w *watch[O, K]) Delete(ctx context.Context, e event.TypedDeleteEvent[O], q workqueue.TypedRateLimitingInterface[K]) {
	h, q := w.route(w.chosen.Delete(e), q)
	h.Delete(ctx, e, q)
}

func (w *watch[O, K]) Generic(ctx context.Context, e event.TypedGenericEvent[O], q workqueue.TypedRateLimitingInterface[K]) {
	h, q := w.route(w.chosen.Generic(e), q)
	h.Generic(ctx, e, q)
}
