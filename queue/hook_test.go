package queue_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

func TestAMeterIsToldHowEachRunEnded(t *testing.T) {
	q, _ := onFakeClock(config{Interrupts: []string{"edit"}})
	inside := hook.Of[string](q)
	var outcome hook.Outcome
	var err error
	defer q.Measure(func(s queue.Sample[string]) {
		if s.From >= queue.Running && s.To < queue.Running {
			outcome, err = inside.Outcome(), s.Err
		}
	})()
	edit := q.Trigger("edit")
	for _, c := range []struct {
		name    string
		end     func()
		outcome hook.Outcome
		err     error
	}{
		{"Finish with an error", func() { q.Finish("a", errFailed) }, hook.Failed, errFailed},
		{"Done", func() { q.Done("a") }, hook.Succeeded, nil},
		{"Done after a retry", func() { q.AddRateLimited("a"); q.Done("a") }, hook.Failed, nil},
		{"Finish", func() { q.Finish("a", nil) }, hook.Succeeded, nil},
		{"Abandon", func() { inside.Abandon("a", errFailed) }, hook.Failed, errFailed},
		{"an interrupted Done", func() { edit.Add("a"); q.Done("a") }, hook.Interrupted, nil},
		{"an interrupted success", func() { edit.Add("a"); q.Finish("a", nil) }, hook.Succeeded, nil},
		{"an interrupted failure", func() { edit.Add("a"); q.Finish("a", errFailed) }, hook.Interrupted, errFailed},
	} {
		q.Add("a")
		take(t, q)
		c.end()
		want(t, "the outcome of "+c.name, outcome, c.outcome)
		want(t, "the error of "+c.name, err, c.err)
		q.Remove("a")
	}
}

func TestAMeterIsToldHowLongAgoAPauseEnded(t *testing.T) {
	for _, group := range []string{"", "a"} {
		var cfg config
		if group != "" {
			cfg.Group = func(string) string { return group }
		}
		q, clock := onFakeClock(cfg)
		inside := hook.Of[string](q)
		var since time.Duration
		t.Cleanup(q.Measure(func(s queue.Sample[string]) {
			if s.To == queue.Running {
				since = inside.SincePause()
			}
		}))
		after := func(what string, d time.Duration, calls ...func()) {
			t.Helper()
			q.Add("a")
			for _, call := range calls {
				call()
				clock.Step(time.Minute)
			}
			q.Done(take(t, q).Key)
			want(t, "SincePause after "+what, since, d)
		}
		pauseGroup := func(group string, d time.Duration) func() { return func() { q.PauseGroup(group, d) } }
		after("a Resume with no Pause", math.MaxInt64, q.Resume)
		after("another group's pause", math.MaxInt64, pauseGroup("b", time.Hour), pauseGroup("b", 0))
		after("Pause", 2*time.Minute, q.Pause, q.Pause, q.Resume, q.Resume)
		after("PauseGroup", time.Minute, pauseGroup(group, time.Hour), pauseGroup(group, 0))
	}
}

func TestAResetDropsOnlyItsTriggersAndFiresOthersInTheirPlace(t *testing.T) {
	q, clock := onFakeClock(config{Interrupts: []string{"gone"}})
	defer q.Measure(func(queue.Sample[string]) {})()
	inside := hook.Of[string](q)
	old, kept, gone := inside.Set("old"), inside.Set("kept"), inside.Set("gone")

	q.Trigger("kept").After("a", time.Hour, queue.Earliest)
	want(t, "a reset with nothing to drop", inside.Reset("a", old, gone, false), false)
	q.Trigger("old").Add("a")
	want(t, "a reset that fires nothing", inside.Reset("a", old, 0, false), true)
	want(t, "the state", q.Explain("a").State, queue.Waiting)

	q.Trigger("old").Add("a")
	q.Trigger("kept").Add("a")
	want(t, "a reset", inside.Reset("a", old, gone, false), true)
	want(t, "the facts", inside.Facts("a"), hook.Facts{Pending: kept | gone, Armed: kept})

	clock.Step(time.Second)
	take(t, q)
	want(t, "the run's facts", inside.Facts("a"), hook.Facts{Armed: kept, Running: true, Events: kept, Firings: gone, Waited: time.Second})
	run := q.RunContext(t.Context(), "a")
	inside.Reset("a", old, gone, true)
	want(t, "the run's end", context.Cause(run), queue.ErrInterrupted)
}

