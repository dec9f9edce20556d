package control

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"
)

// waits are what a key waits for or holds, other than a time. Each wait ends in an event, so it works on any engine.
type waits struct {
	readings map[object]*reading
	tenure   uint64    // tells this claim on slots from the key's earlier ones; 0 if it has none
	owner    types.UID // of the key's object in the cache, when a run last asked
	orphaned bool      // the key's object has gone or come, so the claim lasts only if the next run asks
}

var errEnded = errors.New("the run has ended")

// await calls fn with the lock and the waits of a run that is in progress.
func (r *Run[K]) await(fn func(*waits) error) error {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if r.record == nil {
		return errEnded
	}
	if r.record.waits == nil {
		r.record.waits = new(waits)
	}
	return fn(r.record.waits)
}

// unask makes it as if the run in progress had asked for no object. w may be nil.
func (w *waits) unask() {
	if w != nil {
		for _, read := range w.readings {
			read.asked = false
		}
	}
}

func (r *record[K]) tidyWaits() {
	if len(r.waits.readings) == 0 && r.waits.tenure == 0 {
		r.waits = nil
	}
}

// dropWaits takes away all that r's key waits for and holds.
func (c *Controller[K]) dropWaits(r *record[K]) {
	if r.waits != nil {
		c.dropReadings(r, true)
		c.releaseSlots(r)
		r.waits = nil
	}
}

// orphanWaits is for a key whose object has gone or come, and reports whether it needs a run for that.
//
// The places that it holds stay while a run is at work. After that they stay only if they are those of the
// new object already, as events lag behind the cache, and its operation may be in flight.
func (c *Controller[K]) orphanWaits(r *record[K]) (owed bool) {
	owed = len(r.waits.readings) > 0 || r.waits.tenure != 0
	c.dropReadings(r, true)
	atWork := r.run != nil && !r.run.returned
	r.waits.orphaned = c.holdsSlots(r) && (atWork || c.ownerExists(r))
	if !r.waits.orphaned {
		c.releaseSlots(r)
	}
	r.tidyWaits()
	return owed
}

// endWaits takes away what the key no longer asks for. A run that failed may not have come as far as asking.
func (c *Controller[K]) endWaits(r *record[K]) {
	run, w := r.run, r.waits
	switch {
	case c.ShuttingDown():
		c.dropWaits(r)
		return
	case run.stale:
		run.waited = c.orphanWaits(r)
		return
	}
	succeeded, gaveUp := run.result.Err == nil, run.result.Err != nil && !run.result.Retry
	if succeeded || run.removed {
		c.dropReadings(r, false)
	}
	w.unask()
	// Where no deletion is going to free them, places last only while each run asks.
	loose := w.orphaned || r.gone || !c.lifecycle
	switch {
	case gaveUp && c.holdsSlots(r):
		c.releaseSlots(r) // no run is to come that would
	case run.handle == nil, w.tenure == run.handle.tenure:
	case run.removed, !run.result.Retry && (loose || !c.holdsSlots(r)):
		c.releaseSlots(r)
	case r.gone && !c.ownerExists(r):
		c.releaseSlots(r)
	}
	r.tidyWaits()
}
