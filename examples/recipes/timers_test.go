//go:build go1.25

package recipes

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robfig/cron/v3"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

func polling(exists func(string) bool, refresh func(context.Context, string) error) (*queue.Queue[string], reconciler) {
	q := queue.New(queue.Config[string]{GatedTimers: []string{"poll"}})
	poll := q.Trigger("poll")
	reconcile := func(ctx context.Context, w queue.Work[string]) error {
		if !exists(w.Key) {
			q.Remove(w.Key)
			return nil
		}
		poll.Every(w.Key, time.Minute)
		return refresh(ctx, w.Key)
	}
	return q, reconcile
}

func always(string) bool                    { return true }
func succeed(context.Context, string) error { return nil }

func TestPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		q, reconcile := polling(func(string) bool { return time.Since(start) < 150*time.Second }, succeed)
		time.AfterFunc(70*time.Second, func() { q.Add("web") })
		want(t, play(q, time.Hour, reconcile), "0s add", "1m0s poll", "1m10s add", "2m0s poll", "3m0s poll")
	})
}

func TestAPollAddsNoCallsToAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, failed := time.Now(), 0
		q, reconcile := polling(always, func(context.Context, string) error {
			if time.Since(start) < time.Hour {
				failed++
				return errors.New("down")
			}
			return nil
		})
		runs := play(q, 2*time.Hour+time.Second, reconcile)
		if failed != 21 { // 5ms doubling to 1000s, as on client-go
			t.Errorf("%d calls in an outage of an hour, want 21", failed)
		}
		want(t, runs[len(runs)-2:], "1h59m0s poll", "2h0m0s poll")
	})
}

func TestThePollRecipeRunsAnObjectCreatedDuringTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q *queue.Queue[string]
		created := false
		q, reconcile := polling(func(key string) bool {
			if created {
				return true
			}
			created = true
			q.AddAfter(key, time.Second)
			return false
		}, succeed)
		want(t, play(q, 90*time.Second, reconcile), "0s add", "1s after", "1m1s poll")
	})
}

func TestPutOffACleanup(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		start := time.Now()
		deletedAt := func(string) time.Time { return start }
		var cleaned []string
		cleanUp := func(context.Context, string) error {
			cleaned = append(cleaned, time.Since(start).String())
			return nil
		}

		cleanup := q.Trigger("cleanup")
		reconcile := func(ctx context.Context, w queue.Work[string]) error {
			if due := deletedAt(w.Key).Add(24 * time.Hour); q.Now().Before(due) {
				cleanup.At(w.Key, due, queue.Replace)
				return nil
			}
			return cleanUp(ctx, w.Key)
		}

		time.AfterFunc(time.Second, func() { q.Add("web") })
		want(t, play(q, 48*time.Hour, reconcile), "0s add", "1s add", "24h0m0s cleanup")
		want(t, cleaned, "24h0m0s")
	})
}

func TestTwoSchedules(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		start := time.Now()
		draining := func(string) bool { return time.Since(start) < 15*time.Second }

		resync, drain := q.Trigger("resync"), q.Trigger("drain")
		reconcile := func(_ context.Context, w queue.Work[string]) error {
			resync.Every(w.Key, 5*time.Minute)
			if draining(w.Key) {
				drain.After(w.Key, 10*time.Second, queue.Earliest)
			}
			return nil
		}

		want(t, play(q, 6*time.Minute, reconcile), "0s add", "10s drain", "20s drain", "5m0s resync")
	})
}

// parse reads a schedule in UTC, in which a bubble starts at midnight.
func parse(t *testing.T, spec string) cron.Schedule {
	schedule, err := cron.ParseStandard("CRON_TZ=UTC " + spec)
	if err != nil {
		t.Fatal(err)
	}
	return schedule
}

func onSchedule(q *queue.Queue[string], schedule cron.Schedule, backUp func(context.Context, string) error) reconciler {
	tick := q.Trigger("cron")
	reconcile := func(ctx context.Context, w queue.Work[string]) error {
		if next := schedule.Next(q.Now()); !next.IsZero() { // zero is never
			tick.At(w.Key, next, queue.Earliest)
		}
		if w.Reason.Has("cron") {
			return backUp(ctx, w.Key)
		}
		return nil
	}
	return reconcile
}