func TestTheRunsInProgressAreListedWithTheirStarts(t *testing.T) {
	q, clock := onFakeClock(config{})
	defer q.Measure(func(queue.Sample[string]) {})()
	starts := map[string]time.Time{}
	for _, key := range []string{"a", "b", "c"} {
		clock.Step(time.Second)
		q.Trigger(key).Add(key)
		starts[take(t, q).Key] = clock.Now()
	}
	q.Done("a")
	runs := hook.Of[string](q).Runs()
	want(t, "the runs", len(runs), 2)
	for _, r := range runs {
		want(t, "the start of "+r.Key, r.Start, starts[r.Key])
		want(t, "the Reason", strings.Join(r.Reason, "+"), r.Key)
	}
}

func TestThePageIsToldWhatHoldsAKeyBackAndSinceWhen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paces := map[string]*rate.Limiter{"paced": rate.NewLimiter(0.1, 1), "free": rate.NewLimiter(rate.Inf, 0)}
		q := queue.New(config{
			Pace: rate.NewLimiter(1, 1), Group: tenant,
			GroupLimits: func(group string) queue.Limits { return queue.Limits{Pace: paces[group]} },
		})
		defer q.Measure(func(queue.Sample[string]) {})()
		inside, start := hook.Of[string](q), time.Now()
		tokens := func(group string) string {
			whole, own := inside.NextTokens(group)
			if own.IsZero() {
				return fmt.Sprint(whole.Sub(start))
			}
			return fmt.Sprint(whole.Sub(start), own.Sub(start).Round(time.Microsecond))
		}
		q.Add("paced/1")
		want(t, "the tokens at first", tokens("paced"), "0s 0s")
		take(t, q)
		time.Sleep(time.Millisecond)
		q.Add("paced/2")
		q.Add("free/1")
		worker := startWorker(q)
		defer worker.cancel()
		synctest.Wait()

		want(t, "the next tokens", tokens("paced")+", "+tokens("free"), "1s 10s, 1s")
		want(t, "the time since a worker was idle", inside.SinceSpare(), 0)
		want(t, "the groups", inside.GroupOf("a/b")+","+inside.GroupOf("on which Group panics"), "a,")
		want(t, "since when a key is Ready", inside.ReadySince("paced/2").Sub(start), time.Millisecond)
		want(t, "a running key has been Ready", inside.ReadySince("paced/1").IsZero(), true)
		var ready []string
		inside.Ready(func(key string, since time.Time, group, blocked string) bool {
			ready = append(ready, fmt.Sprint(key, " ", since.Sub(start), " ", group, " ", blocked))
			return true
		})
		want(t, "the Ready keys", strings.Join(ready, ", "), "paced/2 1ms paced group-pace, free/1 1ms free ")
	})
}

func TestAReadyKeyMovesToItsNewGroupAndOtherwiseKeepsItsPlace(t *testing.T) {
	groups := map[string]string{}
	q, _ := onFakeClock(config{Group: func(key string) string { return groups[key] }})
	inside := hook.Of[string](q)
	for _, key := range []string{"stays", "second"} {
		q.Add(key)
	}
	q.Trigger("edit").WithPriority(1).Add("moves")
	q.PauseGroup("paused", time.Hour)
	groups["moves"] = "paused"
	for _, key := range []string{"stays", "moves", "idle"} {
		inside.Regroup(key)
	}
	want(t, "the first", take(t, q).Key, "stays")
	q.PauseGroup("paused", 0)
	want(t, "the one that has moved", take(t, q).String(), "{key=moves reason=edit priority=1}")
}

func TestAMeterIsToldTheSlotOfEachKey(t *testing.T) {
	q, _ := onFakeClock(config{})
	inside, slots := hook.Of[string](q), ""
	defer q.Measure(func(s queue.Sample[string]) { slots += fmt.Sprint(s.Key, inside.Slot(), " ") })()
	q.Add("a")
	q.Add("b")
	q.Done(take(t, q).Key)
	q.Done(take(t, q).Key)
	want(t, "the slots", slots, "a0 b1 a0 a0 b1 b1 ")
}
