package kit

import (
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A change is one event of an informer. A creation has no before, and a deletion no after.
type change struct {
	before, after client.Object
	listed        bool // it is of the initial list
}

func (c change) object() client.Object {
	if c.after == nil {
		return c.before
	}
	return c.after
}

func (c change) isResync() bool {
	return c.before != nil && c.after != nil && c.before.GetUID() == c.after.GetUID() && c.before.GetResourceVersion() == c.after.GetResourceVersion()
}

// A tap stands between informers and the handlers that sources give them. So it sees each
// event before any predicate does, whatever the source's types.
type tap struct {
	around func(c change, deliver func()) // or nil
	synced *syncs                         // or nil
}

// syncs are the registrations of a controller's handlers.
type syncs struct {
	mu  sync.Mutex
	all []toolscache.InformerSynced
}

func (s *syncs) add(synced toolscache.InformerSynced) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, synced)
}

func (s *syncs) soFar() []toolscache.InformerSynced {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all
}

func (t *tap) wrap(i cache.Informer) cache.Informer { return tappedInformer{i, t} }

type tappedInformer struct {
	cache.Informer
	tap *tap
}

// AddEventHandlerWithOptions is the method that controller-runtime's sources call.
func (i tappedInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, o toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	if i.tap.around != nil {
		h = tappedHandler{h, i.tap.around}
	}
	registration, err := i.Informer.AddEventHandlerWithOptions(h, o)
	if registration != nil && i.tap.synced != nil {
		i.tap.synced.add(registration.HasSynced)
	}
	return registration, err
}

type tappedHandler struct {
	inner  toolscache.ResourceEventHandler
	around func(change, func())
}

func asObject(v any) client.Object {
	if tombstone, ok := v.(toolscache.DeletedFinalStateUnknown); ok {
		v = tombstone.Obj
	}
	o, _ := v.(client.Object)
	return o
}

func (h tappedHandler) pass(c change, deliver func()) {
	if c.object() == nil {
		deliver()
	} else {
		h.around(c, deliver)
	}
}

func (h tappedHandler) OnAdd(o any, listed bool) {
	h.pass(change{after: asObject(o), listed: listed}, func() { h.inner.OnAdd(o, listed) })
}

func (h tappedHandler) OnUpdate(before, after any) {
	h.pass(change{before: asObject(before), after: asObject(after)}, func() { h.inner.OnUpdate(before, after) })
}

func (h tappedHandler) OnDelete(o any) {
	h.pass(change{before: asObject(o)}, func() { h.inner.OnDelete(o) })
}
