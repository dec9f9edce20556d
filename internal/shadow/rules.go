package shadow

import "time"

// This file has the rules of both queues, as far as an audit needs them.

// makeDue has the stock queue owe the key a run.
func (t *Tracker[K]) makeDue(r *record, at instant) {
	r.dueSince = min(r.dueSince, at)
	if !t.cfg.FIFO {
		r.stockAt = never
	}
}

// armStock makes a delayed add on the stock queue, which keeps only the nearest.
func (t *Tracker[K]) armStock(r *record, now instant, d time.Duration, by Cause) {
	switch at := later(now, d); {
	case d <= 0:
		t.makeDue(r, now)
	case at < r.stockAt && (t.cfg.FIFO || r.dueSince == never):
		r.stockAt, r.stockBy = at, by
	}
}

// advance lets the time pass for one key, and makes the runs that only wakeq would.
func (t *Tracker[K]) advance(key K, r *record, now instant) {
	for !r.running && !r.failing {
		at := max(r.next(), r.since)
		if at > now || at >= min(r.stockAt, r.dueSince) {
			break
		}
		t.imagine(key, r, at)
	}
	if at := r.stockAt; at <= now {
		r.blame(r.stockBy)
		r.stockAt = never
		t.makeDue(r, at)
	}
	r.gone = r.gone && (r.running || r.failing || r.event || r.next() != never)
}

// imagine fires the timers that are due while the stock queue leaves the key alone. Their run ends as the latest real one did.
func (t *Tracker[K]) imagine(key K, r *record, now instant) {
	c := r.serve(now, func(cause Cause) { t.losses.lose(key, cause, now) })
	switch c {
	case causes{}:
		return
	case causes{echo: true}:
		t.summary.SavedRuns--
	default:
		t.summary.ExtraRuns++
	}
	r.retryAsked = false
	t.conclude(r)
	if r.outcome.retry {
		t.fail(r, c, now)
	}
	if i := r.find(asked); r.periodic {
		t.armRequeue(r, now, later(now, r.after))
	} else if i >= 0 && r.find(requeue) < 0 && r.timers[i].at-now >= slight {
		t.armRequeue(r, now, r.timers[i].at)
	}
}

// conclude applies a run's outcome, but for a failure's retry.
func (t *Tracker[K]) conclude(r *record) {
	if t.cancelsRetries && !r.outcome.retry && !r.retryAsked {
		r.cancel(retry)
	}
	if !r.outcome.failed {
		r.failures = 0
	}
}

// fail sets the retry after a run that c have caused. Under the kit, a run for deadlines alone leaves a pending one as it is.
func (t *Tracker[K]) fail(r *record, c causes, now instant) {
	if t.cfg.Kit && !c.event && !c.echo && !c.retry && r.find(retry) >= 0 {
		return
	}
	if !t.cfg.FIFO && !r.retryAsked {
		r.cancel(retry)
	}
	r.arm(now, timer{name: retry, at: later(now, t.backoff.count(r))})
}

// armRequeue sets wakeq's timer for a RequeueAfter, which replaces the pending one where the stock queue's does.
func (t *Tracker[K]) armRequeue(r *record, now, at instant) {
	if !t.cfg.FIFO {
		r.cancel(requeue)
	}
	r.arm(now, timer{name: requeue, at: at})
}

// ask notes a real RequeueAfter or AddAfter.
func (t *Tracker[K]) ask(r *record, now instant, d time.Duration) {
	if r.running {
		r.periodic, r.after = d == r.after, d
	}
	if !t.cfg.FIFO {
		r.cancel(asked)
	}
	t.armRequeue(r, now, later(now, d))
	r.arm(now, timer{name: asked, at: later(now, d), real: true})
}

// plan makes a real run's calls.
func (t *Tracker[K]) plan(r *record, calls []Call, now instant) {
	// The stock queue has a poll only while each run asks for it.
	if i := r.find(poll); i >= 0 {
		r.timers[i].real = true
	}
	for _, c := range calls {
		n := t.nameOf(c.Name)
		switch i := r.find(n); {
		case c.Name == "":
			r.timers, r.event, r.failures = nil, false, 0
		case i >= 0 && r.timers[i].repeats && r.period == c.Period:
			r.timers[i].real = false
			continue
		case c.Cancel:
			r.cancel(n)
		}
		if c.Period > 0 {
			r.period, t.cancelsRetries = c.Period, true
		}
		if c.Set {
			r.arm(now, timer{name: n, at: later(now, max(c.Left, 0)), repeats: c.Period > 0, real: c.Period == 0})
		}
	}
}

// end ends a real run, and blames it for the deadlines that the stock queue is left without.
// It is told whether the run has given that queue a delayed add.
func (t *Tracker[K]) end(key K, r *record, now instant, delayed bool) {
	r.slow = t.crowding.end(key, now)
	r.running, r.stale, r.since = false, false, now
	switch {
	case r.outcome.failed:
		r.blame(r.outcome.cause())
	case t.cfg.FIFO && r.stockAt != never:
		r.blame(r.stockBy)
	case !delayed && t.cfg.Kit:
		r.blame(ByEmptyResult)
	case r.serves.event || r.serves.echo:
		r.blame(ByEvent)
	default:
		r.blame(ByNearerDeadline)
	}
}

// cause returns what a deadline is lost to, if a run that has not succeeded loses it.
func (o outcome) cause() Cause {
	if o.requeued {
		return ByRateLimit
	}
	return ByError
}
