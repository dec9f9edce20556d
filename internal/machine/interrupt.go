package machine

import "errors"

// ErrInterrupted is the cause that the contexts of an interrupted run end with.
var ErrInterrupted = errors.New("wakeq: run was interrupted")

// interruptByEvent interrupts the key's run, if it has one, unless a gate holds its events.
func (m *Machine[K]) interruptByEvent(e *entry) {
	if closed, _ := m.closedGates(e.record); e.running() && closed == 0 {
		m.interrupt(&m.runs[e.next])
	}
}

// interruptByFiring is interruptByEvent for a deadline of now, on any trigger.
func (m *Machine[K]) interruptByFiring(e *entry, t TriggerID) {
	if !m.cfg.Interrupts.has(t) || !e.running() {
		return
	}
	if _, closed := m.closedGates(e.record); !m.cfg.Gated.has(t) || m.passes(t.bit(), closed) {
		m.interrupt(&m.runs[e.next])
	}
}

func (m *Machine[K]) interrupt(r *run) {
	if r.interrupted = true; r.cancel != nil {
		r.cancel(ErrInterrupted)
		r.cancel = nil
	}
}

// OnStop has cancel called with ErrInterrupted once key's run is interrupted, or with nil
// when it ends. If there is no run, or it has been interrupted, that is now.
func (m *Machine[K]) OnStop(now Time, key K, cancel func(error)) {
	found, ok := m.FindRun(now, key)
	if !ok {
		cancel(nil)
		return
	}
	switch r := &m.runs[found.e.next]; {
	case r.interrupted:
		cancel(ErrInterrupted)
	case r.cancel == nil:
		r.cancel = cancel
	default:
		earlier := r.cancel
		r.cancel = func(cause error) {
			cancel(cause)
			earlier(cause)
		}
	}
}

// resume makes sure that the work of an interrupted run goes on, with at least its priority.
// A firing of the retry stands in for an event, so that no Cancel of another trigger loses it.
func (m *Machine[K]) resume(e *entry, priority int) {
	e.raise = max(e.raise, priority)
	if e.events == 0 {
		m.recordFiring(e, Cause{OnRetry, priority}, m.now)
	}
}
