package kit

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/internal/stock"
)

// watching is what a unit knows of the sources that its controller starts with. That is settled once, so a
// controller has the lifecycle from its first event or never.
type watching[K comparable] struct {
	surveyed bool
	watches  []*watch[K]
	primary  *watch[K]   // of the own kind, or nil
	rivals   []*watch[K] // that one, and those of other kinds whose objects have keys of their own too

	mu     sync.Mutex
	synced []toolscache.InformerSynced // of every handler that a watch has added
}

func (u *unit[K]) reachable() bool { return u.fields.Watches != nil && probe().watches == nil }

func (u *unit[K]) watched() bool {
	if !u.reachable() {
		return true
	}
	u.fields.Lock.Lock()
	defer u.fields.Lock.Unlock()
	return u.surveyed || len(*u.fields.Watches) > 0
}

func (u *unit[K]) survey() {
	if u.reachable() {
		u.fields.Lock.Lock()
		defer u.fields.Lock.Unlock()
	}
	u.wrapWatches()
}

// wrapWatches puts a watch in the place of each of the controller's sources, and finds the own kind. The caller has the controller's lock.
func (u *unit[K]) wrapWatches() {
	if u.surveyed {
		return
	}
	if u.surveyed = true; u.reachable() {
		for i, src := range *u.fields.Watches {
			w := u.watchOf(src)
			(*u.fields.Watches)[i], u.watches = w, append(u.watches, w)
		}
	}
	if reflect.TypeFor[K]() == reflect.TypeFor[reconcile.Request]() {
		u.findOwnKind()
	}
	if u.control != nil {
		u.bind()
	}
}

// watchOf returns a watch of src, which may be one that a Builder has named.
func (u *unit[K]) watchOf(src source.TypedSource[K]) *watch[K] {
	w, named := src.(*watch[K])
	if !named {
		w = &watch[K]{inner: src}
	}
	w.unit, w.Source = u, stock.Describe(w.inner)
	if w.Object != nil {
		gvk, _ := apiutil.GVKForObject(w.Object, u.mgr.GetScheme()) // a source need not be of the manager's cluster
		w.kind = gvk.GroupKind()
	}
	return w
}

func (u *unit[K]) findOwnKind() {
	for _, w := range u.watches {
		switch settled := !u.own.Empty(); {
		case settled && u.primary == nil && w.Tappable() && w.kind == u.own:
			u.primary = w
		case !settled && w.ForObject && !slices.ContainsFunc(u.rivals, w.sameObjects):
			u.primary, u.rivals = cmp.Or(u.primary, w), append(u.rivals, w)
		}
	}
}

// bind gives the controller's watches their names.
func (u *unit[K]) bind() {
	if u.primary != nil {
		u.control.ExpectLifecycle(u.primary.kind.Kind)
	}
	for _, w := range u.watches {
		w.bind()
	}
}

func (u *unit[K]) logLifecycle() {
	switch {
	case !u.reachable():
		u.log.Info(`wakeq cannot reach this controller's watches, so each event says "add" and no deletion is heard of`, "why", probe().watches)
	case u.primary == nil && u.home.mode != Off:
		u.log.Info("wakeq hears of no deletion for this controller, as it has started with no For and no EnqueueRequestForObject")
	}
}

func (w *watching[K]) addSynced(synced toolscache.InformerSynced) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.synced = append(w.synced, synced)
}

// listed reports whether each handler has seen its initial list, which workers do not always wait for.
// It lets go of those that have, as each keeps its handler's buffer.
func (w *watching[K]) listed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.synced = slices.DeleteFunc(w.synced, func(synced toolscache.InformerSynced) bool { return synced() })
	return len(w.synced) == 0
}
