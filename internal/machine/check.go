package machine

import "github.com/wakeq/wakeq/internal/invariants"

// Check panics if the machine is damaged. It does nothing without the build tag
// "invariants".
func (m *Machine[K]) Check() {
	if !invariants.Due(int(m.keys.Top())) {
		return
	}
	must := invariants.Must
	m.keys.Check()

	var counts [numStates]int
	var sides int32
	alarms := 0
	for slot := range m.keys.Top() {
		if !m.keys.Used(slot) {
			continue
		}
		e := m.entry(slot)
		counts[e.state]++
		st := m.status(&e, nil)
		open := e.events != 0
		open = open && st.Gate == NoGate
		must(e.state == derive(e.running(), open || e.fired != 0, e.events != 0, len(st.Timers) > 0), "the state follows from the facts")
		must(!e.running() || m.runs[e.next].slot == slot, "a running key has a run")
		must(e.state != Ready || m.links(e.prev).next == slot && m.links(e.next).prev == slot, "a Ready key is in a list")

		when, seq, filed := m.alarms.Get(slot)
		must(e.state != Idle || filed, "an Idle key has an alarm that will free it")
		if filed {
			alarms++
		}
		s := m.side(e.record)
		if s == nil {
			must(filed == (e.timer != noTimer), "an inline timer is the key's alarm")
			continue
		}
		sides++
		must(s.owner == slot && int32(e.aux) < m.numSides, "a side record knows its key")
		must(s.alarm == alarm{Time(when), seq}, "a side record knows its alarm")
		for _, t := range s.timers {
			must(s.alarm.earlier(t.alarm) == s.alarm, "no timer is before the key's alarm")
		}
	}
	counts[Idle] = m.counts[Idle]
	must(counts == m.counts && len(m.runs) == counts[Running]+counts[Dirty], "the states are counted")
	must(sides == m.numSides && alarms == m.alarms.Len(), "every side record and alarm has a key")

	listed := m.checkList(mainList)
	m.checkGates()
	if m.order != nil {
		listed += m.checkOrder()
	}
	must(listed == counts[Ready], "the lists hold the Ready keys")
}

// checkList returns the length of a list.
func (m *Machine[K]) checkList(head int32) (n int) {
	for link := m.links(head).next; link != head; link = m.links(link).next {
		invariants.Must(link >= 0 && m.entry(link).state == Ready && n < m.keys.Len(), "a list holds only Ready keys, and ends")
		n++
	}
	return n
}

func (m *Machine[K]) checkGates() {
	var gated [numGates]int
	hot := 0
	for i := range m.numSides {
		s := m.sides.At(i)
		gated[s.waitsFor]++
		if s.hot {
			hot++
		}
		invariants.Must(s.refill.set() == (s.spent > 0) && s.spent <= m.cfg.Burst, "a bucket refills until it is full")
		invariants.Must(s.alarm.earlier(s.hold).earlier(s.quiet).earlier(s.refill) == s.alarm, "no gate is before the key's alarm")
	}
	gated[NoGate] = m.gated[NoGate]
	invariants.Must(gated == m.gated && hot == m.hot, "the gated and hot keys are counted")
}

// checkOrder returns the number of keys in lanes.
func (m *Machine[K]) checkOrder() (keys int) {
	o, lanes := m.order, 0
	o.lanes.Check()
	checkLevel := func(lv level) bool {
		for link, first := lv.turn, true; first || link != lv.turn; link, first = o.lane(link).ring.next, false {
			c, n := o.lanes.At(laneLink(link)), m.checkList(link)
			invariants.Must(n > 0 && c.Key.priority == lv.priority && lv.priority <= o.top.priority, "a lane has keys, and is in its level")
			invariants.Must(m.priority(m.entry(c.Val.keys.next).record, ofKey) == lv.priority, "a key is in the level of its priority")
			invariants.Must(o.lane(c.Val.ring.next).ring.prev == link, "a level's lanes form a ring")
			keys, lanes = keys+n, lanes+1
		}
		return true
	}
	if o.lanes.Len() > 0 {
		checkLevel(o.top)
	}
	o.lower.Ascend(checkLevel)
	invariants.Must(lanes == o.lanes.Len(), "every lane is in a level")
	return keys
}
