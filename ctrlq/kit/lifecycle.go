package kit

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/queue"
)

// A lifecycle turns the events of the reconciled kind into facts about keys.
//
// It is For's only predicate, makes the adds itself, and lets no event through to For's
// handler. A predicate sees an object's events in order and before the user's filter does,
// so a deletion that the filter refuses still ends a poll.
type lifecycle struct {
	queue  *loop.Queue[reconcile.Request]
	filter predicate.Predicate

	list, resync, create, edit, update, deleting, delete queue.Trigger[reconcile.Request]
}

func newLifecycle(q *loop.Queue[reconcile.Request], filter predicate.Predicate) *lifecycle {
	t := q.Native.Trigger
	return &lifecycle{
		queue: q, filter: filter,
		list: t("list").WithPriority(q.Low()), resync: t("resync").WithPriority(q.Low()),
		create: t("create"), edit: t("edit"), update: t("update"), deleting: t("deleting"), delete: t("delete"),
	}
}

func keyOf(o client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(o)}
}

func (l *lifecycle) Create(e event.CreateEvent) bool {
	switch wanted := l.filter.Create(e); {
	case !e.IsInInitialList:
		l.reset(keyOf(e.Object), l.create, wanted)
	case wanted:
		l.list.Add(keyOf(e.Object))
	}
	return false
}

func (l *lifecycle) Update(e event.UpdateEvent) bool {
	before, after, key := e.ObjectOld, e.ObjectNew, keyOf(e.ObjectNew)
	switch wanted := l.filter.Update(e); {
	case before.GetUID() != after.GetUID():
		l.reset(key, l.create, wanted)
	case !wanted:
	case before.GetResourceVersion() == after.GetResourceVersion():
		l.resync.Add(key)
	case before.GetDeletionTimestamp() == nil && after.GetDeletionTimestamp() != nil:
		l.runAfresh(key, l.deleting)
	case before.GetGeneration() != after.GetGeneration():
		l.runAfresh(key, l.edit)
	default:
		l.update.Add(key)
	}
	return false
}

func (l *lifecycle) Delete(e event.DeleteEvent) bool {
	l.reset(keyOf(e.Object), l.delete, l.filter.Delete(e))
	return false
}

// Generic is never called: an informer has no such events.
func (l *lifecycle) Generic(event.GenericEvent) bool { return true }

// runAfresh runs key through every gate, with no failures counted.
func (l *lifecycle) runAfresh(key reconcile.Request, t queue.Trigger[reconcile.Request]) {
	l.queue.Native.Forget(key)
	t.After(key, 0, queue.Earliest)
}

// reset drops all that is known of key. If that includes a run to come, the reconciler
// may be counting on it, so key runs even if the event is not wanted.
func (l *lifecycle) reset(key reconcile.Request, t queue.Trigger[reconcile.Request], wanted bool) {
	if busy := l.queue.Reset(key); wanted || busy {
		t.After(key, 0, queue.Earliest)
	}
}
