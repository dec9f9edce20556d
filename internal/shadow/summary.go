package shadow

import "time"

// A Cause is why the stock queue dropped a deadline.
type Cause uint8

// The causes, and their number.
const (
	ByError          Cause = iota // a run failed, or its retry took the timer
	ByRateLimit                   // a rate-limited add took the timer, and no failure was seen
	ByEmptyResult                 // an event ran the key, and the run asked for nothing
	ByNearerDeadline              // a deadline that wakeq keeps on another timer took it
	ByEvent                       // an event ran the key before a handler's delayed add
	Causes
)

// A Summary is what a Tracker has seen so far.
type Summary struct {
	Config
	Watched  time.Duration
	ShutDown bool

	Runs      int64 // the stock queue's
	ExtraRuns int64 // wakeq's, less the stock queue's, apart from SavedRuns
	SavedRuns int64 // by making a loop's empty echoes wait
	Lost      [Causes]Loss
	Slight    int64 // deadlines that were lost, but whose key ran within a second; not in Lost
	SetAgain  int64 // deadlines that were dropped, and set again before their time
	Dropped   int64 // deadlines that were dropped, and whose time is still to come
	Skipped   int64 // calls on keys for which there was no room
	Crowding  Crowding
}

// Crowding is what isolation would be worth. It is zero where the number of workers is not known.
type Crowding struct {
	For      time.Duration // how long every worker was in a slow run while other keys waited
	SlowKeys int           // how many keys the latest of those runs were for
	Keys     []SlowKey     // those that held workers longest, the worst first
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
