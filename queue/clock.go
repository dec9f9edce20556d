package queue

import (
	"cmp"
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// A clock reads a Clock as the machine's time.
type clock struct {
	custom Clock // nil for real time
	epoch  time.Time
}

func newClock(custom Clock) clock {
	c := clock{custom: custom}
	c.epoch = c.wall()
	return c
}

func (c *clock) wall() time.Time {
	if c.custom == nil {
		return time.Now()
	}
	return c.custom.Now()
}

func (c *clock) read() machine.Time {
	if c.custom == nil {
		return machine.Time(time.Since(c.epoch)) // half the cost of time.Now
	}
	return c.convert(c.custom.Now())
}

func (c *clock) convert(t time.Time) machine.Time {
	return min(max(machine.Time(t.Sub(c.epoch)), -machine.Never), machine.Never-1)
}

func (c *clock) time(t machine.Time) time.Time { return c.epoch.Add(time.Duration(t)) }

// readOrigin also returns the time.Time that the machine's time 0 now stands for.
// That is not the epoch if someone has set the wall clock since.
func (c *clock) readOrigin() (now machine.Time, origin time.Time) {
	t := c.wall()
	now = c.convert(t)
	return now, t.Add(-time.Duration(now))
}

// maxArmings bounds how often set arms again, as a real clock has always moved.
const maxArmings = 8

// An alarm is a timer that outlives its sleepers. A Clock's timers cannot be
// stopped, so one is used for as long as it will do.
type alarm struct {
	c    <-chan time.Time // nil if it is not set, or someone has heard it
	at   machine.Time
	real *time.Timer
}

// set makes the alarm ring no later than at, which is after now. It reports false
// if that time has come meanwhile.
func (a *alarm) set(c *clock, now, at machine.Time) bool {
	switch {
	case at == machine.Never || a.c != nil && a.at <= at:
	case c.custom == nil:
		if a.real == nil {
			a.real = time.NewTimer(at.Since(now))
		} else {
			a.real.Reset(at.Since(now))
		}
		a.c, a.at = a.real.C, at
	default:
		// A fake clock that steps between Now and After makes the timer late by that step.
		for n := 1; ; n++ {
			ch, after := c.custom.After(at.Since(now)), c.read()
			if after >= at {
				return false
			}
			if after == now || n == maxArmings {
				a.c, a.at = cmp.Or(ch, make(<-chan time.Time)), at // a stub's nil channel means never
				break
			}
			now = after
		}
	}
	return true
}
