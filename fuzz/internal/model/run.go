package model

import (
	"maps"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// Work is queue.Work for the model.
type Work struct {
	Key      string
	Reason   []string // sorted
	Priority int
	Hot      bool
}

// Next hands out the key whose turn it is, unless none is Ready or Pace refuses.
// The hint is the key that the queue has chosen, and counts only where the order is
// open. With anyOrder, it always is.
func (m *Model) Next(hint string, anyOrder bool) (w Work, ok bool) {
	if len(m.line) == 0 || !m.charge() {
		return w, false
	}
	key := hint
	if !anyOrder || !slices.Contains(m.line, key) {
		key = m.choose(hint)
	}
	f := m.keys[key]
	w = Work{key, sorted(slices.AppendSeq(f.pending(), maps.Keys(f.carried))), f.priority, f.hotEvent}
	c := Change{
		Key: key, From: queue.Ready, To: queue.Running, Priority: w.Priority, FromPriority: w.Priority, At: m.now,
		Reason: w.Reason, Hot: w.Hot, Waited: since(m.now, f.dueSince), Fired: len(f.firings) > 0,
	}
	if c.Fired {
		c.Late = since(m.now, f.firedSince)
	}
	m.change(key, func(f *facts) {
		if len(f.firings) == 0 {
			m.takeToken(f)
		}
		f.dropEvents()
		clear(f.firings)
		clear(f.carried)
		for trigger, t := range f.timers {
			t.setIn = false
			f.timers[trigger] = t
		}
		f.run = &run{reason: w.Reason, priority: w.Priority, since: m.now}
	})
	m.log[len(m.log)-1] = c
	return w, true
}

// Done is Queue.Done.
func (m *Model) Done(key string) {
	m.change(key, func(f *facts) { f.run = nil })
}

// Succeed is Queue.Finish with no error.
func (m *Model) Succeed(key string) {
	m.change(key, func(f *facts) {
		if f.run == nil {
			return
		}
		m.Forget(key)
		if !f.run.retryAsked {
			delete(f.timers, retry)
			delete(f.firings, retry)
		}
		f.run = nil
	})
}

// Fail is Queue.FinishWithPriority with an error. A nil priority is the run's.
func (m *Model) Fail(key string, priority *int) {
	m.change(key, func(f *facts) {
		if f.run == nil {
			return
		}
		if priority == nil {
			priority = &f.run.priority
		}
		if !f.firings[retry].setIn {
			delete(f.firings, retry)
		}
		if !f.timers[retry].armed() {
			m.retry(f, *priority, m.When(key))
		}
		for _, trigger := range f.run.reason {
			f.carried[trigger] = true
		}
		f.run = nil
	})
}

// Retry is the half of Queue.AddRateLimited that follows When.
func (m *Model) Retry(key string, d time.Duration) {
	m.change(key, func(f *facts) {
		priority := 0
		if f.run != nil {
			priority = f.run.priority
		}
		m.retry(f, priority, d)
	})
}

func (m *Model) retry(f *facts, priority int, d time.Duration) {
	switch {
	case m.closed:
	case d > 0:
		m.arm(f, retry, priority, d, false)
	default:
		f.ask(retry)
		f.fire(retry, m.now, firing{priority, f.run != nil})
	}
}

// When counts a failure, and returns the delay of its retry.
func (m *Model) When(key string) time.Duration {
	earlier := m.failures[key]
	m.failures[key]++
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
func (m *Model) Forget(key string) { delete(m.failures, key) }
