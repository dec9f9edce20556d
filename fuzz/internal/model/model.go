package model

import (
	"math"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// Config is queue.Config for the model.
type Config struct {
	Delays        []time.Duration // of a key's retries, the last for all further ones; nil is the default backoff
	Replace       func(key string) bool
	Group         func(key string) string // nil for a queue without groups
	Limits        func(group string) Limits
	Debounce      queue.Debounce
	Throttle      queue.Throttle
	BackoffEvents bool
	ReplaceRetry  bool
	Gated         Set
	Interrupts    Set
	Pace          Pace
	Slow          queue.Slow
}

// A Model is a queue of strings.
type Model struct {
	cfg      *Config
	now      time.Duration
	keys     []*facts
	index    map[string]int // in keys
	closed   bool
	paused   bool
	deserted bool // the last worker has heard of the shutdown
	ticks    int  // numbers the alarms and the places in the order that they are given

	groups  []*group
	buckets []*bucket // Config.Pace's first
	order
	waits []wait

	lastSlowEnd  time.Duration
	lastFinished string // the key, until Done ends a run of it

	log []Change
}

// facts are all that is known of a key.
type facts struct {
	key      string
	failures int

	events        Set
	eventPriority int // the highest
	timers        []timer
	firings       []firing
	gatedPriority int // the highest of the gated firings, since there last was none
	carried       Set
	floor         int  // of its priority when it is next settled
	hotEvent      bool // an event or a gated firing found the bucket empty

	hold, debounce, refill alarm
	debounceLimit          time.Duration
	taken                  int // tokens missing from the bucket
	hot                    bool

	run  *Run
	slow bool

	shortChanged bool // shutdown has taken work that it was owed, and no run has started since

	// What settle last derived.
	state    queue.State
	behind   gate // that Stats counts it under
	priority int
	dueSince time.Duration
	group    int   // in Model.groups, if it is Ready or running
	place    place // in its level, if it is Ready

	firedSince time.Duration // the deadline that began the present stretch with firings
}

// New returns an empty model at time 0.
func New(cfg Config) *Model {
	return &Model{cfg: &cfg, index: map[string]int{}, buckets: []*bucket{newBucket(cfg.Pace)}, lastSlowEnd: -Never}
}

func (m *Model) facts(key string) *facts {
	i, ok := m.index[key]
	if !ok {
		i = len(m.keys)
		m.index[key], m.keys = i, append(m.keys, &facts{key: key, floor: math.MinInt})
	}
	return m.keys[i]
}

func (m *Model) tick() int {
	m.ticks++
	return m.ticks
}

// due reports whether anything makes the key due, and the highest priority of what does.
func (m *Model) due(f *facts) (due bool, priority int) {
	priority = math.MinInt
	for _, x := range f.firings {
		if x.trigger&m.cfg.Gated == 0 {
			due, priority = true, max(priority, x.priority)
		} else if !m.holdsFiring(f, x.trigger) {
			due, priority = true, max(priority, f.gatedPriority)
		}
	}
	if f.events != 0 && !m.holdsEvents(f) {
		due, priority = true, max(priority, f.eventPriority)
	}
	return due, priority
}

func (f *facts) derive(due bool) queue.State {
	switch {
	case f.run != nil && due:
		return queue.Dirty
	case f.run != nil:
		return queue.Running
	case due:
		return queue.Ready
	case f.pending() != 0:
		return queue.Held
	case len(f.timers) > 0:
		return queue.Waiting
	}
	return queue.Idle
}

// settle ends every change of a key's facts: it derives the rest from them, once.
func (m *Model) settle(f *facts) {
	due, priority := m.due(f)
	priority, f.floor = max(priority, f.floor), math.MinInt
	f.behind = m.behind(f)
	f.hotEvent = f.hotEvent && (f.events != 0 || f.fired()&m.cfg.Gated != 0)
	m.releaseWaits(f, false)
	c := Change{Key: f.key, From: f.state, To: f.derive(due), At: m.now}
	switch {
	case c.From == queue.Ready || c.From == queue.Dirty:
		c.FromPriority, c.Priority = f.priority, max(priority, f.priority)
	case due:
		f.dueSince, c.Priority = m.now, priority
	}
	if c.From == c.To && c.Priority == c.FromPriority {
		return
	}
	var left *group
	if c.From == queue.Ready {
		left = m.groups[f.group]
		m.leave(f)
	}
	f.state, f.priority = c.To, c.Priority
	if c.To == queue.Ready {
		m.join(f)
	}
	if left != nil {
		m.review(left)
	}
	if c.To == queue.Idle {
		f.carried, f.slow = 0, false
	}
	m.log = append(m.log, c)
}

// Add records an event.
func (m *Model) Add(key string, trigger Trigger, priority int) {
	if m.closed {
		return
	}
	f := m.facts(key)
	m.debounce(f)
	m.noteHeat(f)
	if f.events == 0 || priority > f.eventPriority {
		f.eventPriority = priority
	}
	if f.events |= trigger; !m.holdsEvents(f) {
		m.interrupt(f, trigger)
	}
	m.settle(f)
}

// Remove is Queue.Remove.
func (m *Model) Remove(key string) {
	f := m.facts(key)
	f.timers = slices.DeleteFunc(f.timers, func(t timer) bool {
		return f.run == nil || f.run.deadlines&t.trigger == 0
	})
	for i := range f.timers {
		f.timers[i].period = 0
	}
	f.failures, f.carried = 0, 0
	f.shortChanged = f.shortChanged && f.state == queue.Idle
	f.openGates()
	if f.run == nil {
		f.dropEvents()
		f.firings = f.firings[:0]
	}
	m.settle(f)
	f.slow = false
}

func (f *facts) dropEvents() { f.events, f.hotEvent, f.debounce = 0, false, alarm{} }

// ShutDown is Queue.ShutDown.
func (m *Model) ShutDown() {
	m.closed = true
	m.beginSweep()
	var parked []*facts
	for _, a := range m.alarms(Never) {
		f := a.owner
		if slices.ContainsFunc(f.timers, func(t timer) bool { return t.period > 0 && f.firing(t.trigger) != nil }) {
			parked = append(parked, f)
		}
		if f.timer(OnRetry) != nil && (f.run == nil || f.run.retryAsked) {
			f.shortChanged = true
		}
		if f.hold.armed() {
			f.shortChanged = f.shortChanged || f.events != 0 || f.fired()&m.cfg.Gated != 0
			f.dropEvents()
			f.dropFirings(m.cfg.Gated)
		}
		f.timers = nil
		f.openGates()
		m.settle(f)
	}
	// A periodic timer whose firing is unserved needs no alarm, so the queue may come to its key later.
	for _, f := range parked {
		m.loosen(f)
	}
	m.endSweep()
}

// ShuttingDown is Queue.ShuttingDown.
func (m *Model) ShuttingDown() bool { return m.closed }
