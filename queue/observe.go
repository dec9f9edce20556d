package queue

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/machine"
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
}

// Measure tells fn of every Transition from now until stop is called, on the terms of
// a callback in [Config]. Waits and runs that began earlier count from the first Measure.
//
// A measured queue spends 16 more bytes on each key. So that fn hears of a deadline
// on time even with every worker stuck, Measure runs one goroutine, until stop or
// shutdown. A callback that panics on that goroutine has no caller, and ends the program.
func (q *Queue[K]) Measure(fn func(Sample[K])) (stop func()) {
	if fn == nil {
		panic("wakeq: Measure's fn is nil")
	}
	m := &meter[K]{fn: fn, signal: make(chan struct{}, 1)}
	q.lock()
	defer q.unlock()
	q.m.Measure(q.clock.read(), true)
	q.meters = append(q.meters, m)
	q.asleep++
	go q.keepTime(m)

	return func() {
		q.lock()
		defer q.unlock()
		if i := slices.Index(q.meters, m); i >= 0 {
			q.meters = slices.Delete(q.meters, i, i+1)
			q.asleep--
			q.m.Measure(0, len(q.meters) > 0)
			m.stopped = true
			q.rouseMeter(m)
		}
	}
}

// A meter is one call of Measure, and its goroutine.
type meter[K comparable] struct {
	fn      func(Sample[K])
	stopped bool

	signal chan struct{} // holds one
	asleep bool
	until  machine.Time // the alarm that it knew of when it fell asleep
	alarm  alarm
}

func (q *Queue[K]) rouseMeter(m *meter[K]) {
	if m.asleep && (m.stopped || q.m.Closed() || q.m.NextAlarm() < m.until) {
		m.asleep = false
		select {
		case m.signal <- struct{}{}:
		default:
		}
	}
}

// keepTime rings the alarms as their times come.
func (q *Queue[K]) keepTime(m *meter[K]) {
	step := func() (sleep, done bool) {
		q.lock()
		defer q.unlock()
		if m.stopped || q.m.Closed() {
			return false, true
		}
		now := q.clock.read()
		q.m.Expire(now)
		m.until = q.m.NextAlarm()
		m.asleep = !q.m.Behind(now) && m.alarm.set(&q.clock, now, m.until)
		return m.asleep, false
	}
	for sleep, done := step(); !done; sleep, done = step() {
		if sleep {
			select {
			case <-m.signal:
			case <-m.alarm.c:
				m.alarm.c = nil
			}
		}
	}
}

// tell reports the machine's log. If a callback panics, the next call reports the rest.
func (q *Queue[K]) tell() {
	for q.m.Untold() {
		q.report(q.m.NextChange())
	}
}

func (q *Queue[K]) report(c *machine.Change[K]) {
	var s Sample[K]
	s.Key, s.From, s.To, s.Priority, s.At = c.Key, State(c.From), State(c.To), c.Priority, q.clock.time(c.At)
	s.FromPriority, s.Reason, s.Hot = c.Was, q.names.reason(c.Reason), c.Hot
	s.Waited, s.Fired, s.Late, s.Ran = c.Waited, c.Fired, c.Late, c.Ran
	c.Work = machine.Work[K]{} // or the log would keep the key alive

	// A hand-out that Observe stops has not happened. Any other Transition has, so
	// the meters hear of it even if Observe then panics.
	handOut := s.From == Ready && s.To == Running
	if handOut && q.cfg.Observe != nil {
		q.cfg.Observe(s.Transition)
	}
	for _, m := range q.meters {
		m.fn(s)
	}
	if !handOut && q.cfg.Observe != nil {
		q.cfg.Observe(s.Transition)
	}
}

func init() {
	hook.Set = func(q any, h hook.Hooks) { q.(interface{ setHooks(hook.Hooks) }).setHooks(h) }
}

func (q *Queue[K]) setHooks(h hook.Hooks) { q.hooks = h }

func (q *Queue[K]) countRetry() {
	if q.hooks.Retry != nil && !q.m.Closed() {
		q.hooks.Retry()
	}
}
