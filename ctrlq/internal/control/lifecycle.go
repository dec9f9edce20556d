package control

import (
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/wakeq/wakeq/internal/hook"
)

// What a run has asked for belongs to the object, and goes with it. What a handler has asked
// for belongs to the key, and stays: each handler hears of a change in its own time.

// A happening is what has become of a key's own object.
type happening uint8

// Each happening but the last has a trigger.
const (
	listed happening = iota
	resynced
	updated
	edited
	deleting
	created
	deleted
	replaced // it has a new UID
)

var eventNames = [replaced]string{"list", "resync", "update", "edit", "deleting", "create", "delete"}

func (c *Controller[K]) happeningOf(ch *Change) happening {
	switch before, after := ch.Before, ch.After; {
	case ch.Listed:
		return listed
	case before == nil:
		return created
	case after == nil:
		return deleted
	case before.GetUID() != after.GetUID():
		return replaced
	case before.GetResourceVersion() == after.GetResourceVersion():
		return resynced
	case before.GetDeletionTimestamp() == nil && after.GetDeletionTimestamp() != nil:
		return deleting
	case before.GetGeneration() != after.GetGeneration():
		return edited
	case c.cfg.Edits != nil && c.cfg.Edits.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}):
		return edited
	}
	return updated
}

// An arrival is an informer's event that is to run a key.
type arrival[K comparable] struct {
	Change
	happening happening // if it is Own
	trigger   *trigger[K]
	priority  int
}

// Hear tells of an event of key's own object, and whether the controller's predicates want a run for it.
func (c *Controller[K]) Hear(key K, ch *Change, wanted bool, priority int) {
	h := c.happeningOf(ch)
	t := &c.names.events[min(h, deleted)]
	if h == replaced {
		t = &c.names.events[created]
	}
	// Most events concern no record, and need no lock but the queue's.
	if c.cfg.Tenant == nil && (h < updated || h < created && !wanted || h == updated && c.rows.Load() == 0) {
		if wanted {
			c.engine.Event(key, t, priority, false)
		}
		return
	}
	var tenant string
	if c.cfg.Tenant != nil && c.cfg.Stock == nil {
		tenant = c.cfg.Tenant(ch.Object())
	}
	c.mu.Lock()
	defer c.unlock()
	r := c.need(key)
	defer c.tidy(r)
	// A key that another kind's event has made Ready before its own was heard of moves to its group.
	if tenant != r.tenant {
		c.setTenant(r, tenant)
		c.hook.Regroup(key)
	}
	// A run that began after the deletion may still have found the old object in the cache.
	if drops := h > created || h == created && r.gone; drops && !ch.Shared {
		c.comeOrGo(r, t, h == deleted, wanted, priority)
		return
	}
	if h == created {
		r.gone = false
	}
	if wanted {
		c.receive(r, &arrival[K]{*ch, h, t, priority})
	}
}

// admit runs r's key for an event that is no echo.
func (c *Controller[K]) admit(r *record[K], a *arrival[K]) {
	if !a.Own {
		c.engine.Event(r.key, a.trigger, a.priority, false)
		c.note(r, causeOf(&a.Change), a.trigger.set, a.Unchanged(), false)
		return
	}
	if a.happening == edited && r.echoes != nil {
		r.echoes.Restart()
	}
	switch {
	case a.happening == edited && r.run != nil:
		r.run.edited = true
	case a.happening == edited && !c.failures.has(r.key), a.happening == deleting:
		c.engine.Afresh(r.key)
	}
	c.engine.Event(r.key, a.trigger, a.priority, a.happening >= edited)
}

// comeOrGo drops all that r's runs have asked for. The reconciler may be counting on a run that this
// drops, so one then takes its place.
func (c *Controller[K]) comeOrGo(r *record[K], t *trigger[K], gone, wanted bool, priority int) {
	if r.echoes != nil {
		c.forgetEchoes(r)
	}
	owed := r.waits != nil && c.orphanWaits(r)
	fired := c.engine.Drop(r, t, priority, wanted || owed)
	c.pruneCauses(r)
	r.gone = gone
	if r.run != nil {
		r.run.stale, r.run.unheard = true, !fired
	} else if gone && !fired && c.engine.Facts(r.key) == (hook.Facts{}) {
		c.bury(r)
	}
}

// bury forgets a deleted object, whose key has no run to come.
func (c *Controller[K]) bury(r *record[K]) {
	r.gone = false
	if r.tenant != "" {
		c.setTenant(r, "")
	}
}

// endLifecycle acts on what has become of the object during a run, which may have made writes that were seen.
//
// A run that fails and shows no write may have edited its object through a client that the kit cannot see.
// To start the backoff afresh for that would hammer whatever is down, so such an edit leaves it alone.
func (c *Controller[K]) endLifecycle(r *record[K], wrote bool) {
	run := r.run
	if run.stale {
		// Nothing that the run asks for counts, but if it asks, then some run follows.
		run.asked = run.asked || run.result.Retry || run.result.Err == nil && run.result.After > 0
		if t := &c.names.events[created]; run.unheard && (run.waited || run.asked && c.cfg.Stock == nil) {
			if r.gone {
				t = &c.names.events[deleted]
			}
			c.engine.Event(r.key, t, 0, true)
			run.unheard = false
		}
		return
	}
	if c.lifecycle && run.result.Retry && !run.result.interrupted() && !wrote {
		c.failures.add(r.key)
	} else if run.edited {
		c.engine.Afresh(r.key)
	}
}
