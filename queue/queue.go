package queue

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/internal/pace"
	"github.com/wakeq/wakeq/ratelimit"
)

// A Queue hands keys to workers. It is a client-go TypedRateLimitingInterface, is
// safe for concurrent use, and starts no goroutine except in Run and Measure.
//
// It ignores a key that is not equal to itself, such as NaN. It panics, and stays
// whole, on an unhashable key and on more than 268,435,455 keys.
type Queue[K comparable] struct {
	*core[K]
	limiter atomic.Pointer[limiter[K]]
}

// A core is all of a queue but its Limiter, as package workqueue may have to show it with another.
type core[K comparable] struct {
	mu sync.Mutex
	m  machine.Machine[K]
	blocking
	draining
	watchers[K]
	followers[K]
	burst burst[K]

	cfg   Config[K]
	clock clock
	names names
	paces *pace.Set // nil if there can be no rate limiter

	paused, standsBy bool // by Pause, and by package hook

	finished lastKey // that Finish has ended a run of, until Done ends one

	onlyRead bool // see noteQuery
}

type limiter[K comparable] struct {
	ratelimit.Limiter[K]
	standIn bool // the Config had none
}

var _ *Queue[int] // lets importers inline: see package machine

// New returns an empty queue. It panics if cfg is invalid, naming the field.
func New[K comparable](cfg Config[K]) *Queue[K] {
	cfg.GatedTimers = slices.Clone(cfg.GatedTimers)
	q := &Queue[K]{core: &core[K]{cfg: cfg, clock: newClock(cfg.Clock), names: builtIn, followers: newFollowers[K]()}}
	if cfg.Pace != nil || cfg.GroupLimits != nil {
		q.paces = pace.New(cfg.Pace, q.clock.epoch, q.clock.read)
	}
	q.m, q.gauges.next = machine.New(cfg.machine(&q.names, q.paces)), machine.Never
	q.woke, q.burst.allowed = machine.Unread, q.mayBurst()
	l := limiter[K]{cfg.Limiter, cfg.Limiter == nil}
	if l.standIn {
		l.Limiter = ratelimit.Exponential[K](5*time.Millisecond, 1000*time.Second, 0)
	}
	q.limiter.Store(&l)
	return q
}

// now is the time for a call that gives the machine no duration. Any other reads the clock.
func (q *core[K]) now() machine.Time {
	if q.m.NeedsTime() {
		return q.clock.read()
	}
	return machine.Unread
}

// runTime is now for a call that starts or ends a run.
func (q *core[K]) runTime() machine.Time {
	if q.m.RunsNeedTime() {
		return q.clock.read()
	}
	return machine.Unread
}

// lock starts every call but those that may join the burst.
func (q *core[K]) lock() {
	q.mu.Lock()
	q.burst.inRow = false
	if q.burst.len > 0 {
		q.applyBurst()
	}
}

// unlock ends every call. With the call's work done and the machine whole, it
// acts on the machine's effects, and wakes whoever the work concerns.
func (q *core[K]) unlock() {
	switch {
	case q.m.Unsettled():
		q.settleAndUnlock()
	case q.waiters > 0 && q.mayWake() || invariants.Enabled:
		q.wakeAndUnlock()
	default:
		q.mu.Unlock()
	}
}

func (q *core[K]) settleAndUnlock() {
	defer q.wakeAndUnlock()
	if len(q.m.Notices) > 0 {
		q.tellFollowers()
	}
	if !q.m.Limits().Unsettled() {
		q.notifyObservers()
		return
	}
	defer q.notifyObservers() // also if Group panics
	q.settleLimits()
}

// settleLimits gives the machine the groups, and the readings of rate limiters, that it has asked for.
func (q *core[K]) settleLimits() {
	if q.paces != nil {
		defer q.readPaces() // also if Group panics
	}
	q.m.SettleGroups()
}

func (q *core[K]) readPaces() {
	for p := q.m.Limits().Unread(); p != nil; p = q.m.Limits().Unread() {
		q.m.Read(p, q.paces.Read(p))
	}
}

func (q *core[K]) wakeAndUnlock() {
	if invariants.Enabled {
		q.check()
	}
	if q.mayWake() {
		q.wake()
	}
	q.mu.Unlock()
}

// check runs the machine's self-check, unless the call has only read it.
func (q *core[K]) check() {
	if !q.onlyRead {
		q.m.Check()
	}
	q.onlyRead = false
}

// noteQuery is for a call that changes nothing but by ringing overdue alarms.
func (q *core[K]) noteQuery(now machine.Time) {
	if invariants.Enabled {
		q.onlyRead = !q.m.Behind(now)
	}
}

// locked calls fn as a call of its own.
func (q *core[K]) locked(fn func()) {
	q.lock()
	defer q.unlock()
	fn()
}

// Forget clears key's failure count. It cancels nothing.
func (q *Queue[K]) Forget(key K) {
	q.limiter.Load().Forget(key)
	if q.calls.noted.Load() {
		q.locked(func() { q.noteForget(key) })
	}
}

// NumRequeues returns key's failure count.
func (q *Queue[K]) NumRequeues(key K) int { return q.limiter.Load().NumRequeues(key) }

// Hold keeps events from running key until d from now, in place of any earlier
// Hold; d <= 0 lets them through. That is every event, a deletion's too. It takes back
// a key that only events have made due. Timers run the key all the same, unless they
// are in [Config.GatedTimers], and such a run serves its events too.
func (q *Queue[K]) Hold(key K, d time.Duration) {
	q.lock()
	defer q.unlock()
	q.m.Hold(q.clock.read(), key, d)
}

// Remove clears key's timers, firings, gates, events, carried Reason and failure
// count. A running key stays running and, as its object may have been created
// again, keeps the events, firings and deadlines that came during the run. Every's ticks end.
//
// It leaves no tombstone. Let the delete handler call Add, and the reconciler call
// Remove when it finds no object.
func (q *Queue[K]) Remove(key K) {
	q.lock()
	defer q.unlock()
	now := q.now()
	q.limiter.Load().Forget(key)
	q.m.Remove(now, key)
}

// Len returns the number of Ready keys, including those that a pause or a limit keeps waiting.
func (q *Queue[K]) Len() (n int) {
	q.caughtUp(func() { n = q.m.Count(machine.Ready) })
	return n
}

// caughtUp works off every alarm that is overdue when it is called, releasing the
// lock between batches, and then calls fn with the lock held.
func (q *core[K]) caughtUp(fn func()) {
	for until, done := machine.Never, false; !done; {
		q.locked(func() {
			now := q.now()
			until = min(until, now)
			q.noteQuery(now)
			q.m.Expire(now)
			done = !q.m.Behind(until)
			if done {
				q.settleLimits()
				fn()
			}
		})
	}
}
