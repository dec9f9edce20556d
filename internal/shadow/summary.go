package shadow

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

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

// maxExamples is how many keys are kept for each Cause.
const maxExamples = 5

// A Summary is what a Tracker has seen so far.
type Summary struct {
	Name     string
	Stock    Stock
	Watched  time.Duration
	ShutDown bool

	Runs      int64 // the stock queue's
	ExtraRuns int64 // wakeq's, less the stock queue's
	Lost      [Causes]Loss
	SetAgain  int64 // deadlines that were dropped, and set again before their time
	Dropped   int64 // deadlines that were dropped, and whose time is still to come
	Skipped   int64 // calls on keys for which there was no room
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

type example[K comparable] struct {
	key      K
	due, ran instant
}

// lose counts a deadline that has passed with no run.
func (t *Tracker[K]) lose(key K, d deadline) {
	t.summary.Lost[d.cause].Deadlines++

	all := slices.DeleteFunc(t.examples[d.cause], func(e example[K]) bool { return e.key == key })
	all = append(all, example[K]{key, d.at, never})
	slices.SortStableFunc(all, func(a, b example[K]) int { return cmp.Compare(b.due, a.due) })
	t.examples[d.cause] = all[:min(len(all), maxExamples)]
}

// ranLate counts the first run after a lost deadline.
func (t *Tracker[K]) ranLate(key K, d deadline, now instant) {
	loss, late := &t.summary.Lost[d.cause], now-d.at
	loss.RanLate++
	loss.LateSeconds += late.Seconds()
	loss.Latest = max(loss.Latest, late)
	for i, e := range t.examples[d.cause] {
		if e.key == key && e.due == d.at {
			t.examples[d.cause][i].ran = now
		}
	}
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

func (t *Tracker[K]) snapshot() (s Summary, examples [Causes][]example[K]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.catchUp()
	for cause, all := range t.examples {
		examples[cause] = slices.Clone(all)
	}
	return t.summary, examples
}

// Summary returns the counts as of now, or as of ShutDown. It walks every key.
func (t *Tracker[K]) Summary() Summary {
	// A key's String method is the user's code, and so runs without the lock.
	s, examples := t.snapshot()
	for cause, all := range examples {
		for _, e := range all {
			s.Lost[cause].Examples = append(s.Lost[cause].Examples, Example{
				Key:     fmt.Sprint(e.key),
				Due:     t.epoch.Add(e.due),
				RanLate: e.ran != never,
				Late:    min(e.ran, s.Watched) - e.due,
			})
		}
	}
	return s
}

func (t *Tracker[K]) isShutDown() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.summary.ShutDown
}
