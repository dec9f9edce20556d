package queue_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// At a program's exit no worker may be left to ring the alarms of limits, which outlive shutdown.
func TestDrainEndsThoughNobodyRingsTheLimitsAlarms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock(config{
			Group:       func(key string) string { return key },
			GroupLimits: func(string) queue.Limits { return queue.Limits{Pace: rate.NewLimiter(1, 1)} },
		})
		for i := range 200 {
			q.Add(strconv.Itoa(i))
			q.Done(take(t, q).Key)
		}
		q.Add("last")
		take(t, q)
		drained := waiter(func() { want(t, "Drain's error", q.Drain(t.Context()), nil) })
		clock.Step(time.Minute)
		q.Done("last")
		want(t, "Drain has returned", drained(), true)
	})
}

func TestDrainWaitsForAKeyWhosePauseHasEndedUnnoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock(config{Pace: rate.NewLimiter(1, 1)})
		q.PauseGroup("", time.Second)
		q.Add("a")
		q.Add("b")
		clock.Step(time.Minute)
		drained := waiter(func() { want(t, "Drain's error", q.Drain(t.Context()), queue.ErrPaused) })
		want(t, "Drain has returned", drained(), false)
		q.Done(take(t, q).Key)
		q.TryNext() // finds no token, and sets an alarm
		clock.Step(time.Minute)
		q.Pause()
		want(t, "Drain has returned", drained(), true)
	})
}
