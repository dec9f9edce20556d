package kit

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
)

// A watch starts one of a controller's sources on a view of the queue whose adds have a name, and taps its informer.
type watch[K comparable] struct {
	inner source.TypedSource[K]
	name  string // that a Builder has given it, or ""

	unit *unit[K] // nil if the controller is not the kit's after all
	stock.Source
	kind schema.GroupKind // of its objects; empty if only they can tell
	view *control.Source[K]
}

func (w *watch[K]) bind() {
	name := cmp.Or(w.name, w.kind.Kind)
	if w == w.unit.primary && w.ForObject {
		name = "" // its events have the lifecycle's
	}
	w.view = w.unit.control.Source(name, w.name != "")
}

func (w *watch[K]) Start(ctx context.Context, q workqueue.TypedRateLimitingInterface[K]) error {
	src := w.inner
	if w.unit == nil {
		return src.Start(ctx, q)
	}
	if w.Tappable() {
		base := ctx
		ctx, src = stock.Tap(ctx, src, func(i cache.Informer) cache.Informer { return tappedInformer[K]{i, base, w} })
	}
	return src.Start(ctx, w.view)
}

func (w *watch[K]) WaitForSync(ctx context.Context) error {
	if syncing, ok := w.inner.(source.TypedSyncingSource[K]); ok {
		return syncing.WaitForSync(ctx)
	}
	return nil
}

// String is what the controller would log of the source itself.
func (w *watch[K]) String() string {
	if described, ok := w.inner.(fmt.Stringer); ok {
		return described.String()
	}
	return fmt.Sprintf("%T", w.inner)
}

// sameObjects reports whether two watches are of one kind in one cache.
func (w *watch[K]) sameObjects(other *watch[K]) bool {
	a, b := reflect.ValueOf(w.Cache), reflect.ValueOf(other.Cache)
	return w.Cache != nil && w.kind == other.kind && a.Comparable() && b.Comparable() && a.Equal(b)
}

// find returns the object with this key that the watch's informer has, or nil.
func (w *watch[K]) find(ctx context.Context, key client.ObjectKey) client.Object {
	if store, ok := w.Informer.(interface{ GetStore() toolscache.Store }); ok {
		o, _, _ := store.GetStore().GetByKey(toolscache.ObjectName(key).String())
		return asObject(o)
	}
	if w.Cache == nil {
		return nil
	}
	o := w.Object.DeepCopyObject().(client.Object)
	if w.Cache.Get(ctx, key, o, client.UnsafeDisableDeepCopy) != nil || o.GetNamespace() != key.Namespace {
		return nil
	}
	return o
}

// ownObject returns key's, or nil. It waits for no informer, as its caller has a lock.
func (u *unit[K]) ownObject(key K) client.Object {
	req, ok := any(key).(reconcile.Request)
	if !ok || u.primary == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return u.primary.find(ctx, req.NamespacedName)
}

// place says whether the object of a change is its key's own. Among several kinds that is the first one's. But
// a deletion drops nothing while another kind has an object of that name, so it is also whichever goes last.
func (w *watch[K]) place(ctx context.Context, ch *control.Change) {
	u := w.unit
	ch.Own = w == u.primary
	goes := ch.Before != nil && (ch.After == nil || ch.Before.GetUID() != ch.After.GetUID())
	if len(u.rivals) < 2 || !slices.Contains(u.rivals, w) || !goes && (!ch.Own || ch.Before != nil || ch.Listed) {
		return
	}
	key := client.ObjectKeyFromObject(ch.Object())
	ch.Shared = slices.ContainsFunc(u.rivals, func(other *watch[K]) bool { return other != w && other.find(ctx, key) != nil })
	ch.Own = ch.Own || !ch.Shared
}
