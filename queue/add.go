package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/caller"
	"github.com/wakeq/wakeq/internal/machine"
)

// Add records an event for key, on the trigger "add".
func (q *Queue[K]) Add(key K) { q.addBy(key, machine.Cause{Trigger: machine.OnAdd}, q.calls.caller()) }

func (q *core[K]) add(key K, c machine.Cause) { q.addBy(key, c, 0) }

// addBy is short for the call that a storm is made of, which changes nothing, so has nothing to
// report and nobody to wake. That lets a processor overlap the cache misses of one with the next.
func (q *core[K]) addBy(key K, c machine.Cause, by caller.ID) {
	if !valid(key) { // so that Hash cannot panic
		return
	}
	q.mu.Lock()
	if q.bursts() {
		q.addToBurstAndUnlock(key, c)
	} else if at, repeats := q.m.Repeats(key, q.m.Hash(key), c); repeats && by == 0 {
		q.mu.Unlock()
	} else {
		defer q.unlock()
		if !repeats {
			q.m.AddAt(q.now(), at, key, c)
		}
		if by != 0 {
			q.noteEvent(key, by, c.Trigger)
		}
	}
}

func (q *core[K]) addToBurstAndUnlock(key K, c machine.Cause) {
	defer q.unlock()
	if now := q.now(); !q.putOff(now, key, call{kind: event, cause: c}) {
		q.m.Add(now, key, c)
	}
}

// AddAfter gives key's timer "after" a deadline, under [Config.Policy]. With
// d <= 0 it is Add, and leaves the timer alone.
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	policy, by := machine.Earliest, q.calls.caller()
	if d > 0 && q.cfg.Policy != nil {
		policy = q.cfg.Policy(key).machine()
	}
	q.mu.Lock()
	defer q.unlock()
	now, c := q.clock.read(), machine.Cause{Trigger: machine.OnAfter}
	if q.sink != nil && q.counts(key) {
		q.sink.Delayed()
	}
	if d <= 0 {
		if q.burst.len > 0 {
			q.applyBurst()
		}
		q.m.Add(now, key, machine.Cause{Trigger: machine.OnAdd})
	} else if !q.bursts() || !q.putOff(now, key, call{kind: deadline, cause: c, delay: d, policy: policy}) {
		q.m.After(now, key, c, d, policy)
	}
	if by != 0 && d <= 0 {
		q.noteEvent(key, by, machine.OnAdd)
	} else if by != 0 {
		q.noteTimer(now, key, by, machine.OnAfter, d)
	}
}

// AddRateLimited counts a failure of key, even after shutdown, and gives its timer
// "retry" the Limiter's delay, under Earliest. A delay <= 0 fires at once and
// leaves an armed retry alone. For a running key, [Config.RetryPolicy] can make that Replace.
//
// The retry has the priority of the key's run, or 0 if it is not running.
func (q *Queue[K]) AddRateLimited(key K) {
	if !valid(key) {
		return
	}
	d, by := q.limiter.Load().When(key), q.calls.caller()
	q.mu.Lock()
	defer q.unlock()
	now := q.clock.read()
	if q.sink != nil && !q.m.Closed() {
		q.sink.Retried(d)
	}
	if !q.bursts() || !q.putOff(now, key, call{kind: retry, delay: d}) {
		q.m.Retry(now, key, d)
	}
	if by != 0 {
		q.noteTimer(now, key, by, machine.OnRetry, d)
	}
}

func (q *core[K]) after(key K, c machine.Cause, d time.Duration, p machine.Policy) {
	q.mu.Lock()
	defer q.unlock()
	now := q.clock.read()
	if !q.bursts() || !q.putOff(now, key, call{kind: deadline, cause: c, delay: d, policy: p}) {
		q.m.After(now, key, c, d, p)
	}
	q.noteMove(key, c.Trigger)
}

// counts reports whether a call for key counts in the series of retries.
func (q *core[K]) counts(key K) bool { return !q.m.Closed() && valid(key) }

// valid reports whether key is equal to itself, as NaN is not. It panics if key is unhashable.
func valid[K comparable](key K) bool { return key == key } //nolint:gocritic,staticcheck // NaN
