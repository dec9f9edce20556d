package machine

import "github.com/wakeq/wakeq/internal/invariants"

// Check panics if the machine is damaged. It does nothing without the build tag
// "invariants".
func (m *Machine[K]) Check() {
	if m.checks++; invariants.Due(int(max(m.keys.Top(), m.byName.Top())), m.checks) {
		m.checkKeys()
		m.checkOrder()
		m.checkGroups()
	}
}

func (m *Machine[K]) checkKeys() {
	must := invariants.Must
	m.keys.Check()
	var (
		counts             [numStates]int
		gated              [numGates]int
		sides, extras      int32
		alarms, hot, wides int
	)
	countWide := func(p priority) {
		if p == wide {
			wides++
		}
	}
	for slot := range m.keys.Top() {
		if !m.keys.Used(slot) {
			continue
		}
		e := m.entry(slot)
		counts[e.state]++
		toEvents, toFirings := m.closedGates(e.record)
		due := e.events != 0 && toEvents == 0 || m.passes(e.fired&m.cfg.Gated, toFirings) || e.fired&^m.cfg.Gated != 0
		must(e.state == derive(e.running(), due, e.events|e.fired != 0, m.armedTriggers(e.record) != 0), "the state follows from the facts")
		must(!e.running() || m.runs[e.next].slot == slot, "a running key has a run")
		must(e.state != Ready || m.links(e.prev).next == slot && m.links(e.next).prev == slot, "a Ready key is in a list")
		must(e.state == Ready || m.groupOf.Get(slot) == noGroup, "only a Ready key is in a group")
		must(e.inline.mode() != parked || e.fired.has(e.inline.trigger()), "a parked timer has a firing")
		countWide(e.keyPriority)
		countWide(e.eventPriority)
		countWide(e.timerPriority)

		first, _ := m.firstAlarm(&e)
		filed := m.filed(slot)
		must(filed.set() == first.set() && !first.before(filed), "a key with alarms is filed no later than the first")
		must(e.state != Idle || filed.set(), "an Idle key has an alarm that will free it")
		if filed.set() {
			alarms++
		}
		s := m.side(e.record)
		if s == nil {
			must(e.inline.mode() < periodic || filed == first, "a lone periodic timer is filed exactly")
			continue
		}
		sides++
		gated[s.waitsFor]++
		countWide(s.gatedPriority)
		if s.hot {
			hot++
		}
		var have side
		for i := s.extras; i != noExtra; i = m.extras.At(i).next {
			x := m.extras.At(i)
			if extras++; x.id.isTimer() {
				have.timers++
			} else {
				have.gates |= Gate(x.id - MaxTriggers).bit()
			}
			countWide(x.priority)
			must(x.owner == slot && i < m.extras.Len(), "an extra knows its key")
			must(!x.parked || e.fired.has(TriggerID(x.id)), "a parked timer has a firing")
		}
		must(s.owner == slot && int32(e.aux) < m.sides.Len(), "a side record knows its key")
		must(s.timers == have.timers && s.gates == have.gates, "a side record knows its extras")
		must(s.extras != noExtra || s.carried != 0 || s.gated(), "a side record says something")
	}
	counts[Idle], gated[NoGate] = m.counts[Idle], m.gated[NoGate]
	must(counts == m.counts && len(m.runs) == counts[Running]+counts[Dirty], "the states are counted")
	must(gated == m.gated && hot == m.hot, "the gated and hot keys are counted")
	must(sides == m.sides.Len() && extras == m.extras.Len() && alarms == m.alarms.Len() && wides == m.widePriorities.Len(),
		"every side record, extra, alarm and wide priority has a key")
}

// checkList returns the length of a list.
func (m *Machine[K]) checkList(head int32, g groupID) (n int) {
	for slot := m.links(head).next; slot != head; slot = m.links(slot).next {
		invariants.Must(slot >= 0 && m.entry(slot).state == Ready && n < m.keys.Len(), "a list holds only Ready keys, and ends")
		invariants.Must(m.groupOf.Get(slot) == g, "a key knows its group")
		invariants.Must(head == mainList || m.priority(slot, ofKey, m.entry(slot).keyPriority) == m.lane(head).priority,
			"a key is in the lane of its priority")
		n++
	}
	return n
}

func (m *Machine[K]) checkOrder() {
	must := invariants.Must
	keys, inRings := m.checkList(mainList, noGroup), 0
	for i := range m.lanes.Len() {
		link, l := laneLink(i), m.lanes.At(i)
		must(l.keys.next >= 0, "a lane has keys")
		g := m.groupOf.Get(l.keys.next)
		keys += m.checkList(link, g)
		must(m.lanesOf(g).find(l.priority) == link, "a lane is on its group's ladder")
		must((l.ring.next != noLane) == (m.blocker(g) == NotBlocked), "a lane is in a level unless its group is blocked")
		if l.ring.next != noLane {
			inRings++
		}
	}
	for turn := range m.levels().all {
		for link, first := turn, true; first || link != turn; link, first = m.lane(link).ring.next, false {
			l := m.lane(link)
			must(l.priority == m.lane(turn).priority && m.lane(l.ring.next).ring.prev == link, "a level's lanes form a ring")
			inRings--
		}
	}
	must(inRings == 0 && keys == m.counts[Ready], "the levels hold the lanes, and the lists the Ready keys")
}

func (m *Machine[K]) checkGroups() {
	must := invariants.Must
	m.byName.Check()
	running := make([]int32, m.byName.Top()+1)
	for _, r := range m.runs {
		running[r.group]++
	}
	var blocked [numBlockers]int
	users, alarms, rungs := map[*line]int{}, 0, 0
	countAlarm := func(a alarm) {
		if a.set() {
			alarms++
		}
	}
	for slot := range m.byName.Top() {
		if !m.byName.Used(slot) {
			continue
		}
		g, ready := groupID(slot+1), 0
		for link := range m.lanesOf(g).all {
			if ready += m.checkList(link, g); link != m.group(g).top {
				rungs++
			}
		}
		must(int(m.group(g).ready) == ready && m.group(g).running == running[g], "a group counts its keys")
		l := m.limitsOf(g)
		must(ready > 0 || running[g] > 0 || l != nil && (l.alarm.set() || l.paused || l.fullAt == Never), "a group is tracked for a reason")
		if l == nil {
			continue
		}
		must(l.group == g && l.paused == (l.blocker == GroupPause), "limits know their group and its pause")
		must(l.running == 0 || int(running[g]) <= l.running, "a cap holds")
		must(!l.inLine || ready > 0 && (l.blocker == GroupPace) == (l.line.first != l || l.line.dry), "only the first of a line is unblocked")
		blocked[l.blocker] += ready
		if countAlarm(l.alarm); l.line != nil {
			users[l.line]++
		}
	}
	waitedFor := 0
	for n, count := range users {
		must(n.users == count, "a line counts its users")
		must(n.alarm.set() == (n.dry && n.first != nil) || m.latest.Add(maxReadingGap) == Never, "a line is read again while they wait and time lasts")
		if countAlarm(n.alarm); n.first != nil {
			waitedFor++
		}
	}
	if m.pace != nil {
		countAlarm(m.pace.alarm)
	}
	blocked[NotBlocked] = 0
	must(blocked == m.blocked && waitedFor == m.waitedFor, "blocked keys and waiting lines are counted")
	must(len(users) == m.lines.Len() && rungs == m.groupRungs.Len(), "every line and rung has a group")
	must(m.limitAlarms.tree == nil || alarms == m.limitAlarms.tree.Len(), "every limit's alarm has an owner")
}
