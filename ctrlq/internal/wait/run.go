package wait

import (
	"errors"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

var (
	errEnded   = errors.New("the run has ended")
	errNoWaits = errors.New("the controller is on an Adapter: make its manager with kit.NewManager, or use the kit's builder")
)

// A Run is what one run asks to wait for. It is part of whatever else a run allocates. The zero
// value is that of a controller with no Waits.
type Run[K comparable] struct {
	w   *Waits[K]
	key K

	// Under w.mu:
	prev, next *Run[K]
	tenure     uint64 // of the claim on slots that it has asked for, or 0
	ended      bool
	removed    bool // what it has not asked for since goes, however it ends
	stale      bool // the key's object has gone or come
	unheard    bool // and no run is to follow for that
}

// Begin makes r key's run in progress. On nil Waits it does nothing.
func (w *Waits[K]) Begin(key K, r *Run[K]) {
	if w == nil {
		return
	}
	r.w, r.key = w, key
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running != nil {
		w.running.prev = r
	}
	r.next, w.running = w.running, r
}

// End takes away what the key no longer asks for. A run that failed may not have come as far as asking.
func (r *Run[K]) End(outcome loop.Outcome) {
	w := r.w
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	r.unlink()
	en, ok := w.keys.Get(r.key)
	if !ok {
		return
	}
	defer w.tidy(r.key, en)
	if r.stale {
		woken := w.clear(r.key, en, r.unheard)
		en.gone = en.gone && (woken || !r.unheard)
		return
	}
	if outcome == loop.Succeeded || r.removed {
		w.dropReadings(r.key, en, false)
	}
	for _, read := range en.readings {
		read.asked = false
	}
	last := outcome == loop.Succeeded || outcome == loop.GaveUp // no retry follows
	switch loose := en.gone || !w.cfg.Lifecycle; {
	case en.tenure == r.tenure:
	case r.removed, outcome == loop.Succeeded && loose, last && w.waitsForSlots(r.key, en):
		w.release(r.key, en)
	}
	en.gone = en.gone && (!last || en.tenure != 0)
}

func (r *Run[K]) unlink() {
	if r.prev == nil {
		r.w.running = r.next
	} else {
		r.prev.next = r.next
	}
	if r.next != nil {
		r.next.prev = r.prev
	}
	r.prev, r.next, r.ended = nil, nil, true
}

// Remove has the end of the run take away what the key has asked for so far.
func (r *Run[K]) Remove() {
	_ = r.during(func(en *entry) error { // a Run that has ended has nothing to take away
		r.removed, r.tenure = true, 0
		for _, read := range en.readings {
			read.asked = false
		}
		return nil
	})
}

// during calls fn with the key's entry and the lock, unless the run has ended.
func (r *Run[K]) during(fn func(*entry) error) error {
	if r.w == nil {
		return errNoWaits
	}
	if r.key != r.key { //nolint:gocritic,staticcheck // NaN
		return errors.New("the key is not equal to itself")
	}
	r.w.mu.Lock()
	defer r.w.mu.Unlock()
	if r.ended {
		return errEnded
	}
	return fn(r.w.entry(r.key))
}
