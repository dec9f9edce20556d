package model

import (
	"cmp"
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
	order int // from Model.tick
}

func (a alarm) armed() bool { return a.order > 0 }

func (m *Model) alarmAt(when time.Duration) alarm { return alarm{when, m.tick()} }

type ownedAlarm struct {
	alarm
	owner *facts
}

// alarms returns those that are armed for no later than until, in the order that they ring.
func (m *Model) alarms(until time.Duration) (all []ownedAlarm) {
	for _, f := range m.keys {
		add := func(a alarm) {
			if a.armed() && a.when <= until {
				all = append(all, ownedAlarm{a, f})
			}
		}
		add(f.hold)
		add(f.debounce)
		add(f.refill)
		for _, t := range f.timers {
			add(t.alarm)
		}
	}
	slices.SortFunc(all, func(a, b ownedAlarm) int {
		if a.when == b.when {
			return a.order - b.order
		}
		return cmp.Compare(a.when, b.when)
	})
	return all
}

// Now returns the model's time.
func (m *Model) Now() time.Duration { return m.now }

// SetClock moves the clock, either way, and rings the overdue alarms one at a time.
func (m *Model) SetClock(now time.Duration) {
	if now < m.now && m.groupsArePaced() {
		for _, b := range m.buckets {
			b.contested, b.lost = true, true
		}
		m.unsure = true
	}
	m.now = now
	m.beginSweep()
	m.ageRuns()
	for _, g := range m.groups {
		m.passTime(g)
	}
	for _, a := range m.alarms(now) {
		switch f := a.owner; a.alarm {
		case f.hold:
			f.hold = alarm{}
		case f.debounce:
			f.debounce = alarm{}
		case f.refill:
			m.refill(f)
		default:
			m.ring(f, &f.timers[slices.IndexFunc(f.timers, func(t timer) bool { return t.alarm == a.alarm })])
		}
		m.settle(a.owner)
	}
	for _, g := range m.groups {
		m.review(g)
	}
	m.endSweep()
}
