package machine

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/order"
)

// A run is the facts of a key that last from its hand-out to its Done.
type run struct {
	priority int
	start    Time // known only while measuring, or if it has an account
	due      Time // when its key became due; known only while measuring
	slot     int32
	group    order.Group // that it counts against
	reason   Set

	events, fired Set // that it serves: its reason without what a failure has carried over

	retry       retryStage
	interrupted bool
	account     order.Account
}

// A retryStage is how far a retry that was asked for during a run has come.
type retryStage uint8

const (
	retryAsked retryStage = 1 + iota
	retryArmed            // the request has set the timer's time
	retryFired
)

func (r *run) hasAskedRetry() bool { return r.retry >= retryAsked }

// run returns that of a running key, which is in no list, and so has room for its index there.
func (m *Machine[K]) run(slot int32) *run { return &m.runs[*m.limits.Order.Spare(slot)] }

// asked returns the triggers that have been given a deadline for a running key during its run. They are stored beside its index.
func (m *Machine[K]) asked(slot int32) Set { return Set(*m.limits.Order.SecondSpare(slot)) }

func (m *Machine[K]) noteAsked(slot int32, t TriggerID) {
	*m.limits.Order.SecondSpare(slot) |= int32(t.bit())
}

// Runs returns the number of running keys.
func (m *Machine[K]) Runs() int { return len(m.runs) }

// RunsNeedTime is NeedsTime for a call that starts or ends a run.
func (m *Machine[K]) RunsNeedTime() bool { return m.needsTime || m.limits.Order.Timed() }

// RunAt describes one of the runs, which are numbered from 0 in no order.
func (m *Machine[K]) RunAt(i int) (key K, reason Set, start Time, slow bool) {
	r := &m.runs[i]
	return m.keys.At(r.slot).Key, r.reason, r.start, m.timesRuns() && m.timed[i].Slow
}

