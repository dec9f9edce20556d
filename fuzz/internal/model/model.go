package model

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// Config is queue.Config for the model.
type Config struct {
	Delays        []time.Duration // of a key's retries, the last for all further ones; nil is the default backoff
	Replace       func(key string) bool
	Group         func(key string) string
	Debounce      queue.Debounce
	Throttle      queue.Throttle
	BackoffEvents bool
	Pace          *rate.Limiter // not one that a queue uses
}

// A Model is a queue of strings.
type Model struct {
	cfg      *Config
	now      time.Duration
	keys     map[string]*facts
	failures map[string]int
	closed   bool
	settings int // how many alarms have been set

	line    []string // the Ready keys, in the order that they joined their levels
	turns   []turn   // the groups that have Ready keys, in the order of their turns
	joined  []string // the keys that the present call has made Ready
	loose   []int    // the levels whose turns depend on the size of the queue's batches
	passed  int      // hand-outs made while a lower level waited
	lower   int      // the lower level that was served last
	charged time.Duration

	log []Change
}

// facts are all that is known of a key.
type facts struct {
	events   map[string]int // the highest priority of each trigger's
	timers   map[string]timer
	firings  map[string]firing
	carried  map[string]bool
	hotEvent bool // an event found the bucket empty

	hold, debounce, refill alarm
	debounceLimit          time.Duration
	taken                  int // tokens missing from the bucket
	hot                    bool

	run *run

	// What settle last derived.
	state    queue.State
	priority int
	dueSince time.Duration

	firedSince time.Duration // the deadline that began the present stretch with firings
}

// A run is never changed, only replaced, so that clones may share it.
type run struct {
	reason     []string
	priority   int
	since      time.Duration
	retryAsked bool
}

// New returns an empty model at time 0.
func New(cfg Config) *Model {
	return &Model{cfg: &cfg, keys: map[string]*facts{}, failures: map[string]int{}}
}

func (m *Model) facts(key string) *facts {
	if m.keys[key] == nil {
		m.keys[key] = &facts{
			events: map[string]int{}, timers: map[string]timer{},
			firings: map[string]firing{}, carried: map[string]bool{},
		}
	}
	return m.keys[key]
}

// change lets fn change the key's facts, and then derives its state once.
func (m *Model) change(key string, fn func(*facts)) {
	m.changeOneOfMany(key, fn)
	m.joined = nil
}

func (m *Model) changeOneOfMany(key string, fn func(*facts)) {
	f := m.facts(key)
	before := f.run
	fn(f)
	m.settle(key, f, before)
}

// causes returns the priorities of whatever makes the key due.
func (m *Model) causes(f *facts) (priorities []int) {
	for _, x := range f.firings {
		priorities = append(priorities, x.priority)
	}
	if gate, _ := m.gate(f); gate == "" {
		priorities = slices.AppendSeq(priorities, maps.Values(f.events))
	}
	return priorities
}

func (f *facts) derive(due bool) queue.State {
	switch {
	case f.run != nil && due:
		return queue.Dirty
	case f.run != nil:
		return queue.Running
	case due:
		return queue.Ready
	case len(f.events) > 0:
		return queue.Held
	case len(f.timers) > 0:
		return queue.Waiting
	}
	return queue.Idle
}

func (m *Model) settle(key string, f *facts, before *run) {
	causes := m.causes(f)
	c := Change{Key: key, From: f.state, To: f.derive(len(causes) > 0), At: m.now}
	wasDue := c.From == queue.Ready || c.From == queue.Dirty
	if wasDue {
		c.FromPriority = f.priority
		causes = append(causes, f.priority)
	} else {
		f.dueSince = m.now
	}
	if len(causes) > 0 {
		c.Priority = slices.Max(causes)
	}
	if c.From == c.To && c.Priority == c.FromPriority {
		return
	}
	f.state, f.priority = c.To, c.Priority
	if c.From == queue.Ready {
		m.leave(key, c.FromPriority)
	}
	if c.To == queue.Ready {
		m.join(key, c.Priority)
	}
	if c.To == queue.Idle {
		clear(f.carried)
	}
	if before != nil && f.run == nil {
		c.Ran = since(m.now, before.since)
	}
	m.log = append(m.log, c)
}

// Add records an event.
func (m *Model) Add(key, trigger string, priority int) {
	if m.closed {
		return
	}
	m.change(key, func(f *facts) {
		m.debounce(f)
		if m.bucketEmpty(f) {
			f.hot, f.hotEvent = true, true
		}
		if p, ok := f.events[trigger]; !ok || p < priority {
			f.events[trigger] = priority
		}
	})
}

// Remove is Queue.Remove.
func (m *Model) Remove(key string) {
	m.Forget(key)
	m.change(key, func(f *facts) {
		maps.DeleteFunc(f.timers, func(trigger string, _ timer) bool {
			return trigger != retry || f.run == nil || !f.run.retryAsked
		})
		clear(f.carried)
		f.openGates()
		if f.run == nil {
			f.dropEvents()
			clear(f.firings)
		}
	})
}

func (f *facts) dropEvents() {
	clear(f.events)
	f.hotEvent, f.debounce = false, alarm{}
}

// ShutDown is Queue.ShutDown.
func (m *Model) ShutDown() {
	m.closed = true
	for key, a := m.firstAlarm(); a.armed(); key, a = m.firstAlarm() {
		m.changeOneOfMany(key, func(f *facts) {
			if f.hold.armed() {
				f.dropEvents()
			}
			clear(f.timers)
			f.openGates()
		})
	}
	m.joined = nil
}

// ShuttingDown is Queue.ShuttingDown.
func (m *Model) ShuttingDown() bool { return m.closed }
