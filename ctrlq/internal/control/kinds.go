package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// A Cluster is a manager.
type Cluster interface {
	GetCache() cache.Cache
	GetScheme() *runtime.Scheme
	GetRESTMapper() meta.RESTMapper
	GetConfig() *rest.Config
	GetHTTPClient() *http.Client
}

const (
	// patience is how long runs wait for a kind's list, counted from the first that did.
	patience = 10 * time.Second
	// glance is how long they wait after that, so that a kind that is never listed takes no worker.
	glance = 10 * time.Millisecond
	// checkEvery is how often an informer is asked whether it has stopped, which it tells no handler.
	checkEvery = time.Second
)

// kinds are the informers that a controller's keys have waited on.
type kinds struct {
	mu  sync.Mutex
	all map[form]*kind
}

// A form has an informer of its own: a kind is typed, unstructured or only metadata.
type form struct {
	gvk    schema.GroupVersionKind
	goType reflect.Type
}

// A kind lasts as long as its informer, and another takes its place if that is removed.
type kind struct {
	form
	reach
	cache    cache.Cache // or nil
	standsIn bool        // its informer has only metadata, though the form has more

	patientTo atomic.Pointer[time.Time]      // is set once the server has allowed it
	informer  atomic.Pointer[cache.Informer] // is set under kinds.mu, once that has a handler
}

// watch returns o's kind, whose informer has listed it and tells c of each event.
func (c *Controller[K]) watch(ctx context.Context, o client.Object) (*kind, error) {
	k, err := c.kinds.find(c.cfg.Cluster, c.cfg.Caching, o)
	if err != nil || k.cache == nil {
		return k, err
	}
	if err := k.covers(o); err != nil {
		return nil, fmt.Errorf("no change of %s would be seen: %w", object{k, k.nameOf(o)}.cause(), err)
	}
	if k.informer.Load() != nil {
		return k, nil
	}
	informer, err := k.start(ctx, c.cfg.Cluster, k.nameOf(o))
	if err != nil {
		return nil, err
	}
	tell := func(o any, deleted bool) {
		if name, err := toolscache.DeletionHandlingObjectToName(o); err == nil {
			c.changed(object{k, name.AsNamespacedName()}, deleted)
		}
	}
	c.kinds.mu.Lock()
	defer c.kinds.mu.Unlock()
	if k.informer.Load() != nil {
		return k, nil
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { tell(o, false) },
		UpdateFunc: func(_, o any) { tell(o, false) },
		DeleteFunc: func(o any) { tell(o, true) },
	})
	if err != nil {
		return nil, k.refusal(err)
	}
	k.informer.Store(&informer)
	go func() {
		c.outlive(k)
		_ = informer.RemoveEventHandler(registration) // it fails only for another informer's
	}()
	return k, nil
}

// outlive returns when the controller has shut down, or k's informer has stopped and its waiters have been woken.
func (c *Controller[K]) outlive(k *kind) {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for !k.stopped() {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
	}
	c.lost(k)
}

func (ks *kinds) find(src Cluster, caching Caching, o client.Object) (k *kind, err error) {
	f := form{o.GetObjectKind().GroupVersionKind(), reflect.TypeOf(o)}
	if src == nil {
		f.gvk.Kind = cmp.Or(f.gvk.Kind, f.goType.Elem().Name())
	} else if f.gvk, err = apiutil.GVKForObject(o, src.GetScheme()); err != nil {
		return nil, err
	}
	ks.mu.Lock()
	old := ks.all[f]
	ks.mu.Unlock()
	if old != nil && !old.stopped() {
		return old, nil
	}

	k = &kind{form: f, reach: reach{namespaced: true}}
	if src != nil {
		k.cache, k.standsIn = src.GetCache(), caching.bypasses(o, f.gvk, src.GetScheme())
		if k.reach, err = caching.reachOf(f.gvk, src); err != nil { // which may call the server
			return nil, k.refusal(err)
		}
	}
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if ks.all == nil {
		ks.all = map[form]*kind{}
	}
	if ks.all[f] == old {
		ks.all[f] = k
	}
	return ks.all[f], nil
}

// start returns the kind's informer, once that has listed it in every namespace.
//
// It asks the server first. An informer that can never list would keep each controller that starts later
// from syncing, and it could not be removed, as somebody else may have come to use it.
func (k *kind) start(ctx context.Context, src Cluster, name types.NamespacedName) (cache.Informer, error) {
	if k.patientTo.Load() == nil {
		if err := k.allowed(ctx, src, name.Namespace); err != nil {
			return nil, k.refusal(err)
		}
		deadline := time.Now().Add(patience)
		k.patientTo.CompareAndSwap(nil, &deadline)
	}
	left := max(time.Until(*k.patientTo.Load()), glance)
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	if !k.standsIn {
		// This starts the informer where a cached Get would, and fails where that would.
		if _, err := k.read(ctx, name, left); err != nil {
			return nil, err
		}
	}
	informer, err := k.cache.GetInformer(ctx, k.empty(), cache.BlockUntilSynced(false))
	if err != nil {
		return nil, k.refusal(err)
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil, k.refusal(fmt.Errorf("it has not been listed in all of the cache's namespaces: %w", ctx.Err()))
	}
	return informer, nil
}

// stopped reports whether the cache's RemoveInformer has ended the kind.
func (k *kind) stopped() bool {
	informer := k.informer.Load()
	return informer != nil && (*informer).IsStopped()
}

func (k *kind) nameOf(o client.Object) types.NamespacedName {
	if !k.namespaced {
		return types.NamespacedName{Name: o.GetName()}
	}
	return client.ObjectKeyFromObject(o)
}

func (k *kind) empty() client.Object {
	var o client.Object = &metav1.PartialObjectMetadata{}
	if !k.standsIn {
		o = reflect.New(k.goType.Elem()).Interface().(client.Object)
	}
	o.GetObjectKind().SetGroupVersionKind(k.gvk)
	return o
}

var errStopped = errors.New("the informer has stopped")

// read returns the cache's own object, which must not be changed, or an empty one if it has none.
func (k *kind) read(ctx context.Context, name types.NamespacedName, limit time.Duration) (client.Object, error) {
	if k.stopped() {
		return nil, errStopped // a Get would start another, with no word from the server
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	o := k.empty()
	if err := k.cache.Get(ctx, name, o, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, k.refusal(err)
	}
	return o, nil
}

func (k *kind) refusal(err error) error {
	return fmt.Errorf("the manager cannot watch %s: the kind must exist, be within its cache, and allow list and watch: %w", k.gvk.GroupKind(), err)
}
