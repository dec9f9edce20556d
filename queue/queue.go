package queue

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/ratelimit"
)

// A Queue hands keys to workers. It is a client-go TypedRateLimitingInterface, is
// safe for concurrent use, and starts no goroutine except in Run and Measure.
//
// It ignores a key that is not equal to itself, such as NaN. It panics, and stays
// whole, on an unhashable key and on more than 268,435,455 keys.
type Queue[K comparable] struct {
	mu sync.Mutex
	m  machine.Machine[K]
	blocking
	watchers[K]
	drainers []*drainer
	closed   chan struct{} // at shutdown; nil until someone awaits a key
	deferred deferredCalls[K]

	cfg     Config[K]
	limiter atomic.Pointer[limiter[K]]
	clock   clock
	names   names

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
	q := &Queue[K]{cfg: cfg, clock: newClock(cfg.Clock), names: builtIn}
	q.m, q.gauges.next = machine.New(cfg.machine(&q.names, q.clock.epoch)), machine.Never
	l := limiter[K]{cfg.Limiter, cfg.Limiter == nil}
	if l.standIn {
		l.Limiter = ratelimit.Exponential[K](5*time.Millisecond, 1000*time.Second, 0)
	}
	q.limiter.Store(&l)
	return q
}

// now is the time for a call that gives the machine no duration. Any other reads the clock.
func (q *Queue[K]) now() machine.Time {
	if q.m.Timed() {
		return q.clock.read()
	}
	return machine.Unread
}

// lock starts every call but submit.
func (q *Queue[K]) lock() {
	q.mu.Lock()
	if q.deferred.inRow = false; q.deferred.len > 0 {
		q.applyDeferred()
	}
}

// unlock ends every call. With the call's work done and the machine whole, it
// runs the callbacks that the work calls for, and wakes whoever it concerns.
func (q *Queue[K]) unlock() {
	switch {
	case q.m.Unreported() || q.m.Unsorted():
		q.runCallbacksAndUnlock()
	case q.mayWake() || invariants.Enabled:
		q.wakeAndUnlock()
	default:
		q.mu.Unlock()
	}
}

func (q *Queue[K]) runCallbacksAndUnlock() {
	defer q.wakeAndUnlock()
	defer q.notifyObservers() // also if Group panics
	q.m.Sort()
}

func (q *Queue[K]) wakeAndUnlock() {
	if invariants.Enabled {
		q.check()
	}
	if q.mayWake() {
		q.wake()
	}
	q.mu.Unlock()
}

// check runs the machine's self-check, unless the call has only read it.
func (q *Queue[K]) check() {
	if !q.onlyRead {
		q.m.Check()
	}
	q.onlyRead = false
}

// noteQuery is for a call that changes nothing but by ringing overdue alarms.
func (q *Queue[K]) noteQuery(now machine.Time) {
	if invariants.Enabled {
		q.onlyRead = !q.m.Behind(now)
	}
}

// locked calls fn as a call of its own.
func (q *Queue[K]) locked(fn func()) {
	q.lock()
	defer q.unlock()
	fn()
}

// Add records an event for key, on the trigger "add".
func (q *Queue[K]) Add(key K) { q.submit(key, call{kind: event, trigger: machine.OnAdd}) }

// AddAfter gives key's timer "after" a deadline, under [Config.Policy]. With
// d <= 0 it is Add, and leaves the timer alone.
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	c := call{kind: event, trigger: machine.OnAdd}
	if d > 0 {
		if c = (call{kind: deadline, trigger: machine.OnAfter, delay: d}); q.cfg.Policy != nil {
			c.kind += callKind(q.cfg.Policy(key).machine())
		}
	}
	c.kind |= viaAddAfter
	q.submit(key, c)
}

// AddRateLimited counts a failure of key, even after shutdown, and gives its timer
// "retry" the Limiter's delay, under Earliest. A delay <= 0 fires at once and
// leaves an armed retry alone. For a running key, [Config.RetryPolicy] can make that Replace.
//
// The retry has the priority of the key's run, or 0 if it is not running.
func (q *Queue[K]) AddRateLimited(key K) {
	if key != key { //nolint:gocritic,staticcheck // NaN
		return
	}
	q.submit(key, call{kind: retry, delay: q.limiter.Load().When(key)})
}

// Forget clears key's failure count. It cancels nothing.
func (q *Queue[K]) Forget(key K) { q.limiter.Load().Forget(key) }

// NumRequeues returns key's failure count.
func (q *Queue[K]) NumRequeues(key K) int { return q.limiter.Load().NumRequeues(key) }

// Hold keeps events from running key until d from now, in place of any earlier
// Hold; d <= 0 lets them through. It takes back a key that only events have made
// due. Timers run the key all the same, unless they are in [Config.GatedTimers],
// and such a run serves its events too.
func (q *Queue[K]) Hold(key K, d time.Duration) {
	q.lock()
	defer q.unlock()
	q.m.Hold(q.clock.read(), key, d)
}

// Remove clears key's timers, firings, gates, events, carried Reason and failure
// count. A running key stays running and, as its object may have been created
// again, keeps the events and firings that came during the run, and a retry asked
// for during it. Any other timer goes, even one that was set during the run.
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
func (q *Queue[K]) caughtUp(fn func()) {
	for until, done := machine.Never, false; !done; {
		q.locked(func() {
			now := q.now()
			until = min(until, now)
			q.noteQuery(now)
			q.m.Expire(now)
			if done = !q.m.Behind(until); done {
				q.m.Sort()
				fn()
			}
		})
	}
}
