package control

import (
	"errors"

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
		held, err = r.c.Holders.Acquire(r.work.Key, wanted...)
		if errors.Is(err, slots.ErrHolding) && w.orphaned {
			r.c.releaseSlots(r.record) // those were another object's
			held, err = r.c.Holders.Acquire(r.work.Key, wanted...)
		}
		return err
	})
	return held, err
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
