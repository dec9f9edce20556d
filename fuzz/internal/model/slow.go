package model

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

func (m *Model) countRuns(counts func(*Run) bool) (n int) {
	for _, f := range m.keys {
		if f.run != nil && counts(f.run) {
			n++
		}
	}
	return n
}

func (m *Model) slowRuns() int { return m.countRuns(func(r *Run) bool { return r.slow }) }

// noRoom reports whether the workers that take any key are all busy.
func (m *Model) noRoom() bool {
	return m.cfg.Slow.After > 0 && m.countRuns(func(r *Run) bool { return !r.extra }) >= m.cfg.Slow.Running
}

// noWorker reports whether the further workers stand by too, as no run is slow.
func (m *Model) noWorker() bool { return m.noRoom() && m.slowRuns() == 0 }

func (m *Model) needsRoom(l lane) bool { return l.slow || m.groups[l.group].suspect }

// lacksRoom reports whether the further workers pass the lane over.
func (m *Model) lacksRoom(l lane) bool { return m.needsRoom(l) && m.noRoom() && !m.noWorker() }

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

// ageRuns is SetClock for the runs, before anything else.
func (m *Model) ageRuns() {
	for _, f := range m.keys {
		r := f.run
		if r == nil || m.cfg.Slow.After == 0 || r.overran || r.slowAt > m.now {
			continue
		}
		if g := m.groups[f.group]; !f.slow && m.cfg.Group != nil && !g.suspect {
			g.suspect, g.suspectSince = true, m.now
		}
		f.slow, r.slow, r.overran = true, true, true
	}
}

// judge follows the end of the key's run r.
func (m *Model) judge(f *facts, r *Run) {
	if r.slow {
		m.lastSlowEnd = max(m.lastSlowEnd, m.now)
	}
	if !r.overran {
		f.slow, m.groups[f.group].suspect = false, false
	}
}

// lapse returns when the group's suspicion ends if no slow run does.
func (m *Model) lapse(g *group) time.Duration {
	if !g.suspect || m.cfg.Slow.After > Never/60 {
		return Never
	}
	return Later(max(g.suspectSince, m.lastSlowEnd), 60*m.cfg.Slow.After)
}

// ReadSuspects follows SetClock. If the step has moved a group's last key away and then given it
// another, the suspicion has ended only if a batch of the queue did in between. So it asks.
func (m *Model) ReadSuspects(suspect func(group string) bool) {
	for _, g := range m.groups {
		if g.wasSuspect && !g.suspect && g.ready > 0 {
			g.suspect, m.unsure = suspect(g.name), true
		}
	}
}
