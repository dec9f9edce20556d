package loop

import (
	"github.com/wakeq/wakeq/ctrlq/internal/shrink"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// What a run has asked for belongs to the object, and goes with it. What a handler has asked
// for belongs to the key, and stays: each handler hears of a change in its own time.

// An Event is what has happened to a key's own object.
type Event uint8

// The events. Each but the last has a trigger.
const (
	Listed Event = iota
	Resynced
	Updated
	Edited
	Deleting
	Created
	Deleted
	Replaced // it has a new UID
)

// EventNames are those of the events' triggers.
var EventNames = [Replaced]string{"list", "resync", "update", "edit", "deleting", "create", "delete"}

type lifecycle[K comparable] struct {
	triggers [Replaced]queue.Trigger[K]
	sets     [Replaced]hook.Set

	// Under Queue.mu:
	deleted shrink.Map[K, struct{}] // until the key is Idle, or its object is back
	limited shrink.Map[K, struct{}] // a handler has asked for the retry, and no run has served that
}

// unchanged returns the triggers of the events that no change has caused.
func (l *lifecycle[K]) unchanged() hook.Set { return l.sets[Listed] | l.sets[Resynced] }

// registerLifecycle returns the set of the events' triggers.
func (q *Queue[K]) registerLifecycle() (all hook.Set) {
	for e, name := range EventNames {
		q.lifecycle.triggers[e], q.lifecycle.sets[e] = q.Native.Trigger(name), q.hook.Set(name)
		all |= q.lifecycle.sets[e]
	}
	return all
}

// Hear tells of an event of key's object, and whether the controller's predicates want a run for it.
func (q *Queue[K]) Hear(key K, e Event, wanted bool, priority int) {
	if e >= Created {
		q.comeOrGo(key, e, wanted, q.rank(priority))
		return
	}
	switch t := q.lifecycle.triggers[e].WithPriority(q.rank(priority)); {
	case !wanted:
	case e >= Edited:
		q.Native.Forget(key)
		t.After(key, 0, queue.Earliest) // which passes every gate
	default:
		t.Add(key)
	}
}

func (q *Queue[K]) comeOrGo(key K, e Event, wanted bool, priority int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := &q.lifecycle
	// A run that began after the deletion may still have found the old object in the cache.
	_, drop := l.deleted.Get(key)
	drop = drop || e != Created
	if e == Replaced {
		e = Created
	}
	r, fired := q.runs.find(key), false
	if drop {
		// The reconciler may be counting on a run that this drops, so one then takes its place.
		keep := q.ofHandlers
		if _, limited := l.limited.Get(key); limited {
			keep |= q.retries
		}
		q.Native.Forget(key)
		fired = q.hook.Reset(key, ^keep, l.sets[e], wanted)
		q.pruneCauses(key)
		if r != nil {
			r.stale, r.unheard = true, !fired
		}
		if r != nil && r.plan != nil {
			r.plan.stale = true
		}
	}
	// A run that the reset has started may have no record yet, and must not be given a second.
	if wanted && (!fired || priority > 0 && q.hook.Facts(key).Pending&l.sets[e] != 0) {
		l.triggers[e].WithPriority(priority).After(key, 0, queue.Earliest)
	}
	if e == Created {
		l.deleted.Delete(key)
		return
	}
	l.deleted.Set(key, struct{}{})
	q.forgetDeletionIfIdle(key)
}

func (q *Queue[K]) forgetDeletionIfIdle(key K) {
	if _, deleted := q.lifecycle.deleted.Get(key); deleted && q.hook.Facts(key) == (hook.Facts{}) {
		q.lifecycle.deleted.Delete(key)
		if q.tenants != nil {
			q.tenants.forgetIfGone(key)
		}
	}
}

// endStale ends a run whose object has gone or come. Nothing that it asks for counts, but
// if it asks, then some run follows.
func (q *Queue[K]) endStale(r *run[K], asks bool) {
	if r.unheard && (asks || r.plan.asked) {
		e := Created
		if _, deleted := q.lifecycle.deleted.Get(r.Key); deleted {
			e = Deleted
		}
		q.lifecycle.triggers[e].After(r.Key, 0, queue.Earliest)
	}
	q.hook.Abandon(r.Key, r.result.Err)
	q.forgetDeletionIfIdle(r.Key)
}

// dropLoosePoll ends a poll that no deletion is going to end, if its run has not asked for it again.
func (q *Queue[K]) dropLoosePoll(r *run[K]) {
	if _, deleted := q.lifecycle.deleted.Get(r.Key); (deleted || q.cfg.LoosePolls) && !r.plan.polled && r.Reason.Has("poll") {
		q.Native.Trigger("poll").Cancel(r.Key)
	}
}
