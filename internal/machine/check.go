package machine

import (
	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/order"
)

// Check panics if the machine is damaged. It does nothing without the build tag
// "invariants".
func (m *Machine[K]) Check() {
	m.checks++
	if invariants.Due(int(max(m.keys.Top(), m.limits.Slots())), m.checks) {
		m.checkKeys()
		m.checkLimits()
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
		counts[e.state()]++
		toEvents, toFirings := m.closedGates(e.record)
		due := e.events != 0 && toEvents == 0 || m.passes(e.fired&m.cfg.Gated, toFirings) || e.fired&^m.cfg.Gated != 0
		must(e.state() == derive(e.running(), due, e.events|e.fired != 0, m.armedTriggers(e.record) != 0), "the state follows from the facts")
		must(!e.running() || m.run(e.slot).slot == slot, "a running key has a run")
		must(e.state() == Ready || m.limits.Order.GroupOf(slot) == order.NoGroup, "only a Ready key is in a group")
		must(e.inline.mode() != parked || e.fired.has(e.inline.trigger()), "a parked timer has a firing")
		must(e.state() != Idle || e.kind() == order.Quick, "an Idle key is not slow")
		if m.stock {
			m.checkClaim(&e)
		}
		countWide(e.keyPriority)
		countWide(e.eventPriority)
		countWide(e.timerPriority)

		first, _ := m.firstAlarm(&e)
		filed := m.filed(slot)
		must(filed.set() == first.set() && !first.before(filed), "a key with alarms is filed no later than the first")
		must(e.state() != Idle || filed.set(), "an Idle key has an alarm that will free it")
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
			extras++
			if x.id.isTimer() {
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

func (m *Machine[K]) checkClaim(e *entry) {
	must := invariants.Must
	claimed, due := m.claims.Get(e.slot) != 0, e.flags&claimIsDue != 0
	must(e.events == 0 || due, "an event makes the claim due")
	must(!due || claimed && e.events|e.fired != 0, "a claim that is due has a number and a cause")
	must(!claimed || e.state() != Idle, "an Idle key has no claim")
	if due && e.state() == Ready {
		must(m.standsAtClaim(e) && m.priority(e.slot, ofKey, e.keyPriority) == m.claimPriority(e), "a key stands where its claim says")
	}
}

func (m *Machine[K]) checkLimits() {
	ready, running, listed := map[order.Group]int32{}, map[order.Group]int32{}, 0
	m.limits.Order.Check(func(slot int32, g order.Group, inLane bool, priority int, kind order.Kind) {
		e := m.entry(slot)
		ready[g]++
		listed++
		invariants.Must(e.state() == Ready && listed <= m.counts[Ready], "the lists hold only Ready keys, and end")
		invariants.Must(!inLane || m.priority(slot, ofKey, e.keyPriority) == priority && e.kind() == kind, "a key is in its lane")
	})
	invariants.Must(listed == m.counts[Ready], "the lists hold every Ready key")
	for _, r := range m.runs {
		running[r.group]++
	}
	for i, r := range m.timed {
		invariants.Must(r.Group == m.runs[i].group && m.nextSlow <= r.SlowAt, "a run is timed, and looked at when it turns slow")
	}
	m.limits.Check(ready, running, m.timed)
}
