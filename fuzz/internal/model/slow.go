package model

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

func (m *Model) slowRuns() (n int) {
	for _, f := range m.keys {
		if f.run != nil && f.run.slow {
			n++
		}
	}
	return n
}

func (m *Model) noRoom() bool { return m.cfg.Slow.After > 0 && m.slowRuns() >= m.cfg.Slow.Running }

func (m *Model) needsRoom(l lane) bool { return l.slow || m.groups[l.group].suspect }
func (m *Model) lacksRoom(l lane) bool { return m.needsRoom(l) && m.noRoom() }

// slowKeys counts the group's Ready keys that are slow themselves.
func (m *Model) slowKeys(g *group) (n int) {
	if m.cfg.Slow.After == 0 {
		return 0
	}
	for _, f := range m.keys {
		if f.state == queue.Ready && f.slow && f.group == g.id {
			n++
		}
	}
	return n
}

// sawGroups reports whether several groups have had a Ready key, in a queue to which that matters.
func (m *Model) sawGroups() bool {
	n := 0
	for _, g := range m.groups {
		n += min(g.trackings, 1)
	}
	return n > 1 && m.cfg.Slow.After > 0
}

// ageRuns is SetClock for the runs, before anything else.
func (m *Model) ageRuns() {
	for _, f := range m.keys {
		r := f.run
		if r == nil || m.cfg.Slow.After == 0 || r.overran || r.slowAt > m.now {
			continue
		}
		if g := m.groups[f.group]; !f.slow && !r.besideQuick && m.sawGroups() && !g.suspect {
			g.suspect, g.suspectSince = g.ready > m.slowKeys(g), m.now
		}
		f.slow, r.slow, r.overran = true, true, true
	}
}

// judge follows the end of the key's run r.
func (m *Model) judge(f *facts, r *Run) {
	if r.slow {
		m.lastSlowEnd = max(m.lastSlowEnd, m.now)
	}
	if r.overran {
		return
	}
	f.slow, m.groups[f.group].suspect = false, false
	for _, other := range m.keys {
		if other.run != nil && other.group == f.group {
			other.run.besideQuick = true
		}
	}
}

// lapse returns when the group's suspicion ends if no slow run does.
func (m *Model) lapse(g *group) time.Duration {
	if !g.suspect || m.cfg.Slow.After > Never/60 {
		return Never
	}
	return Later(max(g.suspectSince, m.lastSlowEnd), 60*m.cfg.Slow.After)
}

// ReadSuspects follows SetClock. If the step has moved a group's last suspect away and then given it
// another key, the suspicion has ended only if a batch of the queue did in between. So it asks.
func (m *Model) ReadSuspects(suspect func(group string) bool) {
	for _, g := range m.groups {
		if g.wasSuspect && !g.suspect && g.ready > m.slowKeys(g) {
			g.suspect, m.unsure = suspect(g.name), true
		}
	}
}
