package wait

import (
	"sync"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/shrink"
	"github.com/wakeq/wakeq/slots"
)

// SlotReason is the Reason of a key whose slots have been set aside.
const SlotReason = "slot"

// Config sets up a controller's Waits.
type Config[K comparable] struct {
	Set       *slots.Set
	Source    Source // or nil, and then no object ever changes
	Lifecycle bool   // Hear is told of deletions

	// Wake runs key, with this Reason or none, for the object if that has a name. It must not
	// call any Waits, as one may be locked.
	Wake func(key K, reason string, object loop.Cause)
}

// Waits are those of one controller. No method may be called under a lock that Config.Wake takes.
type Waits[K comparable] struct {
	Holders *slots.Holders[K]
	cfg     Config[K]
	kinds   kinds

	mu      sync.Mutex
	running *Run[K] // the first of a list, which only a deletion walks
	keys    shrink.Map[K, *entry]
	objects shrink.Map[object, *shrink.Map[K, *reading]] // the same readings as in keys
	tenures uint64
	used    bool
}

// An entry is what one key waits for and holds.
type entry struct {
	readings map[object]*reading
	tenure   uint64 // tells this claim on slots from the key's earlier ones; 0 if it has none
	gone     bool   // its object has been deleted, so no deletion is to come
}

// New returns Waits that have no goroutine and no informer yet.
func New[K comparable](cfg Config[K]) *Waits[K] {
	w := &Waits[K]{cfg: cfg}
	w.Holders = slots.NewHolders(cfg.Set, func(key K) { cfg.Wake(key, SlotReason, loop.Cause{}) })
	return w
}

// Hear is told of an event of key's own object before the queue is, and whether a run will follow.
func (w *Waits[K]) Hear(key K, e loop.Event, wanted bool) {
	if e < loop.Created {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	en, _ := w.keys.Get(key)
	// A run that began after the deletion may still have found the old object in the cache.
	if e == loop.Created && (en == nil || !en.gone) {
		return
	}
	r := w.running
	for r != nil && r.key != key {
		r = r.next
	}
	if r != nil {
		r.stale, r.unheard = true, !wanted
	} else if en != nil {
		wanted = w.clear(key, en, !wanted) || wanted
	}
	if gone := e == loop.Deleted && (wanted || r != nil); gone && w.used {
		w.entry(key).gone = true
	} else if en, ok := w.keys.Get(key); ok {
		en.gone = false
		w.tidy(key, en)
	}
}

// clear takes away all that key waits for and holds. The reconciler may be counting on a wake-up,
// so with makeUp one run takes the place of any. It reports whether that was so.
func (w *Waits[K]) clear(key K, en *entry, makeUp bool) (woken bool) {
	woken = makeUp && (len(en.readings) > 0 || w.waitsForSlots(key, en))
	w.dropReadings(key, en, true)
	w.release(key, en)
	if woken {
		w.cfg.Wake(key, "", loop.Cause{})
	}
	return woken
}

// entry makes key's if it has none.
func (w *Waits[K]) entry(key K) *entry {
	en, ok := w.keys.Get(key)
	if !ok {
		en = new(entry)
		w.keys.Set(key, en)
		w.used = true
	}
	return en
}

func (w *Waits[K]) tidy(key K, en *entry) {
	if len(en.readings) == 0 && en.tenure == 0 && !en.gone {
		w.keys.Delete(key)
	}
}

// Close is for a controller whose runs have all ended for good. It gives back every slot, and stops watching.
func (w *Waits[K]) Close() {
	w.kinds.close()
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, en := range w.keys.All() {
		w.release(key, en)
	}
	w.keys, w.objects = shrink.Map[K, *entry]{}, shrink.Map[object, *shrink.Map[K, *reading]]{}
}
