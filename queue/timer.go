package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// A wakeTimer is the queue's one timer, which outlives those who wait for it.
//
// A Clock's timers cannot be stopped. So one that a nearer deadline overtakes is kept,
// and serves again once that has passed.
type wakeTimer struct {
	pending []pendingTimer // that nobody has heard ring, the earliest last; on real time, at most one
	real    *time.Timer
}

type pendingTimer struct {
	c  <-chan time.Time
	at machine.Time
}

// maxArmings bounds how often set arms again, as a real clock has always moved.
const maxArmings = 8

// ringsBy reports whether the timer will ring no later than at.
func (t *wakeTimer) ringsBy(at machine.Time) bool {
	return len(t.pending) > 0 && t.pending[len(t.pending)-1].at <= at
}

func (t *wakeTimer) channel() <-chan time.Time { return t.pending[len(t.pending)-1].c }

func (t *wakeTimer) heard(c <-chan time.Time) {
	for i, p := range slices.Backward(t.pending) {
		if p.c == c {
			t.pending = slices.Delete(t.pending, i, i+1)
			return
		}
	}
}

// set makes the timer ring no later than at. It reports false if that time has come.
// On real time the channel stays the same.
func (t *wakeTimer) set(c *clock, now, at machine.Time) bool {
	switch {
	case t.ringsBy(at):
	case c.custom == nil:
		if t.real == nil {
			t.real = time.NewTimer(at.Since(now))
		} else {
			t.real.Reset(at.Since(now))
		}
		t.pending = append(t.pending[:0], pendingTimer{t.real.C, at})
	default:
		// A fake clock that steps between Now and After makes the timer late by that step.
		for n := 1; ; n++ {
			ch, after := c.custom.After(at.Since(now)), c.read()
			if after >= at {
				return false
			}
			if after == now || n == maxArmings {
				t.pending = append(t.pending, pendingTimer{cmp.Or(ch, make(<-chan time.Time)), at}) // a stub's nil means never
				break
			}
			now = after
		}
	}
	return true
}
