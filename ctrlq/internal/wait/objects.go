package wait

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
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

func (o object) cause() loop.Cause { return loop.Cause{Kind: o.kind.gvk.Kind, NamespacedName: o.name} }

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

// WakeOn wakes the run's key when the cache's object differs from o.
func (r *Run[K]) WakeOn(ctx context.Context, o client.Object) error {
	switch v := reflect.ValueOf(o); {
	case r.w == nil:
		return errNoWaits
	case o == nil || v.Kind() != reflect.Pointer || v.IsNil():
		return errors.New("the object is nil, or is no pointer")
	case o.GetName() == "":
		return fmt.Errorf("the %T has no name: set it before Get, which leaves it alone if the object is not found", o)
	}
	w := r.w
	k, err := w.kinds.watch(ctx, w.cfg.Source, o, w.changed)
	if err != nil {
		return err
	}
	at, read := object{k, k.nameOf(o)}, versionOf(o)
	if err := r.during(func(en *entry) error { w.index(r.key, en, at, read); return nil }); err != nil {
		return err
	}
	if w.cfg.Source == nil {
		return nil
	}
	now, err := k.read(ctx, at.name)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if en, ok := w.keys.Get(r.key); ok && en.readings[at] != nil && en.readings[at].compare(now) {
		w.cfg.Wake(r.key, k.gvk.Kind, at.cause())
	}
	return nil
}

func (w *Waits[K]) index(key K, en *entry, at object, read version) {
	if old := en.readings[at]; old != nil && old.read == read {
		old.asked = true
		return
	}
	readers, ok := w.objects.Get(at)
	if !ok {
		readers = new(shrink.Map[K, *reading])
		w.objects.Set(at, readers)
	}
	if en.readings == nil {
		en.readings = map[object]*reading{}
	}
	en.readings[at] = &reading{read: read, known: read, asked: true}
	readers.Set(key, en.readings[at])
}

// compare reports whether now is a difference that has not been reported.
func (r *reading) compare(now version) (isNew bool) {
	isNew = now != r.read && now != r.known
	r.known = now
	return isNew
}

// changed is told of each event of an informer.
func (w *Waits[K]) changed(at object, deleted bool) {
	w.mu.Lock()
	_, awaited := w.objects.Get(at)
	w.mu.Unlock()
	if !awaited {
		return
	}
	now, err := at.kind.read(context.Background(), at.name)
	var woken []K
	w.mu.Lock()
	if readers, ok := w.objects.Get(at); ok {
		for key, r := range readers.All() {
			// A cache that lagged behind the reader may have gone from having no object to having none.
			if err != nil || r.compare(now) || deleted && now == (version{}) && now != r.read {
				woken = append(woken, key)
			}
		}
	}
	w.mu.Unlock()
	for _, key := range woken {
		w.cfg.Wake(key, at.kind.gvk.Kind, at.cause())
	}
}

// dropReadings takes away all of key's, or those that its run has not asked for.
func (w *Waits[K]) dropReadings(key K, en *entry, all bool) {
	for at, r := range en.readings {
		if r.asked && !all {
			continue
		}
		delete(en.readings, at)
		readers, _ := w.objects.Get(at)
		readers.Delete(key)
		if readers.Len() == 0 {
			w.objects.Delete(at)
		}
	}
}

// Objects returns the objects that key waits for, each as its kind and name, sorted.
func (w *Waits[K]) Objects(key K) (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if en, ok := w.keys.Get(key); ok {
		for at := range en.readings {
			names = append(names, at.cause().String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// All yields each key that waits for objects, with its Objects. It holds no lock meanwhile.
func (w *Waits[K]) All(yield func(K, []string) bool) {
	w.mu.Lock()
	keys := make([]K, 0, w.keys.Len())
	for key := range w.keys.All() {
		keys = append(keys, key)
	}
	w.mu.Unlock()
	for _, key := range keys {
		if names := w.Objects(key); len(names) > 0 && !yield(key, names) {
			return
		}
	}
}
