package forecast

import (
	"time"

	"github.com/wakeq/wakeq/internal/shadow"
)

// This file has the rules of both queues, as far as a forecast needs them.

func (f *Forecast[K]) makeDue(r *record, at instant) {
	if r.dueSince = min(r.dueSince, at); !f.cfg.FIFO {
		r.stockAt = never
	}
}

func (f *Forecast[K]) armStock(r *record, at instant) {
	if f.cfg.FIFO || r.dueSince == never {
		r.stockAt = min(r.stockAt, at)
	}
}

// advance lets the time pass for one key, and makes the runs that only the kit would.
func (f *Forecast[K]) advance(key K, r *record, now instant) {
	for !r.running && !r.failing {
		at := max(r.next(), r.since)
		if at >= min(now, r.stockAt, r.dueSince) {
			break
		}
		f.imagine(key, r, at)
	}
	if at := r.stockAt; at <= now {
		r.stockAt = never
		f.makeDue(r, at)
	}
}

func (f *Forecast[K]) imagine(key K, r *record, now instant) {
	f.summary.ExtraRuns++
	r.retryAsked = false
	c := r.serve(now, func(t timer) {
		if t.real && (t.ofHandler || !r.deleted) {
			t.at, t.cause = now, min(t.cause, shadow.ByEvent)
			r.lost = append(r.lost, t)
			f.losses.Lose(key, t.cause, now)
		}
	})
	after := time.Duration(0)
	if r.periodic {
		after = r.last.After
	}
	if f.conclude(r, now, after, false); r.last.Retry {
		f.fail(r, c, now)
	}
}

// conclude applies the outcome of r.last, but for a failure's retry.
func (f *Forecast[K]) conclude(r *record, now instant, after time.Duration, isReal bool) {
	if !r.last.Retry && !r.retryAsked {
		r.cancel(retry)
	}
	if r.last.Failed {
		return
	}
	if r.failures = 0; after <= 0 {
		return
	}
	if !f.cfg.FIFO {
		r.cancel("requeue")
	}
	r.arm(now, timer{name: "requeue", at: later(now, after), real: isReal})
}

// fail sets the retry after a run that c have caused.
func (f *Forecast[K]) fail(r *record, c causes, now instant) {
	if !r.last.Retry || !c.event && !c.retry && r.find(retry) >= 0 {
		return
	}
	if !f.cfg.FIFO && !r.retryAsked {
		r.cancel(retry)
	}
	r.arm(now, timer{name: retry, at: later(now, f.delay(r.failures))})
	r.failures++
}

// plan makes a real run's calls.
func (f *Forecast[K]) plan(r *record, calls []Call, now instant) {
	// The stock queue has a poll only while each run asks for it.
	polled := r.find("poll")
	if polled >= 0 {
		r.timers[polled].real = true
	}
	for _, c := range calls {
		i := r.find(c.Name)
		switch {
		case c.Name == "":
			r.timers, r.failures = nil, 0
		case c.Period > 0 && i >= 0 && r.timers[i].period == c.Period:
			r.timers[i].real = false
			continue
		case c.Cancel:
			r.cancel(c.Name)
		}
		if c.Set {
			r.arm(now, timer{name: c.Name, at: later(now, max(c.Left, 0)), period: c.Period, real: c.Period == 0})
		}
	}
}

// maxDelays is more failures than any limiter tells apart.
const maxDelays = 64

// learn notes one of the limiter's answers. It cannot be asked for the kit, as it counts each call.
// A bucket that all keys share only ever adds to a delay, so the shortest is the key's own.
func (f *Forecast[K]) learn(failures int, d time.Duration) {
	n := min(max(failures, 0), maxDelays)
	for len(f.delays) <= n {
		f.delays = append(f.delays, 0)
	}
	if d = max(d, time.Millisecond); f.delays[n] == 0 || d < f.delays[n] {
		f.delays[n] = d
	}
}

// delay returns the limiter's delay after so many failures, or else the nearest below that it has shown.
func (f *Forecast[K]) delay(failures int) time.Duration {
	for n := min(failures, len(f.delays)-1); n >= 0; n-- {
		if f.delays[n] > 0 {
			return f.delays[n]
		}
	}
	return time.Second
}
