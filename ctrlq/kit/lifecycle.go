package kit

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// A lifecycle tells a controller's route of the events of the reconciled kind.
type lifecycle struct {
	unit   *unit[reconcile.Request] // set before any event
	kind   string
	edits  predicate.Predicate        // or nil
	tenant func(client.Object) string // or nil
}

func keyOf(o client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(o)}
}

func (l *lifecycle) eventOf(c change) loop.Event {
	switch before, after := c.before, c.after; {
	case c.listed:
		return loop.Listed
	case before == nil:
		return loop.Created
	case after == nil:
		return loop.Deleted
	case before.GetUID() != after.GetUID():
		return loop.Replaced
	case c.isResync():
		return loop.Resynced
	case before.GetDeletionTimestamp() == nil && after.GetDeletionTimestamp() != nil:
		return loop.Deleting
	case before.GetGeneration() != after.GetGeneration(), l.edits != nil && l.edits.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}):
		return loop.Edited
	}
	return loop.Updated
}

// hear reports whether the caller has yet to add the object's key. A nil priority is that of For's handler.
func (l *lifecycle) hear(c change, wanted bool, priority *int) (add bool) {
	e, p := l.eventOf(c), 0
	if priority != nil {
		p = *priority
	} else if e == loop.Listed || e == loop.Resynced {
		p = loop.Low
	}
	u, key := l.unit, keyOf(c.object())
	if l.tenant != nil && u.loop != nil {
		u.loop.SetTenant(key, l.tenant(c.object()), e)
	}
	u.waits.Hear(key, e, wanted)
	return u.route.Hear(key, e, wanted, p)
}

// A forFilter is For's only predicate. A predicate sees an object's events in order, so the
// lifecycle hears also of those that the user's refuse. On wakeq it lets none through to For's handler.
type forFilter struct {
	*lifecycle
	user predicate.Predicate
}

func (f forFilter) Create(e event.CreateEvent) bool {
	return f.hear(change{after: e.Object, listed: e.IsInInitialList}, f.user.Create(e), nil)
}

func (f forFilter) Update(e event.UpdateEvent) bool {
	return f.hear(change{before: e.ObjectOld, after: e.ObjectNew}, f.user.Update(e), nil)
}

func (f forFilter) Delete(e event.DeleteEvent) bool {
	return f.hear(change{before: e.Object}, f.user.Delete(e), nil)
}

// Generic is never called: an informer has no such events.
func (f forFilter) Generic(e event.GenericEvent) bool { return f.user.Generic(e) }
