package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// Status is queue.Status for the model.
type Status struct {
	State     queue.State
	Pending   []string // sorted
	Timers    []Timer
	Gate      string
	NotBefore time.Duration
	Failures  int
	Hot       bool
}

// Timer is queue.Timer for the model.
type Timer struct {
	Trigger      string
	When, Period time.Duration
}

// A Change is queue.Sample for the model.
type Change struct {
	Key                    string
	From, To               queue.State
	Priority, FromPriority int
	At                     time.Duration
	Reason                 []string
	Hot, Fired             bool
	Waited, Late, Ran      time.Duration
}

// Changes returns the transitions since it was last called.
func (m *Model) Changes() []Change {
	log := m.log
	m.log = nil
	return log
}

func sorted(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *facts) pending() []string {
	return sorted(slices.AppendSeq(slices.Collect(maps.Keys(f.events)), maps.Keys(f.firings)))
}

// Explain is Queue.Explain.
func (m *Model) Explain(key string) Status {
	f := m.facts(key)
	s := Status{State: f.state, Pending: f.pending(), Failures: m.failures[key], Hot: f.hot}
	s.Gate, s.NotBefore = m.gate(f)
	for trigger, t := range f.timers {
		s.Timers = append(s.Timers, Timer{trigger, t.when, t.period})
	}
	slices.SortFunc(s.Timers, func(a, b Timer) int {
		return cmp.Or(cmp.Compare(a.When, b.When), cmp.Compare(a.Trigger, b.Trigger))
	})
	return s
}

// Keys returns the keys that are not Idle, sorted.
func (m *Model) Keys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.keys)), func(key string) bool {
		return m.keys[key].state == queue.Idle
	})
}

// Stats is Queue.Stats.
func (m *Model) Stats() queue.Stats {
	var in [queue.Dirty + 1]int
	behind, hot := map[string]int{}, 0
	for _, f := range m.keys {
		in[f.state]++
		if len(f.events) > 0 {
			gate, _ := m.gate(f)
			behind[gate]++
		}
		if f.hot {
			hot++
		}
	}
	return queue.Stats{
		Waiting: in[queue.Waiting], Held: in[queue.Held], Ready: in[queue.Ready],
		Running: in[queue.Running] + in[queue.Dirty], Dirty: in[queue.Dirty],
		OnHold: behind["hold"], Debounced: behind["debounce"], Throttled: behind["throttle"], BackingOff: behind["backoff"],
		Hot: hot,
	}
}

// Measure makes the waits and runs that have begun count from now.
func (m *Model) Measure() {
	for _, f := range m.keys {
		f.dueSince, f.firedSince = m.now, m.now
		if f.run != nil {
			r := *f.run
			r.since = m.now
			f.run = &r
		}
	}
}
