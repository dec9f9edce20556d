package shadow

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// A Stock is a kind of queue that can be watched.
type Stock uint8

const (
	// ClientGo is client-go's rate-limiting queue, compared with package workqueue's.
	// A key's timer outlives events.
	ClientGo Stock = iota
	// PriorityQueue is controller-runtime's, compared with ctrlq.NewQueue. A key has one
	// entry, which goes when the key is handed out.
	PriorityQueue
)

const (
	// MaxKeys is how many keys a Tracker follows at one time.
	MaxKeys = 100_000
	// sweepEvery is how often a full Tracker may walk its keys to make room.
	sweepEvery = time.Minute
)

// A Tracker is told of each call on one stock queue: of a request before the queue has
// it, and of a hand-out after. It never calls the queue, so the queue may call it.
type Tracker[K comparable] struct {
	clock clock.PassiveClock
	epoch time.Time

	mu        sync.Mutex
	keys      map[K]*record // nil after ShutDown
	nextSweep instant
	summary   Summary
	losses    Losses[K]
}

// NewTracker returns a Tracker of a queue that keeps time by c; nil is the real clock.
func NewTracker[K comparable](name string, stock Stock, c clock.PassiveClock) *Tracker[K] {
	if c == nil {
		c = clock.RealClock{}
	}
	return &Tracker[K]{clock: c, epoch: c.Now(), keys: map[K]*record{}, summary: Summary{Name: name, Stock: stock}}
}

// Add notes an event.
func (t *Tracker[K]) Add(key K) { t.AddAfter(key, 0) }

// AddAfter notes a delayed add.
func (t *Tracker[K]) AddAfter(key K, d time.Duration) {
	t.update(key, func(r *record, now instant) { t.request(r, after, now, d) })
}

// MaybeRequeue notes a delayed add that looks like a worker's. It is a RequeueAfter if
// it comes between a run's Forget and its Done.
func (t *Tracker[K]) MaybeRequeue(key K, d time.Duration) {
	t.update(key, func(r *record, now instant) {
		k := after
		if r.running && r.forgot && !r.timers[requeue].asked {
			k = requeue
		}
		t.request(r, k, now, d)
	})
}

// RateLimited notes that a retry is being asked for. Its delay comes with Retry, which
// the priority queue may cause only after the run's Done.
func (t *Tracker[K]) RateLimited(key K) {
	t.update(key, func(r *record, _ instant) { r.retryAsked = true })
}

// Retry notes the delay of a retry.
func (t *Tracker[K]) Retry(key K, d time.Duration) {
	t.update(key, func(r *record, now instant) { t.request(r, retry, now, d) })
}

// Forget notes that key's run, if it has one, has succeeded.
func (t *Tracker[K]) Forget(key K) {
	t.update(key, func(r *record, _ instant) { r.forgot = true })
}

// Started notes a hand-out.
func (t *Tracker[K]) Started(key K) {
	t.update(key, func(r *record, now instant) {
		t.summary.Runs++
		if fired := r.takeFirings(); r.stockDue && !r.event && !fired {
			t.summary.ExtraRuns--
		}
		for k, d := range r.lost {
			if d.at != never {
				t.losses.Ran(key, d.cause, d.at, now)
				r.lost[k] = noDeadline
			}
		}
		if t.summary.Stock == PriorityQueue {
			r.drop(ByEvent)
		}
		r.running, r.stockDue, r.event, r.forgot, r.retryAsked = true, false, false, false, false
		for k := range r.timers {
			r.timers[k].asked = false
		}
	})
}

// Done notes the end of a run.
func (t *Tracker[K]) Done(key K) {
	t.update(key, func(r *record, now instant) {
		if !r.running {
			return
		}
		r.running = false
		if t.summary.Stock == PriorityQueue {
			endReconcile(r)
		}
		t.settle(key, r, now)
	})
}

