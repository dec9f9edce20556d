package control

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	read  version
	known version // what the cache had when the two were last compared, or read
	asked bool    // by the run in progress
}

// compare reports whether now is a difference that has not been reported.
func (r *reading) compare(now version) (isNew bool) {
	isNew = now != r.read && now != r.known
	r.known = now
	return isNew
}

// WakeOn implements AnyRun.
func (r *Run[K]) WakeOn(ctx context.Context, o client.Object) error {
	switch v := reflect.ValueOf(o); {
	case o == nil || v.Kind() != reflect.Pointer || v.IsNil():
		return errors.New("the object is nil, or is no pointer")
	case o.GetName() == "":
		return fmt.Errorf("the %T has no name: set it before Get, which leaves it alone if the object is not found", o)
	}
	c := r.c
	k, err := c.kinds.watch(ctx, c.cfg.Cluster, o, c.changed)
	if err != nil {
		return err
	}
	at := object{k, k.nameOf(o)}
	if err := r.await(func(*waits) error { c.index(r.record, at, versionOf(o)); return nil }); err != nil || c.cfg.Cluster == nil {
		return err
	}
	now, err := k.read(ctx, at.name)
	if err != nil {
		return err
	}
	c.wake(r.work.Key, at, func(read *reading) bool { return read.compare(now) })
	return nil
}

func (c *Controller[K]) index(r *record[K], at object, read version) {
	w := r.waits
	if old := w.readings[at]; old != nil && old.read == read {
		old.asked = true
		return
	}
	readers, ok := c.readers.Get(at)
	if !ok {
		readers = new(shrink.Map[K, *reading])
		c.readers.Set(at, readers)
	}
	if w.readings == nil {
		w.readings = map[object]*reading{}
	}
	w.readings[at] = &reading{read: read, known: read, asked: true}
	readers.Set(r.key, w.readings[at])
}

// changed is told of each event of an informer.
func (c *Controller[K]) changed(at object, deleted bool) {
	var keys []K
	c.mu.Lock()
	if readers, ok := c.readers.Get(at); ok {
		for key := range readers.All() {
			keys = append(keys, key)
		}
	}
	c.mu.Unlock()
	if keys == nil {
		return
	}
	now, err := at.kind.read(context.Background(), at.name)
	for _, key := range keys {
		// A cache that lagged behind the reader may have gone from having no object to having none.
		c.wake(key, at, func(r *reading) bool {
			return err != nil || r.compare(now) || deleted && now == (version{}) && now != r.read
		})
	}
}

// wake runs key if it waits for the object, and that differs from its reading.
func (c *Controller[K]) wake(key K, at object, differs func(*reading) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.find(key)
	if r == nil || r.waits == nil || r.waits.readings[at] == nil || !differs(r.waits.readings[at]) {
		return
	}
	t := c.offer(at.kind.gvk.Kind, false)
	c.engine.Event(key, &t, 0, false)
	c.note(r, at.cause(), t.set, false, false)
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
