package queue

import (
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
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
	sleepers
	pacing

	cfg      Config[K]
	clock    clock
	timed    bool // the Config makes every call depend on the time
	names    names
	hooks    hook.Hooks
	meters   []*meter[K]
	drainers []*drainer
	burst    burst[K]
}

var _ *Queue[int] // lets importers inline: see package machine

// New returns an empty queue. It panics if cfg is invalid, naming the field.
func New[K comparable](cfg Config[K]) *Queue[K] {
	if cfg.Limiter == nil {
		cfg.Limiter = ratelimit.Exponential[K](5*time.Millisecond, 1000*time.Second, 0)
	}
	q := &Queue[K]{m: machine.New(cfg.machine()), cfg: cfg, clock: newClock(cfg.Clock), names: builtIn}
	q.timed = cfg.Debounce.Quiet > 0 || cfg.Throttle.Every > 0 || cfg.Pace != nil
	return q
}

// now reads the clock only if something depends on it: that costs as much as an Add.
func (q *Queue[K]) now() machine.Time {
	if q.timed || q.m.Timed() {
		return q.clock.read()
	}
	return 0
}

// lock starts every call but submit.
func (q *Queue[K]) lock() {
	q.mu.Lock()
	if q.burst.open = false; q.burst.len > 0 {
		q.flush()
	}
}

// unlock ends every call. With the call's work done and the machine whole, it
// runs the callbacks that the work calls for, and wakes whoever it concerns.
func (q *Queue[K]) unlock() {
	if q.asleep > 0 || q.m.Untold() || q.m.Unsorted() || invariants.Enabled {
		q.conclude()
	} else {
		q.mu.Unlock()
	}
}

func (q *Queue[K]) conclude() {
	defer q.release()
	q.m.Sort()
	q.tell()
}

func (q *Queue[K]) release() {
	if invariants.Enabled {
		q.m.Check()
	}
	if q.asleep > 0 {
		q.rouse()
	}
	q.mu.Unlock()
}

// Add records an event for key, on the trigger "add".
func (q *Queue[K]) Add(key K) { q.submit(key, call{trigger: machine.OnAdd}, false) }

// AddAfter gives key's timer "after" a deadline, under [Config.Policy]. With
// d <= 0 it is Add, and leaves the timer alone.
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	c := call{trigger: machine.OnAdd}
	if d > 0 {
		c = call{kind: deadlineEarliest, trigger: machine.OnAfter, delay: d}
		if q.cfg.Policy != nil {
			c.kind = q.cfg.Policy(key).kind()
		}
	}
	q.submit(key, c, true)
}

// AddRateLimited counts a failure of key, even after shutdown, and gives its timer
// "retry" the Limiter's delay, under Earliest. A delay <= 0 fires at once and
// leaves an armed retry alone. The retry has the priority of the key's run, or 0
// if it is not running.
func (q *Queue[K]) AddRateLimited(key K) {
	if key != key { //nolint:gocritic,staticcheck // NaN
		return
	}
	q.submit(key, call{kind: retry, delay: q.cfg.Limiter.When(key)}, true)
}

// Forget clears key's failure count. It cancels nothing.
func (q *Queue[K]) Forget(key K) { q.cfg.Limiter.Forget(key) }

// NumRequeues returns key's failure count.
func (q *Queue[K]) NumRequeues(key K) int { return q.cfg.Limiter.NumRequeues(key) }

// Hold keeps events from running key until d from now, in place of any earlier
// Hold; d <= 0 lets them through. It takes back a key that only events have made
// due. Timers run the key all the same, and such a run serves its events too.
func (q *Queue[K]) Hold(key K, d time.Duration) {
	q.lock()
	defer q.unlock()
	q.m.Hold(q.clock.read(), key, d)
}

// Remove clears key's timers, firings, gates, events, carried Reason and failure
// count. A running key stays running and, as its object may have been created
// again, keeps the events and firings that came during the run, and a retry asked
// for during it.
//
// It leaves no tombstone. Let the delete handler call Add, and the reconciler call
// Remove when it finds no object.
func (q *Queue[K]) Remove(key K) {
	q.lock()
	defer q.unlock()
	now := q.now()
	q.cfg.Limiter.Forget(key)
	q.m.Remove(now, key)
}

// Len returns the number of Ready keys.
func (q *Queue[K]) Len() (n int) {
	q.caughtUp(func() { n = q.m.Count(machine.Ready) })
	return n
}

// caughtUp works off every alarm that is overdue when it is called, releasing the
// lock between batches, and then calls fn with the lock held.
func (q *Queue[K]) caughtUp(fn func()) {
	until := machine.Never
	batch := func() (done bool) {
		q.lock()
		defer q.unlock()
		now := q.now()
		until = min(until, now)
		q.m.Expire(now)
		if q.m.Behind(until) {
			return false
		}
		fn()
		return true
	}
	for !batch() { //nolint:revive // the condition does the work
	}
}
