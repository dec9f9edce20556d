package machine

import (
	"slices"
	"time"
)

// A run is the facts of a key that last from its hand-out to its Done.
type run struct {
	priority int
	start    Time        // known only while measuring
	cancel   func(error) // ends its contexts; or nil
	slot     int32
	group    groupID // that it counts against
	reason   Set

	events, fired Set // that it serves: its reason without what a failure has carried over

	retryAsked  bool // someone has asked for a retry during the run
	retryArmed  bool // and that set the timer's time
	retryFired  bool // and that has fired
	interrupted bool
}

// Runs returns the number of running keys.
func (m *Machine[K]) Runs() int { return len(m.runs) }

// RunAt describes one of the runs, which are numbered from 0 in no order.
func (m *Machine[K]) RunAt(i int) (key K, reason Set, start Time) {
	r := &m.runs[i]
	return m.keys.At(r.slot).Key, r.reason, r.start
}

// Retry asks for a run after d, on the retry timer, with the priority of the
// key's run or else 0.
func (m *Machine[K]) Retry(now Time, key K, d time.Duration) {
	e := m.find(now, key, true)
	if e.record == nil {
		return
	}
	priority := 0
	if e.running() {
		priority = m.runs[e.next].priority
	}
	if m.retry(&e, priority, d); d <= 0 {
		m.interruptByFiring(&e, OnRetry)
	}
	m.settle(&e)
}

func (m *Machine[K]) retry(e *entry, priority int, d time.Duration) {
	c, policy := Cause{OnRetry, priority}, Earliest
	if m.cfg.ReplaceRetry && e.running() {
		policy = Replace
	}
	if d > 0 {
		m.after(e, c, d, policy)
		return
	}
	if policy == Replace {
		m.disarm(e, OnRetry)
		m.retract(e, OnRetry)
	}
	m.recordFiring(e, c, m.now)
	if e.running() {
		r := &m.runs[e.next]
		r.retryAsked, r.retryFired = true, true
	}
}

// noteRetryAsked notes a request for the trigger's timer, and whether it set the time.
func (m *Machine[K]) noteRetryAsked(e *entry, t TriggerID, moved bool) {
	if t == OnRetry && e.running() {
		r := &m.runs[e.next]
		r.retryAsked, r.retryArmed = true, r.retryArmed || moved
	}
}

// A Run is a running key, found so that its run can be ended. No other change
// may come between the two.
type Run struct {
	e entry
}

// FindRun returns key's run, and false if it is not running.
func (m *Machine[K]) FindRun(now Time, key K) (Run, bool) {
	e := m.find(now, key, false)
	return Run{e}, e.record != nil && e.running()
}

// RunPriority returns the priority that the run was handed out with.
func (m *Machine[K]) RunPriority(r Run) int { return m.runs[r.e.next].priority }

// Done ends key's run, if it has one. That has succeeded unless it has asked for a retry or
// was interrupted. An error changes nothing but what observers are told.
func (m *Machine[K]) Done(now Time, key K, err error) {
	e := m.find(now, key, false)
	if e.record == nil || !e.running() {
		return
	}
	outcome := Succeeded
	switch run := &m.runs[e.next]; {
	case run.interrupted:
		outcome = Interrupted
	case run.retryAsked || err != nil:
		outcome = Failed
	}
	m.end(&e, outcome, err)
}

// Succeed ends the run, and drops any retry that was not asked for during it.
// With an error it gives up instead: observers are told of a failure, and waiters of a success.
func (m *Machine[K]) Succeed(r Run, err error) {
	e := &r.e
	if !m.runs[e.next].retryAsked {
		m.disarm(e, OnRetry)
		e.fired &^= OnRetry.bit()
	}
	m.end(e, Succeeded, err)
}

// CountsAsFailure reports whether Fail would set a retry, and so needs a delay for it.
func (m *Machine[K]) CountsAsFailure(r Run) bool {
	run, armed := &m.runs[r.e.next], m.isArmed(r.e.record, OnRetry)
	switch {
	case run.interrupted && r.e.state == Dirty:
		return false
	case m.cfg.ReplaceRetry:
		return !run.retryAsked || !armed && !r.e.fired.has(OnRetry)
	}
	return !armed
}

// Fail ends the run and carries its Reason over to the next. If that CountsAsFailure,
// it asks for a retry after d.
func (m *Machine[K]) Fail(r Run, err error, priority int, d time.Duration) {
	e := &r.e
	run, counts, outcome := m.runs[e.next], m.CountsAsFailure(r), Failed
	switch {
	case run.interrupted && e.state == Dirty:
		m.resume(e, run.priority)
		outcome = Interrupted
	case !run.retryFired && (counts || !m.cfg.ReplaceRetry):
		e.fired &^= OnRetry.bit() // an older retry: serving it would run slow failures back to back
	}
	if counts && !m.closed {
		m.retry(e, priority, d)
	}
	m.needSide(e).carried = run.reason
	m.end(e, outcome, err)
}

func (m *Machine[K]) end(e *entry, outcome Outcome, err error) {
	r := &m.runs[e.next]
	start := r.start
	if r.cancel != nil {
		r.cancel(nil)
		r.cancel = nil
	}
	if r.group != noGroup {
		m.group(r.group).running--
		m.touch(r.group)
	}
	if m.awaited.Len() > 0 {
		m.noteProgress(e.slot, outcome == Succeeded)
	}
	if outcome == Succeeded && err != nil {
		outcome = Failed
	}

	n := len(m.runs) - 1
	if last := &m.runs[n]; r != last {
		*r, last.cancel = *last, nil
		m.keys.At(r.slot).Val.next = e.next
	}
	if m.runs = m.runs[:n]; cap(m.runs) > 8*n+4096 {
		m.runs = slices.Clone(m.runs)
	}
	e.links = links{}
	if m.settle(e); m.logging {
		c := &m.changes[len(m.changes)-1]
		c.Since, c.Outcome, c.Err = start, outcome, err
	}
}
