package bench

import (
	"errors"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// objects stand for an API server with a ConfigMap for each key, and are a real informer on that.
type objects struct {
	toolscache.SharedIndexInformer
	list    *corev1.ConfigMapList // until it has been listed
	changes chan watch.Event
	version int

	mu       sync.Mutex
	handlers []toolscache.ResourceEventHandlerRegistration
}

func newObjects(keys []reconcile.Request) *objects {
	o := &objects{list: &corev1.ConfigMapList{Items: make([]corev1.ConfigMap, len(keys))}, changes: make(chan watch.Event, eventsAtOnce)}
	for i, key := range keys {
		o.list.Items[i].ObjectMeta = o.next(key)
	}
	return o
}

func (o *objects) next(key reconcile.Request) metav1.ObjectMeta {
	o.version++
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: strconv.Itoa(o.version)}
}

func (o *objects) update(key reconcile.Request) {
	o.changes <- watch.Event{Type: watch.Modified, Object: &corev1.ConfigMap{ObjectMeta: o.next(key)}}
}

func (o *objects) newInformer(_ toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	o.SharedIndexInformer = toolscache.NewSharedIndexInformer(o, example, resync, indexers)
	return o
}

func (o *objects) List(metav1.ListOptions) (runtime.Object, error) {
	list := o.list
	o.list = nil
	return list, nil
}

func (o *objects) Watch(metav1.ListOptions) (watch.Interface, error) {
	return watch.NewProxyWatcher(o.changes), nil
}

// IsWatchListSemanticsUnSupported makes the informer begin with List.
func (*objects) IsWatchListSemanticsUnSupported() bool { return true }

func (o *objects) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return o.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{})
}

func (o *objects) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	handler, err := o.SharedIndexInformer.AddEventHandlerWithOptions(h, options)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handlers = append(o.handlers, handler)
	return handler, err
}

// removeHandlers frees their buffers, which are as large as each handler's lag ever was.
func (o *objects) removeHandlers() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, handler := range o.handlers {
		err = errors.Join(err, o.RemoveEventHandler(handler))
	}
	o.handlers = nil
	return err
}
