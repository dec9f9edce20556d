package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/shadow"
)

// An instant is a time since the Forecast was made.
type instant = time.Duration

const never instant = math.MaxInt64

func later(t instant, d time.Duration) instant { return t + min(d, never-t) }

// The names of the timers that are no deadlines. An event is a timer of now.
const (
	event    = "\x00event"
	ownEvent = "\x00own" // of the key's own object
	retry    = "retry"
	echo     = "echo"
)

// A record is what is known of one key.
type record struct {
	// The stock queue:
	stockAt  instant // its one timer
	dueSince instant // never if it owes the key no run
	running  bool
	slow     bool    // was its latest run
	since    instant // when the latest run started, or if it has ended, when that was
	failing  bool    // the limiter has yet to tell the delay of its retry
	limited  int     // how many of handlers' rate-limited adds it has yet to tell of

	// The kit:
	timers     []timer
	failures   int
	serves     causes // the latest real run
	last       Ending // of that
	periodic   bool   // the run before it had the same RequeueAfter
	retryAsked bool   // a handler has, during that run
	deleted    bool
	stale      bool // the object has gone or come during this run

	lost []timer // and the key has not run since
}

// A timer is one of the kit's.
type timer struct {
	name      string
	at        instant
	period    time.Duration
	ofHandler bool

	real  bool         // a real run or handler has set it, so it can be lost
	cause shadow.Cause // what it would be lost to; shadow.Causes until a run has shown that
}

// causes say why the kit would make a run.
type causes struct{ event, retry, deadline bool }

func (r *record) find(name string) int {
	return slices.IndexFunc(r.timers, func(t timer) bool { return t.name == name })
}

func (r *record) cancel(name string) {
	r.timers = slices.DeleteFunc(r.timers, func(t timer) bool { return t.name == name })
}

// arm sets a timer, unless that has a nearer time to come. One that has fired stays beside it.
func (r *record) arm(now instant, t timer) {
	t.cause = shadow.Causes
	switch i := slices.IndexFunc(r.timers, func(old timer) bool { return old.name == t.name && (old.at > now || t.at <= now) }); {
	case i < 0:
		r.timers = append(r.timers, t)
	case t.at <= r.timers[i].at:
		r.timers[i] = t
	}
}

// next returns when the kit would next run the key, were it free. A poll waits for the retry.
func (r *record) next() instant {
	at, failing := never, r.find(retry) >= 0
	for _, t := range r.timers {
		if t.period == 0 || !failing {
			at = min(at, t.at)
		}
	}
	return at
}

// serve fires the timers that are due at now, and tells each to fired.
func (r *record) serve(now instant, fired func(timer)) (c causes) {
	kept := r.timers[:0]
	for _, t := range r.timers {
		if t.at > now {
			kept = append(kept, t)
			continue
		}
		switch fired(t); t.name {
		case event, ownEvent, echo:
			c.event = true
		case retry:
			c.retry = true
		default:
			c.deadline = true
		}
		if t.period > 0 && !t.real {
			t.at = later(now, t.period-(now-t.at)%t.period)
			kept = append(kept, t)
		}
	}
	r.timers = kept
	return c
}

// blame notes what the stock queue has lost the key's deadlines to, if it has, as a real run ends.
func (r *record) blame(e Ending) {
	cause := shadow.ByNearerDeadline
	switch {
	case e.Failed:
		cause = shadow.ByError
	case e.StockAfter <= 0:
		cause = shadow.ByEmptyResult
	case r.serves.event:
		cause = shadow.ByEvent
	}
	for i := range r.timers {
		if t := &r.timers[i]; t.cause == shadow.Causes || cause == shadow.ByError {
			t.cause = cause
		}
	}
}

// quiet reports whether neither queue has anything in hand for the key.
func (r *record) quiet() bool {
	return !r.running && !r.failing && r.limited == 0 && r.dueSince == never && r.stockAt == never && len(r.timers) == 0
}

// waitingSince returns when the key began to wait for a worker, or never. So does a slow key, to which isolation would give none.
func (r *record) waitingSince() instant {
	if r.running || r.slow {
		return never
	}
	return max(r.dueSince, r.since)
}
