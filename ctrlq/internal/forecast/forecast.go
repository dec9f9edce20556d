package forecast

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/shadow"
)

// Config describes the controller.
type Config struct {
	Name      string
	FIFO      bool
	Workers   int
	SlowAfter time.Duration
}

// A Forecast is told of each request before the stock queue has it, and of each run. A nil one ignores both.
type Forecast[K comparable] struct {
	cfg   Config
	epoch time.Time

	mu        sync.Mutex
	keys      map[K]*record // nil after ShutDown
	nextSweep instant
	delays    []time.Duration // the limiter's shortest after so many failures, or 0 if it has not been seen
	summary   shadow.Summary
	losses    shadow.Losses[K]
	crowding  crowding[K]
}

// New returns the Forecast of a queue that has just been made.
func New[K comparable](cfg Config) *Forecast[K] {
	s := shadow.Summary{Name: cfg.Name, Stock: shadow.PriorityQueue, Swap: "the kit"}
	if cfg.FIFO {
		s.Stock = shadow.ClientGo
	}
	return &Forecast[K]{
		cfg: cfg, epoch: time.Now(), keys: map[K]*record{}, summary: s,
		crowding: crowding[K]{workers: cfg.Workers, after: cfg.SlowAfter, running: map[K]instant{}},
	}
}

// An Add is one call on the stock queue.
type Add struct {
	After       time.Duration
	RateLimited bool
}

// Add notes an add by the handler with this name.
func (f *Forecast[K]) Add(key K, handler string, a Add) {
	f.update(key, func(r *record, now instant) {
		if a.RateLimited {
			r.limited++
		}
		switch {
		case a.After > 0:
			f.armStock(r, later(now, a.After))
			r.arm(now, timer{name: handler, at: later(now, a.After), ofHandler: true, real: true})
		case !a.RateLimited:
			f.makeDue(r, now)
			r.arm(now, timer{name: event, at: now, ofHandler: true})
		}
	})
}

// Counted notes that the limiter has given a key, which had failed so often before, the delay d.
func (f *Forecast[K]) Counted(key K, failures int, d time.Duration) {
	f.update(key, func(r *record, now instant) {
		f.learn(failures, d)
		if r.failing {
			r.failing = false
			f.armStock(r, later(r.since, d))
			f.fail(r, r.serves, r.since)
			return
		}
		r.limited = max(r.limited-1, 0)
		f.armStock(r, later(now, d))
		r.arm(now, timer{name: retry, at: later(now, f.delay(r.failures)), ofHandler: true})
		r.failures++
		r.retryAsked = r.running
	})
}

// Afresh notes that an edit has cleared the key's failure count.
func (f *Forecast[K]) Afresh(key K) { f.update(key, func(r *record, _ instant) { r.failures = 0 }) }

// Dropped notes that key's object has gone, or come in place of another.
func (f *Forecast[K]) Dropped(key K, gone bool) {
	f.update(key, func(r *record, now instant) {
		before := len(r.timers)
		r.timers = slices.DeleteFunc(r.timers, func(t timer) bool { return !t.ofHandler })
		if len(r.timers) < before {
			r.arm(now, timer{name: ownEvent, at: now})
		}
		r.failures, r.deleted, r.stale, r.last, r.periodic = 0, gone, r.running, Ending{}, false
	})
}

// Postpone notes an event that the kit would serve only after d, unless Retract comes first.
func (f *Forecast[K]) Postpone(key K, d time.Duration) {
	f.update(key, func(r *record, now instant) {
		f.makeDue(r, now)
		r.arm(now, timer{name: echo, at: later(now, d)})
	})
}

// Retract takes that back.
func (f *Forecast[K]) Retract(key K) { f.update(key, func(r *record, _ instant) { r.cancel(echo) }) }

// Started notes the start of a real run, and reports whether the kit would have made it.
func (f *Forecast[K]) Started(key K) (needed bool) {
	needed = true
	f.update(key, func(r *record, now instant) {
		f.summary.Runs++
		f.crowding.waited(r.waitingSince())
		f.crowding.start(key, now)
		for _, t := range r.lost {
			f.losses.Ran(key, t.cause, t.at, now)
		}
		r.serves = r.serve(now, func(timer) {})
		if needed = r.serves != (causes{}); !needed {
			f.summary.ExtraRuns--
		}
		if !f.cfg.FIFO {
			r.stockAt = never
		}
		r.retryAsked = false
		r.lost, r.dueSince, r.running, r.since, r.failing = nil, never, true, now, false
	})
	return needed
}

