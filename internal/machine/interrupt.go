package machine

// interruptByEvent interrupts the key's run, if it has one, unless a gate holds its events.
func (m *Machine[K]) interruptByEvent(e *entry) {
	if closed, _ := m.closedGates(e.record); e.running() && closed == 0 {
		m.interrupt(e)
	}
}

// interruptByFiring is interruptByEvent for a deadline of now, on any trigger.
func (m *Machine[K]) interruptByFiring(e *entry, t TriggerID) {
	if !m.cfg.Interrupts.has(t) || !e.running() {
		return
	}
	if _, closed := m.closedGates(e.record); !m.cfg.Gated.has(t) || m.passes(t.bit(), closed) {
		m.interrupt(e)
	}
}

func (m *Machine[K]) interrupt(e *entry) {
	m.run(e.slot).interrupted = true
	if e.flags&isWatched != 0 {
		m.notify(e, RunInterrupted)
	}
}

// keepWork makes sure that the work of an interrupted run goes on, with at least its priority. A key that
// has only firings gets one of the retry too, so that no Cancel of another trigger loses the work. If all
// are gated it gets an event instead, as a firing would take the key past its throttle.
func (m *Machine[K]) keepWork(e *entry, priority int) {
	e.raise = max(e.raise, priority)
	if m.stock {
		m.claim(e, priority, true)
		priority = m.claimPriority(e)
	}
	switch {
	case e.events != 0:
	case e.fired&^m.cfg.Gated == 0 && !m.cfg.Gated.has(OnRetry):
		m.setPriority(e.slot, ofEvents, &e.eventPriority, priority)
		e.events = OnRetry.bit()
	default:
		m.recordFiring(e, Cause{OnRetry, priority}, m.now)
	}
}
