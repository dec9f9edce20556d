package shadow

import "time"

// A Cause is why the stock queue dropped a deadline.
type Cause uint8

// The causes, and their number.
const (
	ByError          Cause = iota // a retry took the timer, or the run failed
	ByEmptyResult                 // an event ran the key, and the run asked for nothing
	ByNearerDeadline              // a deadline that wakeq keeps on another timer took it
	ByEvent                       // an event ran the key before a handler's delayed add
	Causes
)

// A Summary is what a Tracker has seen so far.
type Summary struct {
	Name     string
	Stock    Stock
	Swap     string // what the queue is compared with, if that is not the usual one for its Stock
	Watched  time.Duration
	ShutDown bool

	Runs      int64 // the stock queue's
	ExtraRuns int64 // wakeq's, less the stock queue's
	Lost      [Causes]Loss
	Slight    int64 // deadlines that were lost, but whose key ran within a second; not in Lost
	SetAgain  int64 // deadlines that were dropped, and set again before their time
	Dropped   int64 // deadlines that were dropped, and whose time is still to come
	Skipped   int64 // calls on keys for which there was no room
	Crowding  Crowding
}

// Crowding is what isolation would be worth. It is zero where the number of workers is not known.
type Crowding struct {
	Workers   int
	SlowAfter time.Duration
	For       time.Duration // how long every worker was in a slow run while other keys waited
	SlowKeys  int           // how many keys the latest of those runs were for
	Keys      []SlowKey     // those that held workers longest, the worst first
}

// A SlowKey is one whose runs have kept others waiting.
type SlowKey struct {
	Key  string
	Runs int64
	Held time.Duration // a worker, during Crowding.For
}

// A Loss is the deadlines that passed with no run, for one Cause.
type Loss struct {
	Deadlines   int64
	RanLate     int64         // those whose key has run since
	LateSeconds float64       // the sum of the times from those to that run
	Latest      time.Duration // and the longest
	Examples    []Example     // the most recent, newest first, each key once
}

// An Example is one lost deadline.
type Example struct {
	Key     string
	Due     time.Time
	RanLate bool
	Late    time.Duration // until the next run, or until the Summary if there was none
}

// catchUp brings every key up to date.
func (t *Tracker[K]) catchUp() {
	if t.summary.ShutDown {
		return
	}
	now := t.clock.Since(t.epoch)
	t.summary.Watched, t.summary.Dropped = now, 0
	for key, r := range t.keys {
		t.advance(key, r, now)
		for _, d := range r.pending {
			if d.dropped && d.settled {
				t.summary.Dropped++
			}
		}
	}
}

func (t *Tracker[K]) snapshot() (Summary, Losses[K]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.catchUp()
	return t.summary, t.losses
}

// Summary returns the counts as of now, or as of ShutDown. It walks every key.
func (t *Tracker[K]) Summary() Summary {
	s, losses := t.snapshot()
	losses.Fill(&s, t.epoch)
	return s
}

// IsShutDown reports whether ShutDown has been called.
func (t *Tracker[K]) IsShutDown() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.summary.ShutDown
}
