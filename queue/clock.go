package queue

import (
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
