package kit

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// A watch is one source of a Builder's controller, other than For. It shows the source a view of
// the queue whose adds have a name. The name is so put on last, after any wrapper has rewritten the key.
type watch[K comparable] struct {
	wiring    *wiring[K]
	inner     source.TypedSource[K]
	name      string     // or ""
	kind      string     // of its objects, or "" if only they can tell
	lifecycle *lifecycle // nil unless it is the primary one

	// A cache of several namespaces calls one handler from an informer for each. They
	// take turns, so that an add belongs to the one event that is being delivered.
	turn    sync.Mutex
	current atomic.Pointer[delivery]
}

// A delivery is an event on its way through a watch's predicates and handler.
type delivery struct {
	change
	heard atomic.Bool // by the lifecycle
}

func (w *watch[K]) Start(ctx context.Context, q workqueue.TypedRateLimitingInterface[K]) error {
	q = w.wiring.unit.route.Handler(q, w.name)
	if pq, ok := q.(priorityqueue.PriorityQueue[K]); ok {
		noting, _ := q.(bridge.Noting[K])
		view := &watchQueue[K]{pq, noting, w}
		if p, ok := q.(pausable); ok {
			return w.inner.Start(ctx, &struct {
				*watchQueue[K]
				pausable
			}{view, p})
		}
		q = view
	}
	return w.inner.Start(ctx, q)
}

// pausable is client-go's Pausable, which it has had since v0.38.
type pausable interface {
	Pause()
	Resume()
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

func (w *watch[K]) around(c change, deliver func()) {
	w.turn.Lock()
	defer w.turn.Unlock()
	d := &delivery{change: c}
	w.current.Store(d)
	defer w.current.Store(nil)
	deliver()
	if w.lifecycle != nil && !d.heard.Swap(true) {
		w.lifecycle.hear(c, false, nil)
	}
}

// A watchQueue is the queue as a watch's source sees it.
type watchQueue[K comparable] struct {
	priorityqueue.PriorityQueue[K]
	noting bridge.Noting[K] // nil unless the Mode is On
	watch  *watch[K]
}

func (q *watchQueue[K]) Add(key K) { q.AddWithOpts(priorityqueue.AddOpts{}, key) }

func (q *watchQueue[K]) AddAfter(key K, d time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: d}, key)
}

func (q *watchQueue[K]) AddRateLimited(key K) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

func (q *watchQueue[K]) AddWithOpts(o priorityqueue.AddOpts, keys ...K) {
	d, l := q.watch.current.Load(), q.watch.lifecycle
	for i, key := range keys {
		own := l != nil && d != nil && o.After <= 0 && !o.RateLimited && any(key) == any(keyOf(d.object())) && !d.heard.Swap(true)
		switch {
		case own && !l.hear(d.change, true, cmp.Or(o.Priority, new(int))):
		case q.noting != nil:
			q.noting.AddFor(o, key, q.watch.why(d))
		default:
			q.PriorityQueue.AddWithOpts(o, keys[i:i+1]...)
		}
	}
}

// why returns what is known of an add during d, which is nil if the source has no informer.
func (w *watch[K]) why(d *delivery) (why loop.Why) {
	if d == nil {
		return why
	}
	o := d.object()
	why.Kind, why.NamespacedName, why.Unchanged = w.kind, client.ObjectKeyFromObject(o), d.listed || d.isResync()
	if why.Kind == "" {
		gvk, _ := w.wiring.kindOf(o) // a raw informer's objects need not be in the scheme
		why.Kind = gvk.Kind
	}
	return why
}
