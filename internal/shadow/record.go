package shadow

import (
	"math"
	"time"
)

// An instant is a time since the Tracker was made.
type instant = time.Duration

// never is the time of a timer that is not armed.
const never instant = math.MaxInt64

func later(t instant, d time.Duration) instant {
	if t > 0 && d > never-t {
		return never
	}
	return t + d
}

// sameDeadline is how far apart two requests for one deadline may fall. A controller
// works out the delay afresh in each run, and from times that are whole seconds.
const sameDeadline = time.Second

// A kind is one of wakeq's timers. The stock queues have one timer for them all.
type kind uint8

const (
	after   kind = iota // AddAfter, or a handler's delayed add
	requeue             // a RequeueAfter, on the priority queue
	retry
	kinds
)

// A record is what is known of one key.
type record struct {
	stockAt   instant // the stock queue's timer
	stockKind kind    // the request that armed it
	stockDue  bool    // the stock queue owes the key a run
	event     bool    // so would wakeq, whatever its timers do

	running    bool
	forgot     bool // this run has called Forget
	retryAsked bool // this run has asked for a retry

	timers [kinds]timer
	// A retry is no deadline: once the key has run, nothing is lost with it.
	pending [retry]deadline // asked for, and still to come
	lost    [retry]deadline // passed with no run, and the key has not run since
}

// A timer is one of wakeq's, and the latest request for it.
type timer struct {
	at    instant
	fired bool

	// The request of the key's latest run. A run that only wakeq makes is taken to
	// repeat it: a period counts from that run, and any other time stays as it is.
	asked    bool
	periodic bool // a retry, or the same delay twice in a row
	askedFor instant
	delay    time.Duration
}

type deadline struct {
	at      instant
	dropped bool  // the stock queue no longer has it
	cause   Cause // ByEvent, until the run that the event caused has ended
	settled bool  // cause is final
}

var noDeadline = deadline{at: never}

func newRecord() *record {
	r := &record{stockAt: never}
	for k := range r.timers {
		r.timers[k].at = never
	}
	for k := range r.pending {
		r.pending[k], r.lost[k] = noDeadline, noDeadline
	}
	return r
}

// arm sets a timer as wakeq does: a RequeueAfter replaces, and otherwise the nearer time stays.
func (r *record) arm(k kind, at instant) {
	t := &r.timers[k]
	if k == requeue {
		t.at, t.fired = at, false
		return
	}
	t.at = min(t.at, at)
}

// drop notes that the stock queue has given up its timer, and with it every pending deadline.
func (r *record) drop(cause Cause) {
	r.stockAt = never
	for k := range r.pending {
		if d := &r.pending[k]; d.at != never && !d.dropped {
			d.dropped, d.cause, d.settled = true, cause, cause != ByEvent
		}
	}
}

// nextTimer returns the time of the first of wakeq's timers.
func (r *record) nextTimer() instant {
	return min(r.timers[after].at, r.timers[requeue].at, r.timers[retry].at)
}

// takeFirings reports whether any of wakeq's timers has fired, and clears the firings.
func (r *record) takeFirings() (fired bool) {
	for k := range r.timers {
		fired = fired || r.timers[k].fired
		r.timers[k].fired = false
	}
	return fired
}

// repeatRequests stands in for a run at now that only wakeq makes.
func (r *record) repeatRequests(now instant) {
	for k := range kinds {
		switch t := &r.timers[k]; {
		case !t.asked:
		case t.periodic:
			r.arm(k, later(now, t.delay))
		case t.askedFor > now:
			r.arm(k, t.askedFor)
		}
	}
}

// quiet reports whether neither queue has anything in hand for the key.
func (r *record) quiet() bool {
	return !r.running && !r.stockDue && r.stockAt == never && r.nextTimer() == never &&
		r.pending[after].at == never && r.pending[requeue].at == never
}

func (r *record) awaitsLateRun() bool {
	return r.lost[after].at != never || r.lost[requeue].at != never
}
