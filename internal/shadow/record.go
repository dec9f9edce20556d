package shadow

import (
	"math"
	"slices"
	"time"
)

// An instant is a time since the Tracker was made.
type instant = time.Duration

const never instant = math.MaxInt64

func later(t instant, d time.Duration) instant { return t + min(d, never-max(t, 0)) }

// A name tells a key's timers apart. Those of handlers and of named deadlines follow the built-in ones.
type name int16

const (
	retry   name = iota
	echo         // a loop's empty echoes, while they wait
	poll         // the kit's Poll
	requeue      // a RequeueAfter or client-go's AddAfter, which a run that only wakeq makes may move
	asked        // that deadline as the real calls have left it; it can be lost, but causes no run
	reset        // the run that takes the place of those which a deletion has dropped
	spare        // a handler's delayed add that has made way for a later one
	missed       // a deadline that has passed with no run, until the key next runs
)

// builtIn has a zero byte in the names that are no trigger's, as a user may have those for deadlines.
var builtIn = [...]string{
	retry: "retry", echo: "echo", poll: "poll", requeue: "requeue",
	asked: "\x00asked", reset: "\x00reset", spare: "\x00spare", missed: "\x00missed",
}

// A record is what is known of one key. The documented memory counts on its 96 bytes.
type record struct {
	// The stock queue:
	stockAt  instant       // its one timer
	dueSince instant       // never if it owes the key no run
	since    instant       // when the latest run started, or if it has ended, when that was
	delay    time.Duration // the limiter's latest answer
	limited  int32         // how many of handlers' rate-limited adds the limiter has yet to tell of
	counted  uint8         // how many failures had come before its latest answer
	stockBy  Cause         // what has set the timer
	running  bool
	slow     bool // the latest run was
	failing  bool // the limiter has yet to tell the delay of that run's retry

	// The latest real run:
	serves     causes
	outcome    outcome
	retryAsked bool // a rate-limited add has been made during it
	forgot     bool // Forget has been called during it
	stale      bool // the object has gone or come during it
	periodic   bool // it has asked for the same delay as the last run that asked for any

	// wakeq:
	event    bool // one is pending, as it is on the stock queue
	gone     bool // the object has been deleted, and the key has had a run to come ever since
	failures uint8
	after    time.Duration // the delay that a run has last asked for
	period   time.Duration // the poll's
	timers   []timer
}

// A timer is one of wakeq's.
type timer struct {
	at        instant
	name      name
	repeats   bool
	ofHandler bool
	kept      bool // it has outlived a hand-out, which the priority queue's timer does not

	real  bool  // a real run or handler has set it, so it can be lost
	cause Cause // what it would be lost to; unblamed until the stock queue has given it up
}

const unblamed = Causes

// causes say why wakeq would make a run.
type causes struct{ event, echo, retry, deadline bool }

// An outcome is how a run has ended.
type outcome struct {
	failed   bool // it has not succeeded
	retry    bool // and needs a retry
	requeued bool // though it has returned no error
}

func (r *record) find(n name) int {
	return slices.IndexFunc(r.timers, func(t timer) bool { return t.name == n })
}

func (r *record) cancel(n name) {
	r.timers = slices.DeleteFunc(r.timers, func(t timer) bool { return t.name == n })
}

// arm sets a timer, unless that has a nearer time to come. One that has fired stays beside it.
func (r *record) arm(now instant, t timer) {
	if !t.kept {
		t.cause = unblamed
	}
	switch i := slices.IndexFunc(r.timers, func(old timer) bool { return old.name == t.name && (old.at > now || t.at <= now) }); {
	case i < 0 && len(r.timers) == cap(r.timers):
		r.timers = slices.Concat(r.timers, []timer{t}) // append would double it
	case i < 0:
		r.timers = append(r.timers, t)
	case t.at <= r.timers[i].at:
		r.timers[i] = t
	}
}

// makeWay precedes a handler's delayed add. The kit does not let that merge into a nearer one which the stock queue has lost.
func (r *record) makeWay(n name, now, at instant) {
	i := slices.IndexFunc(r.timers, func(t timer) bool { return t.name == n && t.kept && t.at > now })
	if i < 0 || r.timers[i].at >= at {
		return
	}
	old := r.timers[i]
	old.name, r.timers = spare, slices.Delete(r.timers, i, i+1)
	r.arm(now, old)
}

// drop takes away what the key's runs have asked for. If there was any, one run takes its place.
func (r *record) drop(now instant, gone bool) {
	before := len(r.timers)
	r.timers = slices.DeleteFunc(r.timers, func(t timer) bool { return !t.ofHandler && t.name != missed })
	if len(r.timers) < before {
		r.arm(now, timer{name: reset, at: now})
	}
	r.gone, r.stale = gone, r.running
	r.failures, r.outcome, r.periodic, r.after = 0, outcome{}, false, 0
}

// next returns when the first timer fires. A poll waits for the retry.
func (r *record) next() instant {
	at, failing := never, r.find(retry) >= 0
	for _, t := range r.timers {
		if t.name != missed && (!t.repeats || !failing) {
			at = min(at, t.at)
		}
	}
	return at
}

// serve fires the timers that are due at now, and returns their causes. Unless a real run has started, it leaves
// the real deadlines among them as missed, and tells each one's cause to lose, which may otherwise be nil.
func (r *record) serve(now instant, lose func(Cause)) (c causes) {
	c.event, r.event = r.event, false
	kept := r.timers[:0]
	for _, t := range r.timers {
		if t.at > now || t.name == missed {
			kept = append(kept, t)
			continue
		}
		switch t.name {
		case asked:
		case reset:
			c.event = true
		case echo:
			c.echo = true
		case retry:
			c.retry = true
		default:
			c.deadline = true
		}
		switch {
		case t.real && !r.running:
			cause := min(t.cause, ByEvent)
			lose(cause)
			kept = append(kept, timer{name: missed, at: now, cause: cause})
		case t.repeats && !t.real:
			t.at = later(now, r.period-(now-t.at)%r.period)
			kept = append(kept, t)
		}
	}
	r.timers = kept
	return c
}

// blame notes the cause on each deadline that the stock queue lacks. The first cause stays, unless an error
// follows: a run that succeeds might have asked for the deadline again.
func (r *record) blame(cause Cause) {
	for i := range r.timers {
		if t := &r.timers[i]; t.real && t.at != r.stockAt && (t.cause == unblamed || cause == ByError) {
			t.cause = cause
		}
	}
}

// dropped counts the deadlines that the stock queue has given up, and whose time is still to come.
func (r *record) dropped(now instant) (n int64) {
	for _, t := range r.timers {
		if t.real && t.cause != unblamed && t.at > now && t.at != never {
			n++
		}
	}
	return n
}

// quiet reports whether neither queue has anything in hand for the key.
func (r *record) quiet() bool {
	return !r.running && !r.failing && r.limited == 0 && r.dueSince == never && r.stockAt == never && r.next() == never
}

// waitingSince returns when the key began to wait for a worker, or never. A slow key does not count, as isolation would give it none.
func (r *record) waitingSince() instant {
	if r.running || r.slow {
		return never
	}
	return max(r.dueSince, r.since)
}
