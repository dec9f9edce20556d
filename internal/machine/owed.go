package machine

// Shutdown drops work that keys are owed: retries, and what waits behind a hold. The machine counts those
// keys, so that nobody takes the end of the work for its success. A key is only marked at first, since a run
// that it still gets makes up for the loss. It is counted once it is Idle, which after Close is for good.

// Unserved returns how many keys have gone since Close while they were owed a run.
func (m *Machine[K]) Unserved() int { return m.unserved }

// dropAlarms takes away all of a key's alarms, for Close, and what waits behind a hold.
func (m *Machine[K]) dropAlarms(e *entry) {
	// A run in progress stands in for a retry from before it.
	if m.isArmed(e.record, OnRetry) && (!e.running() || m.run(e.slot).hasAskedRetry()) {
		e.flags |= isUnserved
	}
	m.disarmAll(e, 0)
	s := m.side(e.record)
	if s == nil {
		return
	}
	if s.gates.has(OnHold) && e.events|e.fired&m.cfg.Gated != 0 {
		e.events, e.fired = 0, e.fired&^m.cfg.Gated
		e.flags |= isUnserved
	}
	m.openGates(e, s)
}

// refuseRetry is for a request for a retry that find has turned down.
func (m *Machine[K]) refuseRetry(key K) {
	if e := m.find(m.now, key, false); e.record != nil && e.running() {
		e.flags |= isUnserved
	}
}
