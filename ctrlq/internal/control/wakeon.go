package control

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/shrink"
)

// No change is missed, as a key joins the index before it looks at the cache, and the cache changes
// before a handler looks at the index. Both compare with the cache and not with an event, which
// may be older than what the reconciler has read.

// An object is one that keys may wait for.
type object struct {
	kind *kind
	name types.NamespacedName
}

func (o object) cause() Cause { return Cause{Kind: o.kind.gvk.Kind, NamespacedName: o.name} }

// A version is zero for an object that does not exist.
type version struct {
	uid             types.UID
	resourceVersion string
}

func versionOf(o client.Object) version { return version{o.GetUID(), o.GetResourceVersion()} }

// A reading is what one key has read of one object.
type reading struct {
	read    version
	known   version  // what the cache had when the key was last woken, or read
	filters []filter // one for each call, of which any may pass a change; none if every change counts
	asked   bool     // by the run in progress
}

// WakeOn implements AnyRun.
func (r *Run[K]) WakeOn(ctx context.Context, o client.Object, predicates ...predicate.Predicate) error {
	switch v := reflect.ValueOf(o); {
	case o == nil || v.Kind() != reflect.Pointer || v.IsNil():
		return errors.New("the object is nil, or is no pointer")
	case o.GetName() == "":
		return fmt.Errorf("the %T has no name: set it before Get, which leaves it alone if the object is not found", o)
	case slices.Contains(predicates, nil):
		return errors.New("a predicate is nil")
	}
	c := r.c
	k, err := c.watch(ctx, o)
	if err != nil {
		return err
	}
	at := object{k, k.nameOf(o)}
	var filters []filter
	// Predicates that were written for the whole object cannot judge its metadata.
	if len(predicates) > 0 && !k.standsIn {
		filters = []filter{{o.DeepCopyObject().(client.Object), slices.Clone(predicates)}}
	}
	if err := r.await(func(*waits) error { c.index(r.record, at, versionOf(o), filters); return nil }); err != nil || c.cfg.Cluster == nil {
		return err
	}
	now, err := k.read(ctx, at.name, patience)
	if err != nil && !errors.Is(err, errStopped) {
		return err
	}
	c.compare(r.work.Key, at, now, false)
	return nil
}

func (c *Controller[K]) index(r *record[K], at object, read version, filters []filter) {
	w := r.waits
	next := &reading{read: read, known: read, filters: filters, asked: true}
	if old := w.readings[at]; old != nil {
		if old.read == read {
			next.known = old.known
		}
		if old.asked {
			next.filters = either(old.filters, filters)
		}
	}
	readers, ok := c.readers.Get(at)
	if !ok {
		readers = new(shrink.Map[K, struct{}])
		c.readers.Set(at, readers)
	}
	if w.readings == nil {
		w.readings = map[object]*reading{}
	}
	w.readings[at] = next
	readers.Set(r.key, struct{}{})
}

func (c *Controller[K]) readersOf(at object) (keys []K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if readers, ok := c.readers.Get(at); ok {
		for key := range readers.All() {
			keys = append(keys, key)
		}
	}
	return keys
}

// changed is told of each event of an informer.
func (c *Controller[K]) changed(at object, deleted bool) {
	keys := c.readersOf(at)
	if keys == nil {
		return
	}
	now, _ := at.kind.read(c.ctx, at.name, patience) // an error leaves it nil, which wakes every key
	for _, key := range keys {
		c.compare(key, at, now, deleted)
	}
}

// lost wakes each key that waits on a kind whose informer has stopped. Its next WakeOn starts another.
func (c *Controller[K]) lost(k *kind) {
	var awaited []object
	c.mu.Lock()
	for at := range c.readers.All() {
		if at.kind == k {
			awaited = append(awaited, at)
		}
	}
	c.mu.Unlock()
	for _, at := range awaited {
		c.changed(at, false)
	}
}

// compare runs key if it waits for the object, and what the cache has now is news to it. now is nil if that is not known.
func (c *Controller[K]) compare(key K, at object, now client.Object, deleted bool) {
	c.mu.Lock()
	read := c.readingOf(key, at)
	c.mu.Unlock()
	// Predicates are the user's code, so they run with no lock. A later WakeOn makes a comparison of its own.
	if read == nil || now != nil && versionOf(now) != read.read && !passes(read.filters, now) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if read = c.readingOf(key, at); read == nil || now != nil && !read.isNews(versionOf(now), deleted) {
		return
	}
	t := c.offer(at.kind.gvk.Kind, false)
	c.engine.Event(key, &t, 0, false)
	c.note(c.find(key), at.cause(), t.set, false, false)
}

func (c *Controller[K]) readingOf(key K, at object) *reading {
	if r := c.find(key); r != nil && r.waits != nil {
		return r.waits.readings[at]
	}
	return nil
}

// isNews reports whether now is a difference that has not been reported.
func (r *reading) isNews(now version, deleted bool) bool {
	// A cache that lagged behind the reader may have gone from having no object to having none.
	news := now != r.read && (now != r.known || deleted && now == version{})
	r.known = now
	return news
}

// dropReadings takes away all of a key's, or those that its run has not asked for.
func (c *Controller[K]) dropReadings(r *record[K], all bool) {
	for at, read := range r.waits.readings {
		if read.asked && !all {
			continue
		}
		delete(r.waits.readings, at)
		readers, _ := c.readers.Get(at)
		readers.Delete(r.key)
		if readers.Len() == 0 {
			c.readers.Delete(at)
		}
	}
}

// Awaited returns the objects that key waits for, each as its kind and name, sorted.
func (c *Controller[K]) Awaited(key K) (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.find(key); r != nil && r.waits != nil {
		for at := range r.waits.readings {
			names = append(names, at.cause().String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Waiters yields each key that waits for objects, with those. It holds no lock meanwhile.
func (c *Controller[K]) Waiters(yield func(K, []string) bool) {
	keys := map[K]struct{}{}
	c.mu.Lock()
	for _, readers := range c.readers.All() {
		for key := range readers.All() {
			keys[key] = struct{}{}
		}
	}
	c.mu.Unlock()
	for key := range keys {
		if names := c.Awaited(key); len(names) > 0 && !yield(key, names) {
			return
		}
	}
}
