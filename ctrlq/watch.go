package ctrlq

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// Named wraps h so that its events and delayed adds are on the trigger with this
// name, which is then in the Reason of the runs that they cause. h adds straight to
// a's queue, past any wrapper of your own around it.
//
// It panics if h is nil, and on a name that [queue.Queue.Trigger] refuses.
func Named[O any, K comparable](a *Adapter[K], name string, h handler.TypedEventHandler[O, K]) handler.TypedEventHandler[O, K] {
	t := a.Queue().Trigger(name)
	return newWatch(a, predicate.TypedFuncs[O]{}, h, func(s loop.Source[K]) loop.Source[K] { return s.Named(t) })
}

// Urgent wraps h so that the events that pass p run their keys at once: through every
// gate, ahead of other keys, and with name in the Reason. Other events go on as before,
// and so do those with a priority below 0, such as the initial list and resyncs. The
// retry or RequeueAfter that follows an urgent run has priority 0.
//
// predicate.GenerationChangedPredicate passes creations, edits of the spec and deletions.
// Urgent panics if p or h is nil, and on a name that [queue.Queue.Trigger] refuses.
func Urgent[O any, K comparable](a *Adapter[K], name string, p predicate.TypedPredicate[O], h handler.TypedEventHandler[O, K]) handler.TypedEventHandler[O, K] {
	t := a.Queue().Trigger(name)
	return newWatch(a, p, h, func(s loop.Source[K]) loop.Source[K] { return s.Urgent(&t) })
}

// A watch shows its handler another view of the queue for the events that it has chosen.
type watch[O any, K comparable] struct {
	loop   *loop.Queue[K]
	chosen predicate.TypedPredicate[O]
	inner  handler.TypedEventHandler[O, K]
	change func(loop.Source[K]) loop.Source[K]
}

func newWatch[O any, K comparable](a *Adapter[K], p predicate.TypedPredicate[O], h handler.TypedEventHandler[O, K],
	change func(loop.Source[K]) loop.Source[K],
) *watch[O, K] {
	if p == nil || h == nil {
		panic("ctrlq: a watch's handler or predicate is nil")
	}
	return &watch[O, K]{a.loop, p, h, change}
}

// route returns the handler for an event, and the queue to show it in place of q.
func (w *watch[O, K]) route(chosen bool, q workqueue.TypedRateLimitingInterface[K]) (handler.TypedEventHandler[O, K], workqueue.TypedRateLimitingInterface[K]) {
	h := w.inner
	outer, ours := q.(*view[K])
	switch {
	case !chosen || !w.loop.Started() || ours && outer.Queue != w.loop:
		return h, q // if the controller reads another queue, its events must still get there
	case ours:
		return h, &view[K]{Queue: w.loop, source: w.change(outer.source)}
	}
	// handler.Funcs has hidden our queue in a wrapper that lowers the priority of
	// unchanged objects. There is no way through it, so have another put on.
	h = handler.TypedFuncs[O, K]{CreateFunc: h.Create, UpdateFunc: h.Update, DeleteFunc: h.Delete, GenericFunc: h.Generic}
	return h, &view[K]{Queue: w.loop, source: w.change(w.loop.Handlers())}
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
