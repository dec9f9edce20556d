package kit_test

import (
	"context"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// nowhere is the address of a cluster that no test calls.
var nowhere = &rest.Config{Host: "127.0.0.1:0"}

var mapper = testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme, appsv1.SchemeGroupVersion)

// A world is objects in memory, which a manager's real cache and informers list and watch.
type world struct {
	mu      sync.Mutex
	version int
	kinds   map[string]*collection
	lag     func() time.Duration // of each event that a watch passes on; or nil
}

type collection struct {
	objects map[client.ObjectKey]client.Object
	order   []client.ObjectKey // of creation, so that every list has one order
	watches []chan watch.Event
	refusal error // of every list and watch
}

func (w *world) options() manager.Options {
	return manager.Options{
		Cache: cache.Options{NewInformer: func(_ toolscache.ListerWatcher, o runtime.Object, _ time.Duration, i toolscache.Indexers) toolscache.SharedIndexInformer {
			// With no resync at all, client-go v0.34 waits on a channel from outside synctest's bubble.
			return toolscache.NewSharedIndexInformer(listerWatcher{w, o.DeepCopyObject()}, o, 1000*day, i)
		}},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
		Metrics:        server.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: &yes, UsePriorityQueue: &no},
		Logger:         logr.Discard(),
	}
}

// of returns the objects of o's kind, with w locked.
func (w *world) of(o runtime.Object) *collection {
	gvk, _ := apiutil.GVKForObject(o, scheme.Scheme)
	w.mu.Lock()
	if w.kinds == nil {
		w.kinds = map[string]*collection{}
	}
	if w.kinds[gvk.Kind] == nil {
		w.kinds[gvk.Kind] = &collection{objects: map[client.ObjectKey]client.Object{}}
	}
	return w.kinds[gvk.Kind]
}

// put makes the changes to o, and creates or updates it.
func (w *world) put(o client.Object, changes ...func(client.Object)) {
	c, key, what := w.of(o), client.ObjectKeyFromObject(o), watch.Modified
	defer w.mu.Unlock()
	for _, change := range changes {
		change(o)
	}
	w.version++
	o.SetResourceVersion(strconv.Itoa(w.version))
	old, known := c.objects[key]
	if !known {
		c.order = append(c.order, key)
	}
	if old == nil {
		what = watch.Added
	}
	c.objects[key] = o.DeepCopyObject().(client.Object)
	c.send(what, o)
}

func (w *world) delete(o client.Object) {
	c, key := w.of(o), client.ObjectKeyFromObject(o)
	defer w.mu.Unlock()
	if old := c.objects[key]; old != nil {
		w.version++
		old.SetResourceVersion(strconv.Itoa(w.version))
		c.objects[key] = nil
		c.send(watch.Deleted, old)
	}
}

// resync tells of o again, as an informer's resync does.
func (w *world) resync(o client.Object) {
	c := w.of(o)
	defer w.mu.Unlock()
	if same := c.objects[client.ObjectKeyFromObject(o)]; same != nil {
		c.send(watch.Modified, same)
	}
}

func (c *collection) send(what watch.EventType, o client.Object) {
	for _, events := range c.watches {
		events <- watch.Event{Type: what, Object: o.DeepCopyObject()}
	}
}

type listerWatcher struct {
	*world
	example runtime.Object
}

func (listerWatcher) IsWatchListSemanticsUnSupported() bool { return true }

// inForm returns a copy of o, of the type that the informer has.
func (l listerWatcher) inForm(o runtime.Object) runtime.Object {
	if reflect.TypeOf(o) == reflect.TypeOf(l.example) {
		return o.DeepCopyObject()
	}
	partial := meta.AsPartialObjectMetadata(o.(client.Object))
	partial.SetGroupVersionKind(l.example.GetObjectKind().GroupVersionKind())
	return partial
}

func (l listerWatcher) List(metav1.ListOptions) (runtime.Object, error) {
	c := l.of(l.example)
	defer l.mu.Unlock()
	list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(l.version)}}
	for _, key := range c.order {
		if o := c.objects[key]; o != nil {
			list.Items = append(list.Items, runtime.RawExtension{Object: l.inForm(o)})
		}
	}
	return list, c.refusal
}

func (l listerWatcher) Watch(metav1.ListOptions) (watch.Interface, error) {
	c := l.of(l.example)
	defer l.mu.Unlock()
	events := make(chan watch.Event, 1000)
	c.watches = append(c.watches, events)
	return &memoryWatch{l, events, make(chan watch.Event), make(chan struct{}), sync.Once{}}, nil
}

// A memoryWatch passes a collection's events on in its informer's form.
type memoryWatch struct {
	l       listerWatcher
	in, out chan watch.Event
	stopped chan struct{}
	started sync.Once
}

func (m *memoryWatch) Stop() { close(m.stopped) }

func (m *memoryWatch) ResultChan() <-chan watch.Event {
	m.started.Do(func() { go m.pass() })
	return m.out
}

func (m *memoryWatch) pass() {
	for {
		select {
		case <-m.stopped:
			return
		case e := <-m.in:
			if m.l.lag != nil {
				time.Sleep(m.l.lag())
			}
			select {
			case <-m.stopped:
			case m.out <- watch.Event{Type: e.Type, Object: m.l.inForm(e.Object)}:
			}
		}
	}
}

// startOn starts a manager of a world, until the test ends, and waits for its workers.
func (s *stage) startOn(mgr manager.Manager) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	s.epoch = time.Now()
	go func() { stopped <- mgr.Start(ctx) }()
	s.t.Cleanup(func() {
		cancel()
		s.check(<-stopped)
		time.Sleep(time.Minute) // for the stock queue's goroutines
	})
	s.until(time.Second)
}
