package model

import (
	"math"
	"slices"
	"time"
)

// Never is the time at which arithmetic saturates. The clock stops short of it.
const Never = time.Duration(math.MaxInt64)

// Later returns t + d for d >= 0, or Never.
func Later(t, d time.Duration) time.Duration {
	if t+d < t {
		return Never
	}
	return t + d
}

// since returns how long after t now is: at least 0, and at most Never.
func since(now, t time.Duration) time.Duration {
	if now < t {
		return 0
	}
	return time.Duration(min(uint64(now-t), uint64(Never)))
}

// NextTick returns the first time after now on the grid that starts at first <= now.
func NextTick(first, period, now time.Duration) time.Duration {
	return Later(now, period-time.Duration(uint64(now-first)%uint64(period)))
}

// An alarm is the time of a timer or a gate. The zero value is not armed.
type alarm struct {
	when  time.Duration
	order int // among all settings of alarms, from 1
}

func (a alarm) armed() bool { return a.order > 0 }

func (a alarm) before(b alarm) bool {
	return a.when < b.when || a.when == b.when && a.order < b.order
}

func (m *Model) alarmAt(when time.Duration) alarm {
	m.settings++
	return alarm{when, m.settings}
}

func (f *facts) alarms() []alarm {
	all := []alarm{f.hold, f.debounce, f.refill}
	for _, t := range f.timers {
		all = append(all, t.alarm)
	}
	return slices.DeleteFunc(all, func(a alarm) bool { return !a.armed() })
}

func (m *Model) firstAlarm() (key string, first alarm) {
	for k, f := range m.keys {
		for _, a := range f.alarms() {
			if !first.armed() || a.before(first) {
				key, first = k, a
			}
		}
	}
	return key, first
}

// Now returns the model's time.
func (m *Model) Now() time.Duration { return m.now }

// SetClock moves the clock, either way, and rings the overdue alarms one at a time.
func (m *Model) SetClock(now time.Duration) {
	m.now = now
	for key, a := m.firstAlarm(); a.armed() && a.when <= now; key, a = m.firstAlarm() {
		m.changeOneOfMany(key, func(f *facts) {
			switch a {
			case f.hold:
				f.hold = alarm{}
			case f.debounce:
				f.debounce = alarm{}
			case f.refill:
				m.refill(f)
			}
			for trigger, t := range f.timers {
				if t.alarm == a {
					m.ring(f, trigger)
				}
			}
		})
	}
	m.joined = nil
}
