package control

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/slots"
)

// slotIsFree runs a key whose places have been set aside. Whichever Controller has freed
// them may hold its lock, so this takes none.
func (c *Controller[K]) slotIsFree(key K) {
	t := c.offer("slot", false)
	c.engine.Event(key, &t, 0, false)
}

// Acquire implements AnyRun.
func (r *Run[K]) Acquire(wanted ...slots.Slot) (held bool, err error) {
	err = r.claim(func(w *waits) (err error) {
		if err := r.stopped(); err != nil && !r.c.holdsSlots(r.record) {
			return err
		}
		held, err = r.c.Holders.Acquire(r.work.Key, wanted...)
		if errors.Is(err, slots.ErrHolding) && w.orphaned {
			r.c.releaseSlots(r.record) // those were another object's
			held, err = r.c.Holders.Acquire(r.work.Key, wanted...)
		}
		return err
	})
	return held, err
}

// stopped returns an error for a run that is to get no new place. A controller that stops gives up
// the places of operations that are still in flight, and the runs that outlast it must not fill them.
func (r *Run[K]) stopped() error {
	if r.c.ShuttingDown() {
		return context.Canceled
	}
	return r.Err()
}

// Restore implements AnyRun.
func (r *Run[K]) Restore(held ...slots.Slot) error {
	return r.claim(func(*waits) error { return r.c.Holders.Restore(r.work.Key, held...) })
}

func (r *Run[K]) claim(ask func(*waits) error) error {
	return r.await(func(w *waits) error {
		if err := ask(w); err != nil {
			return err
		}
		if len(r.c.Holders.Explain(r.work.Key).Slots) == 0 {
			w.tenure = 0
		} else if w.tenure == 0 || w.orphaned {
			r.c.tenures++
			w.tenure = r.c.tenures
		}
		r.tenure, w.orphaned = w.tenure, false
		w.owner, _ = r.c.ownerOf(r.work.Key)
		return nil
	})
}

// Release implements AnyRun. After the run it gives up only the claim that the run has asked for, as a
// later one may be another object's.
func (r *Run[K]) Release() {
	c := r.c
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.find(r.work.Key)
	if found == nil || found.waits == nil || r.record == nil && found.waits.tenure != r.tenure {
		return
	}
	c.releaseSlots(found)
	found.tidyWaits()
	if found.gone && found.run == nil && found.waits == nil && c.engine.Facts(found.key) == (hook.Facts{}) {
		c.bury(found)
	}
	c.tidy(found)
}

func (c *Controller[K]) releaseSlots(r *record[K]) {
	if r.waits.tenure != 0 {
		r.waits.tenure, r.waits.orphaned = 0, false
		c.Holders.Release(r.key)
	}
}

func (c *Controller[K]) holdsSlots(r *record[K]) bool {
	return r.waits.tenure != 0 && c.Holders.Explain(r.key).Held
}

func (c *Controller[K]) ownerOf(key K) (uid types.UID, exists bool) {
	if c.cfg.Own == nil {
		return "", false
	}
	o := c.cfg.Own(key)
	if o == nil {
		return "", false
	}
	return o.GetUID(), true
}

// ownerExists reports whether the cache still has the object that r's slots were asked for.
func (c *Controller[K]) ownerExists(r *record[K]) bool {
	uid, exists := c.ownerOf(r.key)
	return exists && uid == r.waits.owner
}
