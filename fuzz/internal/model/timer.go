package model

import (
	"slices"
	"time"
)

type timer struct {
	trigger Trigger
	alarm
	period   time.Duration
	priority int
	setIn    bool // its time was set during the key's current run
}

type firing struct {
	trigger  Trigger
	priority int
	setIn    bool // as in timer, of any that merged into it
}

func (f *facts) timer(trigger Trigger) *timer {
	for i := range f.timers {
		if f.timers[i].trigger == trigger {
			return &f.timers[i]
		}
	}
	return nil
}

func (f *facts) firing(trigger Trigger) *firing {
	for i := range f.firings {
		if f.firings[i].trigger == trigger {
			return &f.firings[i]
		}
	}
	return nil
}

func (f *facts) fired() (s Set) {
	for _, x := range f.firings {
		s |= x.trigger
	}
	return s
}

func (f *facts) pending() Set { return f.events | f.fired() }

func (f *facts) dropTimer(trigger Trigger) {
	f.timers = slices.DeleteFunc(f.timers, func(t timer) bool { return t.trigger == trigger })
}

func (f *facts) dropFirings(triggers Set) {
	f.firings = slices.DeleteFunc(f.firings, func(x firing) bool { return x.trigger&triggers != 0 })
}

func (m *Model) fire(f *facts, deadline time.Duration, x firing) {
	if len(f.firings) == 0 {
		f.firedSince = deadline
	}
	if x.trigger&m.cfg.Gated != 0 {
		if m.noteHeat(f); f.fired()&m.cfg.Gated == 0 || x.priority > f.gatedPriority {
			f.gatedPriority = x.priority
		}
	}
	if old := f.firing(x.trigger); old != nil {
		old.priority, old.setIn = max(old.priority, x.priority), old.setIn || x.setIn
	} else {
		f.firings = append(f.firings, x)
	}
}

func (m *Model) ring(f *facts, t *timer) {
	m.fire(f, t.when, firing{t.trigger, t.priority, t.setIn})
	if t.period > 0 {
		t.when = NextTick(t.when, t.period, m.now)
	} else {
		f.dropTimer(t.trigger)
	}
}

// retract takes away the trigger's firing and its carried name.
func (f *facts) retract(trigger Trigger) (had bool) {
	had = (f.fired()|f.carried)&trigger != 0
	f.dropFirings(trigger)
	f.carried &^= trigger
	return had
}

func (f *facts) ask(trigger Trigger) {
	if trigger == OnRetry && f.run != nil {
		f.run.retryAsked = true
	}
}

// After is Trigger.After.
func (m *Model) After(key string, trigger Trigger, priority int, d time.Duration, replace bool) {
	f := m.facts(key)
	if m.closed {
		m.refuse(f, trigger)
		return
	}
	if d > 0 {
		f.noteDeadline(trigger)
	}
	m.arm(f, trigger, priority, d, replace)
	m.settle(f)
}

func (f *facts) noteDeadline(trigger Trigger) {
	if f.run != nil {
		f.run.deadlines |= trigger
	}
}

func (m *Model) arm(f *facts, trigger Trigger, priority int, d time.Duration, replace bool) {
	f.ask(trigger)
	when := Later(m.now, max(d, 0))
	t := f.timer(trigger)
	if t == nil {
		f.timers = append(f.timers, timer{trigger: trigger})
		t = &f.timers[len(f.timers)-1]
	}
	if replace {
		f.retract(trigger)
	}
	if replace || !t.armed() || priority > t.priority {
		t.priority = priority
	}
	if replace || !t.armed() || when < t.when {
		t.alarm, t.setIn = m.alarmAt(when), f.run != nil
	}
	if t.when <= m.now {
		if m.ring(f, t); !m.holdsFiring(f, trigger) {
			m.interrupt(f, trigger)
		}
	}
}

// AddAfter is Queue.AddAfter.
func (m *Model) AddAfter(key string, d time.Duration) {
	if d <= 0 {
		m.Add(key, OnAdd, 0)
		return
	}
	m.After(key, OnAfter, 0, d, m.cfg.Replace != nil && m.cfg.Replace(key))
}

// Every is Trigger.Every, where first is the period less the jitter.
func (m *Model) Every(key string, trigger Trigger, priority int, period, first time.Duration) {
	if period <= 0 {
		m.Cancel(key, trigger)
		return
	}
	if m.closed {
		return
	}
	f := m.facts(key)
	f.ask(trigger)
	if t := f.timer(trigger); t != nil && t.period == period {
		return
	}
	m.arm(f, trigger, priority, first, false)
	t := f.timer(trigger)
	t.period, t.priority = period, priority
	m.settle(f)
}

// Cancel is Trigger.Cancel.
func (m *Model) Cancel(key string, trigger Trigger) (had bool) {
	f := m.facts(key)
	had = f.retract(trigger) || f.timer(trigger) != nil
	f.dropTimer(trigger)
	m.settle(f)
	return had
}
