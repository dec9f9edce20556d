package model

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

// Work is queue.Work for the model.
type Work struct {
	Key      string
	Reason   Set
	Priority int
	Hot      bool
}

// A Run goes from a hand-out to its Done or Finish.
type Run struct {
	Interrupted, Ended bool

	reason     Set
	priority   int
	since      time.Duration
	retryAsked bool
	deadlines  Set // the triggers that have been given one, later than now, during the run

	slowAt        time.Duration
	slow, overran bool
	extra         bool // a further worker has it

	timed bool
	low   [inGroup + 1]bool // by depth
}

// Run returns the key's run in progress, which goes on changing, or nil.
func (m *Model) Run(key string) *Run { return m.facts(key).run }

// Next hands out the key whose turn it is, if any may start. The hint is the key that the
// queue has chosen, or "", and counts only where the rules leave a choice. With anyOrder,
// they always leave the order open.
func (m *Model) Next(hint string, anyOrder bool) (w Work, ok bool) {
	r := &Run{extra: m.noRoom(), timed: m.ranked}
	f := m.choose(hint, anyOrder, r)
	if f == nil {
		return w, false
	}
	w = Work{f.key, f.pending() | f.carried, f.priority, f.hotEvent}
	c := Change{
		Key: f.key, From: queue.Ready, To: queue.Running, Priority: w.Priority, FromPriority: w.Priority, At: m.now,
		Reason: w.Reason, Hot: w.Hot, Waited: since(m.now, f.dueSince), Fired: len(f.firings) > 0,
	}
	if c.Fired {
		c.Late = since(m.now, f.firedSince)
	}
	if f.fired()&^m.cfg.Gated == 0 {
		m.takeToken(f)
	}
	f.dropEvents()
	f.firings, f.carried = f.firings[:0], 0
	for i := range f.timers {
		f.timers[i].setIn = false
	}
	f.run, r.reason, r.priority, r.since = r, w.Reason, w.Priority, m.now
	r.slowAt, r.slow = Later(m.now, m.cfg.Slow.After), m.needsRoom(f.lane())
	m.deserted, f.shortChanged = false, false
	m.countRunForWaits(f)
	m.start(m.groups[f.group])
	m.settle(f)
	m.log[len(m.log)-1] = c
	return w, true
}

// interrupt is called for an event, or a deadline of now, that no gate holds.
func (m *Model) interrupt(f *facts, trigger Trigger) {
	if f.run != nil && trigger&m.cfg.Interrupts != 0 {
		f.run.Interrupted = true
	}
}

func (m *Model) end(f *facts, succeeded bool, err error) {
	r, g := f.run, m.groups[f.group]
	f.run, r.Ended = nil, true
	g.running--
	m.charge(g, r)
	m.judge(f, r)
	m.releaseWaits(f, succeeded)
	m.settle(f)
	m.review(g)
	c := &m.log[len(m.log)-1]
	c.Ran, c.Err = since(m.now, r.since), err
}

// Done is Queue.Done.
func (m *Model) Done(key string) (panics bool) {
	f := m.facts(key)
	if f.run == nil {
		return key == m.lastFinished
	}
	if key == m.lastFinished {
		m.lastFinished = ""
	}
	m.end(f, !f.run.retryAsked && !f.run.Interrupted, nil)
	return false
}

// Succeed is Queue.Finish with no error.
func (m *Model) Succeed(key string) {
	f := m.facts(key)
	if f.run == nil {
		return
	}
	if !f.run.retryAsked {
		f.dropTimer(OnRetry)
		f.dropFirings(OnRetry)
	}
	if f.timer(OnRetry) == nil && f.firing(OnRetry) == nil {
		f.failures = 0
	}
	m.lastFinished = key
	m.end(f, true, nil)
}

// Fail is Queue.FinishWithPriority with an error. A nil priority is the run's.
func (m *Model) Fail(key string, err error, priority *int) {
	f := m.facts(key)
	r := f.run
	if r == nil {
		return
	}
	if priority == nil {
		priority = &r.priority
	}
	switch x := f.firing(OnRetry); {
	case r.Interrupted && f.state == queue.Dirty:
		switch {
		case f.events != 0:
		case f.fired()&^m.cfg.Gated == 0 && m.cfg.Gated&OnRetry == 0:
			f.events, f.eventPriority = OnRetry, r.priority
		default:
			m.fire(f, m.now, firing{OnRetry, r.priority, true})
		}
		f.floor = r.priority
	case m.cfg.ReplaceRetry && r.retryAsked && (x != nil || f.timer(OnRetry) != nil):
	case m.cfg.ReplaceRetry:
		f.dropFirings(OnRetry)
		m.retry(f, *priority, m.When(key))
	default:
		if x != nil && !x.setIn {
			f.dropFirings(OnRetry)
		}
		if f.timer(OnRetry) == nil {
			m.retry(f, *priority, m.When(key))
		}
	}
	m.endInFailure(f, err)
}

func (m *Model) endInFailure(f *facts, err error) {
	f.carried |= f.run.reason
	m.lastFinished = f.key
	m.refuse(f, OnRetry)
	m.end(f, false, err)
}

// refuse notes a running key's wish for a retry that comes too late.
func (m *Model) refuse(f *facts, trigger Trigger) {
	f.shortChanged = f.shortChanged || m.closed && f.run != nil && trigger == OnRetry
}

// RetryAfter is Queue.Finish with an error that carries the delay d.
func (m *Model) RetryAfter(key string, err error, d time.Duration) {
	f := m.facts(key)
	if f.run == nil || d <= 0 {
		m.Fail(key, err, nil)
		return
	}
	f.dropFirings(OnRetry)
	if !m.closed {
		if !f.hold.armed() || f.hold.when < Later(m.now, d) {
			f.hold = m.alarmAt(Later(m.now, d))
		}
		m.arm(f, OnRetry, f.run.priority, d, true)
	}
	m.endInFailure(f, err)
}

// Retry is the half of Queue.AddRateLimited that follows When.
func (m *Model) Retry(key string, d time.Duration) {
	f, priority := m.facts(key), 0
	if f.run != nil {
		priority = f.run.priority
	}
	if m.retry(f, priority, d); d <= 0 && !m.closed && !m.holdsFiring(f, OnRetry) {
		m.interrupt(f, OnRetry)
	}
	m.settle(f)
}

func (m *Model) retry(f *facts, priority int, d time.Duration) {
	switch replace := m.cfg.ReplaceRetry && f.run != nil; {
	case m.closed:
		m.refuse(f, OnRetry)
	case d > 0:
		f.noteDeadline(OnRetry)
		m.arm(f, OnRetry, priority, d, replace)
	default:
		if replace {
			f.retract(OnRetry)
			f.dropTimer(OnRetry)
		}
		f.ask(OnRetry)
		m.fire(f, m.now, firing{OnRetry, priority, f.run != nil})
	}
}

// When counts a failure, and returns the delay of its retry.
func (m *Model) When(key string) time.Duration {
	f := m.facts(key)
	earlier := f.failures
	f.failures++
	if delays := m.cfg.Delays; delays != nil {
		return delays[min(earlier, len(delays)-1)]
	}
	d := 5 * time.Millisecond
	for range earlier {
		d = min(2*d, 1000*time.Second)
	}
	return d
}

// Forget is Queue.Forget.
func (m *Model) Forget(key string) { m.facts(key).failures = 0 }
