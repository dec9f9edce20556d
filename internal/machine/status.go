package machine

import "time"

// A Status is the facts of a key.
type Status struct {
	State   State
	Pending Set
	Timers  []Timer // in no order
	Gate    Gate
	Opens   Time
	Hot     bool
	Group   string  // of a Ready or running key
	Blocker Blocker // of a Ready key's group
}

// A Timer is an armed timer.
type Timer struct {
	Trigger TriggerID
	When    Time
	Period  time.Duration
}

// Explain returns the key's Status, with its timers appended to buf. It calls Sort.
func (m *Machine[K]) Explain(now Time, key K, buf []Timer) Status {
	e := m.find(now, key, false)
	if e.record == nil {
		return Status{}
	}
	m.Sort()
	return m.status(&e, buf)
}

func (m *Machine[K]) status(e *entry, buf []Timer) Status {
	st := Status{State: e.state, Pending: e.events | e.fired, Timers: buf}
	toEvents, toFirings := m.closedGates(e.record)
	st.Gate, st.Opens = m.lastGate(e, toEvents|toFirings)
	if s := m.side(e.record); s != nil {
		st.Hot = s.hot
	}
	for id := range m.armedTriggers(e.record).all {
		when, period := m.schedule(e, id)
		st.Timers = append(st.Timers, Timer{id, when, period})
	}

	g := m.groupOf.Get(e.slot)
	if st.Blocker = m.blocker(g); m.stopped && e.state == Ready {
		st.Blocker = GroupPause
	}
	if e.running() {
		g = m.runs[e.next].group
	}
	if g != noGroup {
		st.Group = m.name(g)
	}
	return st
}

// Pin keeps every key and group in its slot until Unpin, for Visit and VisitGroup.
func (m *Machine[K]) Pin() { m.pins++ }

// Unpin undoes one Pin. The caller should then Compact until that reports false.
func (m *Machine[K]) Unpin() { m.pins-- }

// Slots returns a bound above every key's slot.
func (m *Machine[K]) Slots() int32 { return m.keys.Top() }

// Visit is Explain for whichever key is in a slot. If there is none, the state is
// Idle. It works at the time of the last Expire, and the machine must be pinned.
func (m *Machine[K]) Visit(slot int32, buf []Timer) (key K, st Status) {
	if !m.catchUp(slot) {
		return key, st
	}
	m.Sort()
	e := m.entry(slot)
	return m.keys.At(slot).Key, m.status(&e, buf)
}

// catchUp rings the overdue alarms of the key in a slot, and reports whether there is one then.
func (m *Machine[K]) catchUp(slot int32) bool {
	for slot < m.keys.Top() && m.keys.Used(slot) {
		if !m.Behind(m.now) || !m.ringOverdue(slot) {
			return true
		}
	}
	return false
}

// A GroupStatus is the facts of a group.
type GroupStatus struct {
	Name           string
	Ready, Running int
	Limit          int
	Blocker        Blocker
	PausedUntil    Time // if the Blocker is GroupPause
}

// GroupSlots returns a bound above every group's slot.
func (m *Machine[K]) GroupSlots() int32 { return m.byName.Top() }

// VisitGroup returns the group in a slot, and false unless there is one with a key or a pause.
// The slot -1 has the group "" of a machine without Config.Group. The machine must be sorted.
func (m *Machine[K]) VisitGroup(slot int32) (st GroupStatus, ok bool) {
	switch ungrouped := m.cfg.Group == nil; {
	case slot < 0 && ungrouped:
		if s, c := m.byName.Lookup(""); c != nil {
			st = m.groupStatus(groupID(s + 1))
		}
		st.Ready, st.Running = m.counts[Ready], len(m.runs)
	case slot >= 0 && slot < m.byName.Top() && m.byName.Used(slot) && (!ungrouped || m.byName.At(slot).Key != ""):
		st = m.groupStatus(groupID(slot + 1))
	}
	return st, st.Ready > 0 || st.Running > 0 || st.Blocker == GroupPause
}

func (m *Machine[K]) groupStatus(g groupID) GroupStatus {
	st := GroupStatus{Name: m.name(g), Ready: int(m.group(g).ready), Running: int(m.group(g).running)}
	if l := m.limitsOf(g); l != nil {
		st.Limit, st.Blocker, st.PausedUntil = l.running, l.blocker, l.pausedUntil
		if st.Blocker == NotBlocked && st.Ready == 0 && l.line != nil && l.line.busy(m.now) {
			st.Blocker = GroupPace // it stands in no line, as it has no key to start
		}
	}
	return st
}