// An Ending is what a real run has returned and asked for. Its durations count from its end.
type Ending struct {
	Failed, Retry bool          // with an error or Requeue, and with one that is not terminal
	After         time.Duration // the reconciler's RequeueAfter
	StockAfter    time.Duration // the delay of the add that the stock queue gets, if that is not the limiter's
	Calls         []Call
}

// A Call is one of a Run's methods, on the timer with this name.
type Call struct {
	Name   string        // "" is every timer, with Cancel
	Cancel bool          // the timer, first
	Set    bool          // it then, unless it has a nearer time
	Left   time.Duration // to this
	Period time.Duration
}

// Returned notes the end of a real run, before the worker passes its Result on.
func (f *Forecast[K]) Returned(key K, e Ending) {
	f.update(key, func(r *record, now instant) {
		if !r.running {
			return
		}
		stale := r.stale
		r.slow = f.crowding.end(key, now)
		r.running, r.stale, r.since = false, false, now
		switch {
		case e.StockAfter > 0:
			f.armStock(r, later(now, e.StockAfter))
		case e.Retry:
			r.failing = true
		}
		if stale {
			r.serves = causes{}
			return
		}
		f.plan(r, e.Calls, now)
		r.periodic, r.last = e.After > 0 && e.After == r.last.After, Ending{Failed: e.Failed, Retry: e.Retry, After: e.After}
		f.conclude(r, now, e.After, true)
		if e.Retry && e.StockAfter > 0 {
			r.cancel(retry)
			r.arm(now, timer{name: retry, at: later(now, e.StockAfter)})
		}
		r.blame(e)
	})
}

// ShutDown ends the watch. The counts stay, and the keys' memory is given back.
func (f *Forecast[K]) ShutDown() {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.catchUp()
	f.keys, f.summary.ShutDown = nil, true
}

// IsShutDown reports whether ShutDown has been called.
func (f *Forecast[K]) IsShutDown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.summary.ShutDown
}

// Summary returns the counts as of now, or as of ShutDown. It walks every key.
func (f *Forecast[K]) Summary() shadow.Summary {
	f.mu.Lock()
	f.catchUp()
	s, losses, crowding := f.summary, f.losses, f.crowding.snapshot(f.summary.Watched)
	f.mu.Unlock()
	s.Crowding = crowding.summary(s.Watched)
	losses.Fill(&s, f.epoch)
	return s
}

// catchUp brings every key up to date.
func (f *Forecast[K]) catchUp() {
	if f.keys == nil {
		return
	}
	f.summary.Watched = time.Since(f.epoch)
	waiting := never
	for key, r := range f.keys {
		f.advance(key, r, f.summary.Watched)
		waiting = min(waiting, r.waitingSince())
	}
	f.crowding.waited(waiting)
}

// update brings key's record up to date, and lets change alter it.
func (f *Forecast[K]) update(key K, change func(r *record, now instant)) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.keys == nil || key != key { //nolint:gocritic,staticcheck // NaN: no map could find it again.
		return
	}
	now, r := time.Since(f.epoch), f.keys[key]
	if r == nil {
		if !f.makeRoom(now) {
			f.summary.Skipped++
			return
		}
		r = &record{stockAt: never, dueSince: never}
		f.keys[key] = r
	}
	f.advance(key, r, now)
	if change(r, now); r.quiet() && len(r.lost) == 0 && r.failures == 0 {
		delete(f.keys, key)
	}
}

// makeRoom reports whether another key can be followed. When there is none, it forgets once a minute
// the keys that only wait for a late run, which stay for ever if they have been deleted.
func (f *Forecast[K]) makeRoom(now instant) bool {
	if len(f.keys) >= shadow.MaxKeys && now >= f.nextSweep {
		f.nextSweep = later(now, time.Minute)
		f.catchUp()
		maps.DeleteFunc(f.keys, func(_ K, r *record) bool { return r.quiet() })
	}
	return len(f.keys) < shadow.MaxKeys
}