// endReconcile reads a reconcile's outcome from the calls that its worker made.
func endReconcile(r *record) {
	cause := ByEvent
	switch {
	case !r.forgot:
		cause = ByError
	case !r.timers[requeue].asked:
		cause = ByEmptyResult
	}
	for k := range r.pending {
		if d := &r.pending[k]; d.dropped && !d.settled {
			d.cause, d.settled = cause, true
		}
	}
	// On ctrlq a run serves the retry, and only a failure leaves its timer armed.
	r.timers[retry].fired = false
	if !r.retryAsked {
		r.timers[retry].at = never
	}
}

// ShutDown ends the watch. The counts stay, and the keys' memory is given back.
func (t *Tracker[K]) ShutDown() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.catchUp()
	t.keys, t.summary.ShutDown = nil, true
}

// update brings key's record up to date, and lets change alter it.
func (t *Tracker[K]) update(key K, change func(r *record, now instant)) {
	if key != key { //nolint:gocritic,staticcheck // NaN: no map could find it again.
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys == nil {
		return
	}
	now := t.clock.Since(t.epoch)
	r := t.keys[key]
	if r == nil {
		if !t.makeRoom(now) {
			t.summary.Skipped++
			return
		}
		r = newRecord()
		t.keys[key] = r
	}
	t.advance(key, r, now)
	change(r, now)
	if r.quiet() && !r.awaitsLateRun() {
		delete(t.keys, key)
	}
}

// makeRoom reports whether another key can be followed. A full Tracker stops waiting for
// the keys whose deadline was lost, which otherwise stay for ever if they have been deleted.
func (t *Tracker[K]) makeRoom(now instant) bool {
	if len(t.keys) >= MaxKeys && now >= t.nextSweep {
		t.nextSweep = later(now, sweepEvery)
		for key, r := range t.keys {
			if t.advance(key, r, now); r.quiet() {
				delete(t.keys, key)
			}
		}
	}
	return len(t.keys) < MaxKeys
}

// request makes a request of both queues.
func (t *Tracker[K]) request(r *record, k kind, now instant, delay time.Duration) {
	if delay <= 0 {
		r.stockDue, r.event = true, true
		if t.summary.Stock == PriorityQueue {
			r.stockAt = never
		}
		return
	}
	at, tm := later(now, delay), &r.timers[k]
	if at < r.stockAt && (t.summary.Stock == ClientGo || !r.stockDue) {
		r.stockAt, r.stockKind = at, k
	}
	if r.running || k == retry {
		tm.asked, tm.periodic, tm.askedFor, tm.delay = true, k == retry || delay == tm.delay, at, delay
	}
	if k != retry {
		d := &r.pending[k]
		if d.dropped {
			t.summary.SetAgain++
			if !tm.periodic && at-tm.at <= sameDeadline {
				tm.at = never
			}
		}
		if d.dropped || k == requeue || at < d.at {
			*d = deadline{at: at}
		}
	}
	r.arm(k, at)
}

// advance lets the time pass for one key.
func (t *Tracker[K]) advance(key K, r *record, now instant) {
	if at := r.stockAt; at <= now {
		t.expire(key, r, at-1)
		r.stockDue = true
		if r.stockKind == retry {
			r.drop(ByError)
		} else {
			r.drop(ByNearerDeadline)
		}
	}
	t.expire(key, r, now)
}

// expire fires wakeq's timers up to now. The stock queue's does not fire meanwhile.
func (t *Tracker[K]) expire(key K, r *record, now instant) {
	for at := r.nextTimer(); at <= now; at = r.nextTimer() {
		for k := range r.timers {
			if tm := &r.timers[k]; tm.at == at {
				tm.at, tm.fired = never, true
			}
		}
		t.settle(key, r, at)
	}
	t.settle(key, r, now)
}

// settle counts what wakeq would do at now and the stock queue does not. What comes due
// during a run waits for its end, as the run may yet set it again or be followed by another.
func (t *Tracker[K]) settle(key K, r *record, now instant) {
	idle := !r.running && !r.stockDue
	for k, d := range r.pending {
		switch {
		case d.at > now:
		case r.stockDue:
			r.pending[k] = noDeadline
		case idle:
			r.pending[k], r.lost[k] = noDeadline, d
			t.losses.Lose(key, d.cause, d.at)
		}
	}
	if idle && r.takeFirings() {
		t.summary.ExtraRuns++
		r.repeatRequests(now)
	}
}