func TestCronRetriesAFailedTick(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		calls := 0
		reconcile := onSchedule(q, parse(t, "30 2 * * *"), func(context.Context, string) error {
			if calls++; calls == 1 {
				return errors.New("conflict")
			}
			return nil
		})
		time.AfterFunc(time.Hour, func() { q.Add("web") })
		want(t, play(q, 48*time.Hour, reconcile), "0s add", "1h0m0s add", "2h30m0s cron", "2h30m0.005s cron+retry", "26h30m0s cron")
		if calls != 3 {
			t.Errorf("%d backups, want 3", calls)
		}
	})
}

func TestCronKeepsATickThatFiresDuringARunAndReplaceDoesNot(t *testing.T) {
	schedule := parse(t, "0 * * * *")
	slowly := func(build func(*queue.Queue[string]) reconciler) (runs []string) {
		recipe(t, func(_ *testing.T, q *queue.Queue[string]) {
			reconcile := build(q)
			time.AfterFunc(time.Hour-time.Second, func() { q.Add("web") })
			runs = play(q, 150*time.Minute, func(ctx context.Context, w queue.Work[string]) error {
				time.Sleep(2 * time.Second)
				return reconcile(ctx, w)
			})
		})
		return runs
	}
	want(t, slowly(func(q *queue.Queue[string]) reconciler { return onSchedule(q, schedule, succeed) }),
		"0s add", "59m59s add", "1h0m1s cron", "2h0m0s cron")
	want(t, slowly(func(q *queue.Queue[string]) reconciler {
		return func(_ context.Context, w queue.Work[string]) error {
			q.Trigger("cron").At(w.Key, schedule.Next(q.Now()), queue.Replace)
			return nil
		}
	}), "0s add", "59m59s add", "2h0m0s cron")
}

func TestCronWithADateThatNeverComes(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		want(t, play(q, time.Hour, onSchedule(q, parse(t, "0 0 30 2 *"), succeed)), "0s add")
	})
}

type wallClock struct{}

// Now drops the monotonic reading.
func (wallClock) Now() time.Time { return time.Now().Round(0) }

// After rings early, so that the queue reads the time again.
func (wallClock) After(d time.Duration) <-chan time.Time { return time.After(min(d, time.Minute)) }

// A laptop's suspends move its wall clock on, while Go's timers stand still.
type laptop struct {
	wallClock
	slept atomic.Int64
}

func (l *laptop) Now() time.Time          { return l.wallClock.Now().Add(time.Duration(l.slept.Load())) }
func (l *laptop) suspend(d time.Duration) { l.slept.Add(int64(d)) }

// This is outside a bubble, where the clock moves while the queue arms its timer.
func TestTheWallClockRingsInRealTime(t *testing.T) {
	q := queue.New(queue.Config[string]{Clock: wallClock{}})
	if now := q.Now().String(); strings.Contains(now, "m=") {
		t.Errorf("%s has a monotonic reading", now)
	}
	q.AddAfter("web", time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := q.Next(ctx); err != nil {
		t.Error(err)
	}
}

func TestADeadlineSurvivesASuspend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := new(laptop)
		q := queue.New(queue.Config[string]{Clock: clock})
		q.Trigger("expiry").After("web", 8*time.Hour, queue.Earliest)
		q.Trigger("renewal").After("web", 12*time.Hour, queue.Earliest)
		time.AfterFunc(time.Hour+time.Second, func() { clock.suspend(10 * time.Hour) })

		// These are the times spent awake.
		want(t, play(q, 24*time.Hour, func(context.Context, queue.Work[string]) error { return nil }),
			"0s add", "1h1m0s expiry", "2h0m0s renewal")
	})
}

func TestOnAFakeClock(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	q := queue.New(queue.Config[string]{Clock: clock})
	q.Trigger("resync").Every("web", time.Hour)

	clock.Step(time.Hour)
	if status := q.Explain("web"); !status.Pending.Has("resync") {
		t.Errorf("no resync after an hour: %v", status)
	}
}
