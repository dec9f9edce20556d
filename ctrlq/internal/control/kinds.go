package control

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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
}

const (
	// patience is how long runs wait for a kind's list, counted from the first that did.
	patience = 10 * time.Second
	// glance is how long they wait after that, so that a forbidden kind takes no worker.
	glance = 10 * time.Millisecond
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

type kind struct {
	form
	cache      cache.Cache // or nil
	namespaced bool
	patientTo  time.Time

	// Under kinds.mu; nil until there is a handler:
	informer     cache.Informer
	registration toolscache.ResourceEventHandlerRegistration
}

// watch returns o's kind, whose informer has listed it and tells changed of each event.
func (ks *kinds) watch(ctx context.Context, src Cluster, o client.Object, changed func(at object, deleted bool)) (*kind, error) {
	k, watched, err := ks.find(src, o)
	if err != nil || watched {
		return k, err
	}
	// This starts the informer where a cached Get would, and fails where that would.
	if _, err := k.read(ctx, k.nameOf(o)); err != nil {
		return nil, err
	}
	informer, err := k.cache.GetInformer(ctx, k.empty(), cache.BlockUntilSynced(false))
	if err != nil {
		return nil, k.refusal(err)
	}
	tell := func(o any, deleted bool) {
		if name, err := toolscache.DeletionHandlingObjectToName(o); err == nil {
			changed(object{k, name.AsNamespacedName()}, deleted)
		}
	}
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if k.watched() {
		return k, nil
	}
	k.registration, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { tell(o, false) },
		UpdateFunc: func(_, o any) { tell(o, false) },
		DeleteFunc: func(o any) { tell(o, true) },
	})
	if err != nil {
		return nil, k.refusal(err)
	}
	k.informer = informer
	return k, nil
}

func (ks *kinds) find(src Cluster, o client.Object) (k *kind, watched bool, err error) {
	f := form{o.GetObjectKind().GroupVersionKind(), reflect.TypeOf(o)}
	if src == nil {
		f.gvk.Kind = cmp.Or(f.gvk.Kind, f.goType.Elem().Name())
	} else if f.gvk, err = apiutil.GVKForObject(o, src.GetScheme()); err != nil {
		return nil, false, err
	}
	ks.mu.Lock()
	k = ks.all[f]
	watched = k != nil && k.watched()
	ks.mu.Unlock()
	if k != nil {
		return k, watched, nil
	}

	k = &kind{form: f, namespaced: true, patientTo: time.Now().Add(patience)}
	if src != nil {
		k.cache = src.GetCache()
		if k.namespaced, err = apiutil.IsGVKNamespaced(f.gvk, src.GetRESTMapper()); err != nil { // which may call the server
			return nil, false, k.refusal(err)
		}
	}
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if ks.all == nil {
		ks.all = map[form]*kind{}
	}
	ks.all[f] = cmp.Or(ks.all[f], k)
	return ks.all[f], ks.all[f].watched(), nil
}

func (ks *kinds) close() {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	for _, k := range ks.all {
		if k.informer != nil {
			_ = k.informer.RemoveEventHandler(k.registration) // it fails only for another informer's
		}
	}
	ks.all = nil
}

// watched is false again once the cache's RemoveInformer has stopped the informer.
func (k *kind) watched() bool { return k.cache == nil || k.informer != nil && !k.informer.IsStopped() }

func (k *kind) nameOf(o client.Object) types.NamespacedName {
	if !k.namespaced {
		return types.NamespacedName{Name: o.GetName()}
	}
	return client.ObjectKeyFromObject(o)
}

func (k *kind) empty() client.Object {
	o := reflect.New(k.goType.Elem()).Interface().(client.Object)
	o.GetObjectKind().SetGroupVersionKind(k.gvk)
	return o
}

// read returns the version that the cache has.
func (k *kind) read(ctx context.Context, name types.NamespacedName) (version, error) {
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(k.patientTo), glance))
	defer cancel()
	o := k.empty()
	if err := k.cache.Get(ctx, name, o, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return version{}, k.refusal(err)
	}
	return versionOf(o), nil
}

func (k *kind) refusal(err error) error {
	return fmt.Errorf("the manager cannot watch %s: the kind must exist, be within its cache, and allow list and watch: %w", k.gvk.GroupKind(), err)
}
