package queue

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/internal/series"
)

// A Transition is a change of a key's State or, with From == To, a raise of its priority.
type Transition[K comparable] struct {
	Key      K
	From, To State
	Priority int // the key's priority if it is due, or was until now; otherwise 0
	At       time.Time
}

// A Sample is a Transition with what metrics need to know of it. The one from
// Ready to Running is a hand-out.
type Sample[K comparable] struct {
	Transition[K]
	FromPriority int // the key's priority before, if From is Ready or Dirty

	// Of a hand-out:
	Reason Reason
	Hot    bool          // as in Work
	Waited time.Duration // since the key became due
	Fired  bool          // the run serves a deadline
	Late   time.Duration // since the deadline of the first firing since the key last had none

	// Of the end of a run:
	Ran time.Duration
	Err error // what Finish was given; never printed, as it may hold secrets
}

// Measure tells fn of every Transition from now until stop is called, on the terms of
// a callback in [Config]. Waits and runs that began earlier count from the first Measure.
//
// A measured queue spends up to 16 more bytes on each key, and fewer if few are due. So that fn
// hears of a deadline on time even with every worker stuck, the queue runs one goroutine until the
// last stop, or shutdown. A callback that panics on that goroutine has no caller, and ends the program.
func (q *Queue[K]) Measure(fn func(Sample[K])) (stop func()) {
	if fn == nil {
		panic("wakeq: Measure's fn is nil")
	}
	q.locked(func() {
		q.notifyObservers() // of a burst, which came before
		now := q.clock.read()
		q.meters = append(q.meters, &fn)
		q.watchersChanged(now)
	})
	return func() {
		q.locked(func() {
			q.meters = slices.DeleteFunc(q.meters, func(other *func(Sample[K])) bool { return other == &fn })
			q.watchersChanged(machine.Unread)
		})
	}
}

// watchers hear of the machine's log, beside Config.Observe.
type watchers[K comparable] struct {
	meters []*func(Sample[K]) // one for each call of Measure
	sink   series.Sink        // or nil
	gauges gauges
	calls  calls[K]

	woke          machine.Time // when a spare worker last stopped being blocked, or Unread
	afterShutDown []func()

	// Of the Sample that is being reported, for package hook.
	outcome    machine.Outcome
	sincePause time.Duration
	slot       int32
}

// watchersChanged needs the time only if there is a new one.
func (q *core[K]) watchersChanged(now machine.Time) {
	measured := len(q.meters) > 0 || q.sink != nil
	q.m.Measure(now, measured, len(q.meters) > 0)
	q.keepTime(measured && !q.m.Closed())
	q.burst.allowed = q.mayBurst()
}

// notifyObservers reports the machine's log. If a callback panics, the next call reports the rest.
func (q *core[K]) notifyObservers() {
	for q.m.Unreported() {
		c := q.m.NextChange()
		if len(q.meters) > 0 || q.cfg.Observe != nil {
			q.reportToAll(c)
		} else if q.sink != nil {
			series.Report(q.sink, &c.Change)
		}
		var none K
		c.Key, c.Err = none, nil
	}
}

// reportToAll tells every watcher of a change, even if another panics.
func (q *core[K]) reportToAll(c *machine.KeyChange[K]) {
	if q.calls.book != nil {
		q.noteChange(c)
	}
	s := q.sample(c.Key, &c.Change)
	if c.EndsRun() {
		q.outcome, s.Ran, s.Err = c.Outcome, c.At.Since(c.Since), c.Err
	}
	if q.cfg.Observe != nil {
		defer q.cfg.Observe(s.Transition)
	}
	if q.sink != nil {
		defer series.Report(q.sink, &c.Change)
	}
	reportToMeters(q.meters, &s)
}

func reportToMeters[K comparable](meters []*func(Sample[K]), s *Sample[K]) {
	if len(meters) > 1 {
		defer reportToMeters(meters[1:], s)
	}
	if len(meters) > 0 {
		(*meters[0])(*s)
	}
}

// reportHandOut stops at a panic, as the hand-out then does not happen. So the series, which
// must count it once, come last.
func (q *core[K]) reportHandOut(offer *machine.Offer, w *machine.Work[K]) {
	c := &offer.Change
	if len(q.meters) > 0 || q.cfg.Observe != nil {
		q.sincePause = c.At.Since(offer.Resumed)
		if q.calls.book != nil {
			q.noteHandOut(c, w)
		}
		s := q.sample(w.Key, c)
		s.Reason, s.Hot, s.Waited = q.names.reason(w.Reason), w.Hot, c.At.Since(c.Since)
		if c.Fired {
			s.Fired, s.Late = true, c.At.Since(c.Deadline)
		}
		if q.cfg.Observe != nil {
			q.cfg.Observe(s.Transition)
		}
		for _, fn := range q.meters {
			(*fn)(s)
		}
	}
	if q.sink != nil {
		series.Report(q.sink, c)
		if q.gauges.next == machine.Never && !q.m.Closed() {
			q.gauges.schedule(c.At)
		}
	}
}

func (q *core[K]) sample(key K, c *machine.Change) Sample[K] {
	q.slot = c.Slot
	return Sample[K]{
		Transition:   Transition[K]{Key: key, From: State(c.From), To: State(c.To), Priority: c.Priority, At: q.clock.time(c.At)},
		FromPriority: c.Was,
	}
}
