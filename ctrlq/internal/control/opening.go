package control

import (
	"context"
	"time"
)

// An opening tells when a controller's initial list has been served. It keeps no listed key, and works on
// either engine: once no key is due, each has been handed out, and only the running and the failing are left.
type opening[K comparable] struct {
	owed    map[K]struct{} // the keys whose runs have failed, and then also those that were running
	drained bool           // no further key can be of the list
}

func (c *Controller[K]) beginOpening() {
	c.setOpening(&opening[K]{owed: map[K]struct{}{}})
	c.cfg.Begins()
}

func (c *Controller[K]) setOpening(o *opening[K]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opening = o
}

// countRun counts a run unless it has failed before it asked for any slot, as its operation may be in flight.
func (c *Controller[K]) countRun(r *record[K]) {
	o := c.opening
	if !r.run.result.Retry || r.waits != nil && r.waits.tenure != 0 {
		delete(o.owed, r.key)
	} else if !o.drained {
		o.owed[r.key] = struct{}{}
	}
	if !o.drained && len(o.owed) > maxOwed {
		c.opening = nil
	}
}

// maxOwed bounds what an opening keeps. With more failing keys it is given up, and lasts until its limit.
const maxOwed = 1024

// openingGlance is the least time between two looks at an opening.
const openingGlance = 50 * time.Millisecond

// AwaitFirstRuns follows the Config's Begins. It returns once each key of the initial list has had a run
// that counts, or after limit or ShutDown. listed reports whether the handlers have seen that list.
func (c *Controller[K]) AwaitFirstRuns(limit time.Duration, listed func() bool) {
	defer c.setOpening(nil)
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	began := time.Now()
	// It looks ever less often, as the stock queue may count its keys one by one.
	pause := func() bool {
		select {
		case <-ctx.Done():
		case <-time.After(max(time.Since(began)/16, openingGlance)):
		}
		return ctx.Err() == nil
	}
	for !listed() || c.engine.Due() > 0 {
		if !pause() {
			return
		}
	}
	// The first pause lets a worker that has just been handed the last key put that on its record.
	for pause() {
		if c.served() {
			return
		}
	}
}

func (c *Controller[K]) served() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.opening
	if o == nil {
		return false
	}
	if !o.drained {
		o.drained = true
		for _, r := range c.all() {
			if r.run != nil {
				o.owed[r.key] = struct{}{}
			}
		}
	}
	return len(o.owed) == 0
}
