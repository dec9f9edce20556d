package model

import (
	"slices"
	"strings"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// Status is queue.Status for the model.
type Status struct {
	Summary
	Timers []Timer // in no order
}

// A Summary is the part of a Status that == can compare.
type Summary struct {
	State          queue.State
	Pending        Set
	Gate           string
	NotBefore      time.Duration
	Failures       int
	Hot            bool
	Group, Blocked string
	Slow, Suspect  bool
}

// Timer is queue.Timer for the model.
type Timer struct {
	Trigger      Trigger
	When, Period time.Duration
}

// GroupStatus is queue.GroupStatus for the model.
type GroupStatus struct {
	Name                  string
	Ready, Running, Limit int
	Blocked               string
	PausedUntil           time.Duration
	Slow                  int
	Suspect               bool
}

// A Change is queue.Sample for the model.
type Change struct {
	Key                    string
	From, To               queue.State
	Priority, FromPriority int
	At                     time.Duration
	Reason                 Set
	Hot, Fired             bool
	Waited, Late, Ran      time.Duration
	Err                    error
}

// Changes returns the transitions since it was last called. The next call that makes one overwrites them.
func (m *Model) Changes() []Change {
	log := m.log
	m.log = log[:0]
	return log
}

// Explain is Queue.Explain. It appends the timers to room.
func (m *Model) Explain(key string, room []Timer) Status {
	f := m.facts(key)
	s := Status{Summary{State: f.state, Pending: f.pending(), Failures: f.failures, Hot: f.hot, Slow: f.slow}, room}
	gate, opens := m.gate(f)
	s.Gate, s.NotBefore = gateNames[gate], opens
	for _, t := range f.timers {
		s.Timers = append(s.Timers, Timer{t.trigger, t.when, t.period})
	}
	if f.state >= queue.Ready {
		s.Group = m.groups[f.group].name
	}
	if f.state == queue.Ready {
		s.Blocked, s.Suspect = m.blocker(m.groups[f.group]), !f.slow && m.groups[f.group].suspect
		switch {
		case m.paused:
			s.Blocked = "pause"
		case s.Blocked == "" && m.lacksRoom(f.lane()):
			s.Blocked = "slow"
		case s.Blocked == OpenPace && m.lacksRoom(f.lane()):
			s.Blocked = OpenPaceOrSlow
		}
	}
	return s
}

// Keys returns the keys that are not Idle, sorted.
func (m *Model) Keys() (keys []string) {
	for _, f := range m.keys {
		if f.state != queue.Idle {
			keys = append(keys, f.key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Groups is Queue.Groups, appended to room and sorted by name.
func (m *Model) Groups(room []GroupStatus) []GroupStatus {
	for _, g := range m.groups {
		if !g.listed() {
			continue
		}
		s := GroupStatus{Name: g.name, Ready: g.ready, Running: g.running, Blocked: m.blocker(g), Slow: m.slowKeys(g), Suspect: g.suspect}
		if g.suspect {
			s.Slow = g.ready
		}
		if g.asked {
			s.Limit = g.limit
		}
		if g.paused {
			s.PausedUntil = g.pausedUntil
		}
		room = append(room, s)
	}
	slices.SortFunc(room, func(a, b GroupStatus) int { return strings.Compare(a.Name, b.Name) })
	return room
}

// Stats is Queue.Stats. Its Blocked and Slow leave out the keys that [Model.Doubtful] counts.
func (m *Model) Stats() queue.Stats {
	var in [queue.Dirty + 1]int
	var behind [len(gateNames)]int
	s := queue.Stats{Paused: m.paused, SlowRuns: m.slowRuns()}
	for _, f := range m.keys {
		in[f.state]++
		behind[f.behind]++
		if f.hot {
			s.Hot++
		}
		if f.state == queue.Ready && m.lacksRoom(f.lane()) && m.blocker(m.groups[f.group]) == "" {
			s.Slow++
			s.Blocked++
		}
	}
	s.Waiting, s.Held, s.Ready = in[queue.Waiting], in[queue.Held], in[queue.Ready]
	s.Running, s.Dirty = in[queue.Running]+in[queue.Dirty], in[queue.Dirty]
	s.OnHold, s.Debounced, s.Throttled, s.BackingOff = behind[holdGate], behind[debounceGate], behind[throttleGate], behind[backoffGate]
	for _, g := range m.groups {
		if b := m.blocker(g); b != "" && b != OpenPace {
			s.Blocked += g.ready
		}
	}
	return s
}

// Doubtful counts the Ready keys of the groups whose Blocked is [OpenPace].
func (m *Model) Doubtful() (keys int) {
	for _, g := range m.groups {
		if m.blocker(g) == OpenPace {
			keys += g.ready
		}
	}
	return keys
}

// Measure makes the waits and runs that have begun count from now.
func (m *Model) Measure() {
	for _, f := range m.keys {
		if f.dueSince, f.firedSince = m.now, m.now; f.run != nil {
			f.run.since = m.now
		}
	}
}
