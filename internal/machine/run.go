package machine

import (
	"math"
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/table"
)

// A run is the facts of a key that last from its hand-out to its Done.
type run struct {
	slot     int32
	reason   Set
	priority int
	start    Time

	retryAsked bool // someone has asked for a retry during the run
	retryArmed bool // and that set the timer's time
	retryFired bool // and that has fired
}

// Work is what a hand-out tells the worker.
type Work[K comparable] struct {
	Key      K
	Reason   Set
	Priority int
	Hot      bool
}

// Choose returns the slot of the key to hand out next, for Take and Preview,
// which must follow with no other change between. It reports false if no key is
// Ready after one batch of overdue alarms.
func (m *Machine[K]) Choose(now Time) (slot int32, ok bool) {
	m.now = now
	behind := m.Behind(now)
	if behind {
		m.keepUp()
	}
	for m.counts[Ready] > 0 {
		slot = m.ready.next
		if m.order != nil {
			m.Sort()
			slot = m.order.first()
		}
		if !behind || !m.overdue(slot) {
			return slot, true
		}
		m.ring(slot)
	}
	return 0, false
}

// describe fills in the Work of a Ready key.
func (m *Machine[K]) describe(c *table.Cell[K, record], w *Work[K]) {
	r := &c.Val
	w.Key, w.Reason, w.Priority = c.Key, r.events|r.fired, int(r.priority[ofKey])
	if s := m.side(r); s != nil {
		w.Reason, w.Priority, w.Hot = w.Reason|s.carried, s.priority[ofKey], s.hotEvent
	}
}

// Take hands out the chosen key, and describes it in the zero Work w. It logs no Change: Preview has told of it.
//
// With a throttle it depends on the time that Choose was given.
func (m *Machine[K]) Take(slot int32, w *Work[K]) {
	c := m.keys.At(slot)
	e := entry{&c.Val, slot, math.MinInt}
	m.describe(c, w)
	if m.takes++; m.takes%WarmBatch == 0 && m.large() {
		m.warmNext()
	}
	if m.order != nil {
		m.order.served()
	}
	if m.cfg.Refill > 0 && e.fired == 0 && !m.closed {
		m.takeToken(m.spill(&e))
	}
	m.unlink(e.record)
	m.counts[Ready]--
	m.counts[Running]++
	e.state, e.events, e.fired = Running, 0, 0
	e.links = links{prev: isRunning, next: int32(len(m.runs))}
	m.runs = append(m.runs, run{})
	r := &m.runs[e.next]
	r.slot, r.reason, r.priority, r.start = slot, w.Reason, w.Priority, m.now
	if s := m.side(e.record); s != nil {
		s.carried = 0
		m.settle(&e)
	}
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
	m.retry(&e, priority, d)
	m.settle(&e)
}

func (m *Machine[K]) retry(e *entry, priority int, d time.Duration) {
	c := Cause{OnRetry, priority}
	if d > 0 {
		m.after(e, c, d, false)
		return
	}
	m.firing(e, c, m.now)
	if e.running() {
		r := &m.runs[e.next]
		r.retryAsked, r.retryFired = true, true
	}
}

// asked notes a request for the trigger's timer, and whether it set the time.
func (m *Machine[K]) asked(e *entry, t TriggerID, moved bool) {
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

// RetryArmed reports whether the key's retry timer is armed.
func (m *Machine[K]) RetryArmed(r Run) bool {
	_, armed := m.timer(&r.e, OnRetry)
	return armed
}

// Done ends the run.
func (m *Machine[K]) Done(r Run) {
	e := &r.e
	m.ended = m.runs[e.next].start
	n := len(m.runs) - 1
	if int(e.next) != n {
		m.runs[e.next] = m.runs[n]
		m.keys.At(m.runs[n].slot).Val.next = e.next
	}
	if m.runs = m.runs[:n]; cap(m.runs) > 8*n+4096 {
		m.runs = slices.Clone(m.runs)
	}
	e.links = links{}
	m.settle(e)
}

// Succeed ends the run, and drops any retry that was not asked for during it.
func (m *Machine[K]) Succeed(r Run) {
	if e := &r.e; !m.runs[e.next].retryAsked {
		m.disarm(e, OnRetry.bit())
		e.fired &^= OnRetry.bit()
	}
	m.Done(r)
}

// Fail ends the run and carries its Reason over to the next. Unless the retry
// timer is armed, it asks for a retry after d.
func (m *Machine[K]) Fail(r Run, priority int, d time.Duration) {
	e := &r.e
	run := m.runs[e.next]
	if !run.retryFired {
		e.fired &^= OnRetry.bit() // an older retry: serving it would run slow failures back to back
	}
	if !m.closed && !m.RetryArmed(r) {
		m.retry(e, priority, d)
	}
	m.spill(e).carried = run.reason
	m.Done(r)
}
