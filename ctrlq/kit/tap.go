package kit

import (
	"context"
	"slices"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
)

// A tappedInformer is the one that a watch's source gets. Nobody else sees it.
type tappedInformer[K comparable] struct {
	cache.Informer
	ctx   context.Context
	watch *watch[K]
}

// AddEventHandlerWithOptions is the method that controller-runtime's sources call.
func (i tappedInformer[K]) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, o toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(&tap[K]{i.watch, i.ctx, h}, o)
	if registration != nil {
		i.watch.unit.addSynced(registration.HasSynced)
	}
	return registration, err
}

// A tap stands between an informer and the handler that a source has given it. So it sees each
// event before any predicate does, whatever the source's types.
type tap[K comparable] struct {
	*watch[K]
	ctx     context.Context
	handler toolscache.ResourceEventHandler
}

func asObject(v any) client.Object {
	o, _ := v.(client.Object)
	return o
}

func (t *tap[K]) OnAdd(o any, listed bool) {
	ch := control.Change{After: asObject(o), Listed: listed}
	t.pass(&ch, func() { t.handler.OnAdd(o, listed) }, func(p predicate.Predicate) bool {
		return !p.Create(event.CreateEvent{Object: ch.After, IsInInitialList: listed})
	})
}

func (t *tap[K]) OnUpdate(before, after any) {
	ch := control.Change{Before: asObject(before), After: asObject(after)}
	t.pass(&ch, func() { t.handler.OnUpdate(before, after) }, func(p predicate.Predicate) bool {
		return !p.Update(event.UpdateEvent{ObjectOld: ch.Before, ObjectNew: ch.After})
	})
}

func (t *tap[K]) OnDelete(o any) {
	ch := control.Change{Before: asObject(o)}
	tombstone, missed := o.(toolscache.DeletedFinalStateUnknown)
	if missed {
		ch.Before = asObject(tombstone.Obj)
	}
	t.pass(&ch, func() { t.handler.OnDelete(o) }, func(p predicate.Predicate) bool {
		return !p.Delete(event.DeleteEvent{Object: ch.Before, DeleteStateUnknown: missed})
	})
}

func (t *tap[K]) pass(ch *control.Change, handle func(), refuses func(predicate.Predicate) bool) {
	if ch.Object() == nil {
		handle()
		return
	}
	if ch.Kind = t.kind.Kind; ch.Kind == "" {
		gvk, _ := apiutil.GVKForObject(ch.Object(), t.unit.mgr.GetScheme()) // a raw informer's objects need not be in the scheme
		ch.Kind = gvk.Kind
	}
	t.place(t.ctx, ch)
	if !ch.Own || !t.Untyped {
		t.view.Deliver(ch, handle)
		return
	}
	// For's handler would only add the object's key, and would make a context and a priority to do it.
	key, _ := control.KeyOf[K](ch)
	priority := 0
	if ch.Listed || ch.Before != nil && ch.After != nil && ch.Before.GetResourceVersion() == ch.After.GetResourceVersion() {
		priority = control.Low
	}
	t.view.Hear(key, ch, !slices.ContainsFunc(t.Predicates, refuses), priority)
}
