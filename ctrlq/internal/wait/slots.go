package wait

import "github.com/wakeq/wakeq/slots"

// Acquire is that of slots.Holders, for the run's key.
func (r *Run[K]) Acquire(wanted ...slots.Slot) (held bool, err error) {
	err = r.claim(func() (err error) {
		held, err = r.w.Holders.Acquire(r.key, wanted...)
		return err
	})
	return held, err
}

// Restore is that of slots.Holders, for the run's key.
func (r *Run[K]) Restore(held ...slots.Slot) error {
	return r.claim(func() error { return r.w.Holders.Restore(r.key, held...) })
}

func (r *Run[K]) claim(ask func() error) error {
	return r.during(func(en *entry) error {
		if err := ask(); err != nil {
			return err
		}
		if len(r.w.Holders.Explain(r.key).Slots) == 0 {
			en.tenure = 0
		} else if en.tenure == 0 {
			r.w.tenures++
			en.tenure = r.w.tenures
		}
		r.tenure = en.tenure
		return nil
	})
}

// Release gives up the key's slots, or its place in line. After the run it gives up only
// the claim that the run has asked for, as a later one may be another object's.
func (r *Run[K]) Release() {
	w := r.w
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if en, ok := w.keys.Get(r.key); ok && (!r.ended || en.tenure == r.tenure) {
		w.release(r.key, en)
		en.gone = en.gone && !r.ended
		w.tidy(r.key, en)
	}
}

func (w *Waits[K]) release(key K, en *entry) {
	if en.tenure != 0 {
		en.tenure = 0
		w.Holders.Release(key)
	}
}

func (w *Waits[K]) waitsForSlots(key K, en *entry) bool {
	return en.tenure != 0 && !w.Holders.Explain(key).Held
}
