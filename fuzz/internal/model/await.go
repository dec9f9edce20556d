package model

import (
	"slices"

	"github.com/wakeq/wakeq/queue"
)

// A wait is one key that a call of Await or AwaitAll is waiting for. Shutdown leaves it for good.
type wait struct {
	caller int
	key    string
	counts bool // the key's run in progress does
}

func (f *facts) owed() bool { return f.run != nil || f.pending() != 0 || f.timer(OnRetry) != nil }

// Await starts a call of Queue.Await, under a number of the caller's choice.
func (m *Model) Await(caller int, key string) {
	if f := m.facts(key); m.closed || f.owed() {
		m.waits = append(m.waits, wait{caller, key, f.pending() == 0})
	}
}

// AwaitAll starts a call of Queue.AwaitAll.
func (m *Model) AwaitAll(caller int) {
	if m.closed {
		m.waits = append(m.waits, wait{caller: caller})
	}
	for _, f := range m.keys {
		m.Await(caller, f.key)
	}
}

// Awaited reports whether the call has returned, and with what.
func (m *Model) Awaited(caller int) (returned bool, err error) {
	switch {
	case !slices.ContainsFunc(m.waits, func(w wait) bool { return w.caller == caller }):
		return true, nil
	case m.closed:
		return true, queue.ErrShutDown
	}
	return false, nil
}

// EndAwait forgets the call.
func (m *Model) EndAwait(caller int) {
	m.waits = slices.DeleteFunc(m.waits, func(w wait) bool { return w.caller == caller })
}

func (m *Model) countRunForWaits(f *facts) {
	for i := range m.waits {
		if m.waits[i].key == f.key {
			m.waits[i].counts = true
		}
	}
}

func (m *Model) releaseWaits(f *facts, succeeded bool) {
	if len(m.waits) > 0 && !m.closed && (succeeded || !f.owed()) {
		m.waits = slices.DeleteFunc(m.waits, func(w wait) bool { return w.key == f.key && (w.counts || !f.owed()) })
	}
}

// Drained reports whether Queue.Drain has nothing to wait for, how many keys it then finds
// behind a pause, and how many others have gone without a run that they were owed.
func (m *Model) Drained() (returned bool, paused, dropped int) {
	for _, f := range m.keys {
		if f.shortChanged && f.state == queue.Idle {
			dropped++
		}
	}
	s := m.Stats()
	return s.Running == 0 && (m.deserted || m.Exhausted()), s.Ready, dropped
}

// Dismissed reports whether a Next that has found no key hears of the shutdown, and does not wait.
func (m *Model) Dismissed() bool {
	m.deserted = m.Exhausted() && m.Stats().Running == 0
	return m.Exhausted()
}

// Exhausted reports whether the queue has shut down, and every Ready key is behind a pause.
func (m *Model) Exhausted() bool {
	return m.closed && (m.paused || !slices.ContainsFunc(m.groups, func(g *group) bool { return g.ready > 0 && !g.paused }))
}
