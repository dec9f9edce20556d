package shadow

import "time"

// This file has what a Tracker is told: first by both audits, then by client-go's, and then by the kit's.

// Add notes an event.
func (t *Tracker[K]) Add(key K) {
	t.update(key, func(r *record, now instant) {
		t.makeDue(r, now)
		r.event = true
	})
}

// counted notes that the limiter has given a key, which had failed so often before, the delay d.
func (t *Tracker[K]) counted(key K, failures int, d time.Duration) {
	t.update(key, func(r *record, now instant) {
		t.backoff.learn(r, failures, d)
		if r.failing {
			r.failing = false
			t.armStock(r, r.since, d, r.outcome.cause())
			if r.outcome.retry {
				t.fail(r, r.serves, r.since)
			}
			return
		}
		r.limited = max(r.limited-1, 0)
		t.armStock(r, now, d, ByRateLimit)
		r.arm(now, timer{name: retry, at: later(now, t.backoff.count(r)), ofHandler: true})
		r.retryAsked = r.running
	})
}

// Forget notes that the key's failure count has been cleared: by the controller, or under the kit by an edit.
func (t *Tracker[K]) Forget(key K) {
	t.update(key, func(r *record, _ instant) { r.failures, r.forgot = 0, true })
}

// Started notes the start of a real run, and reports whether wakeq would have made it.
func (t *Tracker[K]) Started(key K) (needed bool) {
	needed = true
	t.update(key, func(r *record, now instant) {
		t.summary.Runs++
		t.crowding.waited(r.waitingSince())
		t.crowding.start(key, now)
		for _, lost := range r.timers {
			if lost.name == missed {
				t.losses.ran(key, lost.cause, lost.at, now)
			}
		}
		r.cancel(missed)
		r.running, r.since = true, now
		r.serves = r.serve(now, nil)
		// A run with no known cause is for an add that raced with the hand-out before, or that found no room.
		needed = r.serves != causes{} || r.dueSince == never
		switch {
		case needed:
		case r.find(echo) >= 0:
			t.summary.SavedRuns++
		default:
			t.summary.ExtraRuns--
		}
		if !t.cfg.FIFO {
			r.stockAt = never
			for i := range r.timers {
				r.timers[i].kept = true
			}
		}
		r.dueSince = never
		r.failing, r.retryAsked, r.forgot, r.periodic = false, false, false, false
	})
	return needed
}

// AddAfter notes client-go's call, which a handler and a worker make alike. It makes up for a deadline that has been dropped.
func (t *Tracker[K]) AddAfter(key K, d time.Duration) {
	if d <= 0 {
		t.Add(key)
		return
	}
	t.update(key, func(r *record, now instant) {
		if i := r.find(asked); i >= 0 && r.timers[i].cause != unblamed {
			t.summary.SetAgain++
			r.cancel(asked)
		}
		t.armStock(r, now, d, ByNearerDeadline)
		t.ask(r, now, d)
	})
}

// Done notes the end of a client-go run. A rate-limited add may be a handler's event, so the run has failed only if it has not called Forget.
func (t *Tracker[K]) Done(key K) {
	t.update(key, func(r *record, now instant) {
		if r.running {
			failed := r.retryAsked && !r.forgot
			r.outcome = outcome{failed: failed, retry: failed}
			t.end(key, r, now, false)
		}
	})
}

// Delay notes an add by the kit's handler with this name, which has a delay, a rate limit, both or neither.
func (t *Tracker[K]) Delay(key K, handler string, d time.Duration, rateLimited bool) {
	if d <= 0 && !rateLimited {
		t.Add(key)
		return
	}
	t.update(key, func(r *record, now instant) {
		if rateLimited {
			r.limited++
		}
		if d > 0 {
			t.armStock(r, now, d, ByNearerDeadline)
			n, at := t.nameOf(handler), later(now, d)
			r.makeWay(n, now, at)
			r.arm(now, timer{name: n, at: at, ofHandler: true, real: true})
		}
	})
}

// Dropped notes that key's object has gone, or come in place of another. Its event, if it has one, is told first.
func (t *Tracker[K]) Dropped(key K, gone bool) {
	t.update(key, func(r *record, now instant) { r.drop(now, gone) })
}

// Created follows the event of a new object. The kit remembers a deletion for as long as the key has a run
// to come, which the stock queue may have lost, and then drops what the runs in between have asked for.
func (t *Tracker[K]) Created(key K) {
	t.update(key, func(r *record, now instant) {
		if r.gone {
			r.drop(now, false)
		}
	})
}

// Postpone notes an echo that the kit would serve only after d, unless Retract comes first.
func (t *Tracker[K]) Postpone(key K, d time.Duration) {
	t.update(key, func(r *record, now instant) {
		t.makeDue(r, now)
		r.arm(now, timer{name: echo, at: later(now, d)})
	})
}

// Retract takes back what Postpone has noted.
func (t *Tracker[K]) Retract(key K) { t.update(key, func(r *record, _ instant) { r.cancel(echo) }) }

// An Ending is what a real run under the kit has returned and asked for. Its durations count from its end.
type Ending struct {
	Failed     bool          // it has returned an error or Requeue
	Retry      bool          // and no terminal error
	Requeued   bool          // and no error at all
	After      time.Duration // the reconciler's RequeueAfter
	StockAfter time.Duration // the delay of the add that the stock queue gets, if that is not the limiter's
	Calls      []Call
}

// A Call is one of a Run's methods, on the timer with this name.
type Call struct {
	Name   string        // "" is every timer, with Cancel
	Cancel bool          // the timer is cancelled first
	Set    bool          // it is then set, unless it has a nearer time
	Left   time.Duration // the delay to set
	Period time.Duration // a poll's
}

// Returned notes the end of a real run under the kit, before the worker passes its Result on.
func (t *Tracker[K]) Returned(key K, e Ending) {
	t.update(key, func(r *record, now instant) {
		if !r.running {
			return
		}
		defer t.end(key, r, now, e.StockAfter > 0)
		if e.StockAfter > 0 {
			t.armStock(r, now, e.StockAfter, ByNearerDeadline)
		}
		r.failing = e.Retry && e.StockAfter <= 0
		if r.stale {
			return
		}
		r.outcome = outcome{failed: e.Failed, retry: e.Retry, requeued: e.Requeued}
		t.plan(r, e.Calls, now)
		t.conclude(r)
		switch {
		case e.Retry && e.StockAfter > 0:
			r.cancel(retry)
			r.arm(now, timer{name: retry, at: later(now, e.StockAfter)})
		case !e.Failed && e.After > 0:
			t.ask(r, now, e.After)
		}
	})
}
