package model

import "time"

const retry = "retry"

type timer struct {
	alarm
	period   time.Duration
	priority int
	setIn    bool // its time was set during the key's current run
}

type firing struct {
	priority int
	setIn    bool // as in timer, of any that merged into it
}

func (f *facts) fire(trigger string, deadline time.Duration, x firing) {
	if len(f.firings) == 0 {
		f.firedSince = deadline
	}
	if old, ok := f.firings[trigger]; ok {
		x = firing{max(old.priority, x.priority), old.setIn || x.setIn}
	}
	f.firings[trigger] = x
}

func (m *Model) ring(f *facts, trigger string) {
	t := f.timers[trigger]
	f.fire(trigger, t.when, firing{t.priority, t.setIn})
	delete(f.timers, trigger)
	if t.period > 0 {
		t.when = NextTick(t.when, t.period, m.now)
		f.timers[trigger] = t
	}
}

// retract takes away the trigger's firing and its carried name.
func (f *facts) retract(trigger string) (had bool) {
	_, had = f.firings[trigger]
	had = had || f.carried[trigger]
	delete(f.firings, trigger)
	delete(f.carried, trigger)
	return had
}

func (f *facts) ask(trigger string) {
	if trigger == retry && f.run != nil {
		r := *f.run
		r.retryAsked = true
		f.run = &r
	}
}

// After is Trigger.After.
func (m *Model) After(key, trigger string, priority int, d time.Duration, replace bool) {
	if !m.closed {
		m.change(key, func(f *facts) { m.arm(f, trigger, priority, d, replace) })
	}
}

func (m *Model) arm(f *facts, trigger string, priority int, d time.Duration, replace bool) {
	f.ask(trigger)
	when := Later(m.now, max(d, 0))
	t := f.timers[trigger]
	if replace {
		f.retract(trigger)
	}
	if replace || !t.armed() || priority > t.priority {
		t.priority = priority
	}
	if replace || !t.armed() || when < t.when {
		t.alarm, t.setIn = m.alarmAt(when), f.run != nil
	}
	f.timers[trigger] = t
	if t.when <= m.now {
		m.ring(f, trigger)
	}
}

// AddAfter is Queue.AddAfter.
func (m *Model) AddAfter(key string, d time.Duration) {
	if d <= 0 {
		m.Add(key, "add", 0)
		return
	}
	m.After(key, "after", 0, d, m.cfg.Replace != nil && m.cfg.Replace(key))
}

// Every is Trigger.Every, where first is the period less the jitter.
func (m *Model) Every(key, trigger string, priority int, period, first time.Duration) {
	if period <= 0 {
		m.Cancel(key, trigger)
		return
	}
	if m.closed {
		return
	}
	m.change(key, func(f *facts) {
		f.ask(trigger)
		if f.timers[trigger].period == period {
			return
		}
		m.arm(f, trigger, priority, first, false)
		t := f.timers[trigger]
		t.period, t.priority = period, priority
		f.timers[trigger] = t
	})
}

// Cancel is Trigger.Cancel.
func (m *Model) Cancel(key, trigger string) (had bool) {
	m.change(key, func(f *facts) {
		had = f.retract(trigger) || f.timers[trigger].armed()
		delete(f.timers, trigger)
	})
	return had
}