// Retry asks for a run after d, on the retry timer, with the priority of the
// key's run or else 0.
func (m *Machine[K]) Retry(now Time, key K, d time.Duration) {
	e := m.find(now, key, true)
	if e.record == nil {
		m.refuseRetry(key)
		return
	}
	priority := 0
	if e.running() {
		priority = m.run(e.slot).priority
	}
	m.retry(&e, priority, d)
	if d <= 0 {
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
	if m.stock {
		m.claim(e, priority, true)
	}
	m.recordFiring(e, c, m.now)
	if e.running() {
		m.run(e.slot).retry = retryFired
	}
}

// noteRetryAsked notes a request for the retry timer, and whether it set the time.
func (m *Machine[K]) noteRetryAsked(e *entry, moved bool) {
	if !e.running() {
		return
	}
	r, stage := m.run(e.slot), retryAsked
	if moved {
		stage = retryArmed
	}
	r.retry = max(r.retry, stage)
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

// Hash returns that of a key.
func (m *Machine[K]) Hash(key K) uint32 { return m.keys.Hash(key) }

// HashOf returns that of a run's key, which is known already.
func (m *Machine[K]) HashOf(r Run) uint32 { return m.keys.At(r.e.slot).Hash() }

// Retrying reports whether a retry has been asked for during the run, and the key still has one.
func (m *Machine[K]) Retrying(r Run) bool {
	return m.run(r.e.slot).hasAskedRetry() && (m.isArmed(r.e.record, OnRetry) || r.e.fired.has(OnRetry))
}

// Done ends key's run, and reports whether it had one. That has succeeded unless it has asked for a retry or
// was interrupted. An error changes nothing but what observers are told.
func (m *Machine[K]) Done(now Time, key K, err error) bool {
	e := m.find(now, key, false)
	if e.record == nil || !e.running() {
		return false
	}
	run, outcome := m.run(e.slot), Succeeded
	switch {
	case run.interrupted:
		outcome = Interrupted
	case run.hasAskedRetry() || err != nil:
		outcome = Failed
	}
	m.end(&e, run, outcome, err)
	return true
}

// Succeed ends the run, and drops any retry that was not asked for during it.
// With an error it gives up instead: observers are told of a failure, and waiters of a success.
func (m *Machine[K]) Succeed(r Run, err error) {
	e, run := &r.e, m.run(r.e.slot)
	if !run.hasAskedRetry() {
		m.disarm(e, OnRetry)
		e.fired &^= OnRetry.bit()
	}
	m.end(e, run, Succeeded, err)
}

// A Failure is a Run that is to end with an error.
type Failure struct {
	Run
	Counts bool // Fail will set a retry

	// Of that retry, for the caller to fill in or change.
	Delay    time.Duration
	Priority int
	Asked    bool // the error has asked for the delay, which so counts and holds the key too
}

// FindFailure is FindRun for Fail.
func (m *Machine[K]) FindFailure(now Time, key K) (f Failure, ok bool) {
	f.Run, ok = m.FindRun(now, key)
	if !ok {
		return f, false
	}
	e := &f.e
	run := m.run(e.slot)
	switch {
	case run.interrupted && e.state() == Dirty:
	case m.cfg.ReplaceRetry:
		f.Counts = !m.Retrying(f.Run)
	default:
		f.Counts = !m.isArmed(e.record, OnRetry)
	}
	f.Priority = run.priority
	return f, true
}

// Fail ends the run, and carries its Reason over to the next.
func (m *Machine[K]) Fail(f *Failure, err error) {
	e := &f.e
	run, outcome := m.run(e.slot), Failed
	switch {
	case f.Asked:
		e.fired &^= OnRetry.bit()
	case run.interrupted && e.state() == Dirty:
		m.keepWork(e, run.priority)
		outcome = Interrupted
	case run.retry != retryFired && (f.Counts || !m.cfg.ReplaceRetry):
		e.fired &^= OnRetry.bit() // an older retry: serving it would run slow failures back to back
	}
	switch {
	case m.closed:
		e.flags |= isUnserved
	case f.Asked:
		until := m.now.Add(f.Delay)
		if hold := m.extra(m.side(e.record), OnHold.extraID()); hold == nil || hold.when < until {
			m.closeGate(e, OnHold, until)
		}
		m.after(e, Cause{OnRetry, f.Priority}, f.Delay, Replace)
	case f.Counts:
		m.retry(e, f.Priority, f.Delay)
	}
	m.needSide(e).carried = run.reason
	m.end(e, run, outcome, err)
}

func (m *Machine[K]) end(e *entry, r *run, outcome Outcome, err error) {
	start := r.start
	if m.timesRuns() {
		m.judgeRun(e)
	}
	if r.account != 0 {
		if invariants.Enabled {
			invariants.Must(m.now != Unread && r.start != Unread, "a run that is timed has read the clock")
		}
		m.limits.Order.Charge(r.group, r.account, m.now.Since(r.start))
	}
	if r.group != order.NoGroup {
		m.limits.End(r.group)
	}
	if e.flags&isWatched != 0 && outcome == Succeeded {
		m.notify(e, RunSucceeded)
	} else if e.flags&isWatched != 0 {
		m.notify(e, RunFailed)
	}

	n := len(m.runs) - 1
	if last := &m.runs[n]; r != last {
		*r = *last
		*m.limits.Order.Spare(r.slot) = *m.limits.Order.Spare(e.slot)
	}
	m.runs = m.runs[:n]
	if cap(m.runs) > 8*n+4096 {
		m.runs, m.timed = slices.Clone(m.runs), slices.Clone(m.timed)
	}
	e.flags &^= isRunning
	m.settle(e)
	if m.logging {
		if outcome == Succeeded && err != nil {
			outcome = Failed
		}
		c := &m.changes[len(m.changes)-1]
		c.Since, c.Outcome, c.Err = start, outcome, err
	}
}
