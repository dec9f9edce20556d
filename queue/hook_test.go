package queue_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

func TestAMeterIsToldHowEachRunEnded(t *testing.T) {
	q, _ := onFakeClock(config{Interrupts: []string{"edit"}})
	inside := hook.Of[string](q)
	var outcome hook.Outcome
	var err error
	var own queue.Outcome
	defer q.Measure(func(s queue.Sample[string]) {
		if s.From >= queue.Running && s.To < queue.Running {
			outcome, own, err = inside.Outcome(), s.Outcome(), s.Err
		} else {
			want(t, "the outcome of "+s.String(), s.Outcome(), 0)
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
		want(t, "the Sample's outcome of "+c.name, own.String(), []string{"Succeeded", "Failed", "Interrupted"}[c.outcome])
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

func TestReschedulingKeepsTheHigherPriority(t *testing.T) {
	q, clock := onFakeClock(config{})
	poll, reschedule := q.Trigger("poll").WithPriority(5), hook.Of[string](q).Rescheduler("poll")
	for _, c := range []struct {
		name     string
		before   func()
		priority int
	}{
		{"nothing", func() {}, 1},
		{"an armed timer", func() { poll.After("a", time.Second, queue.Earliest) }, 5},
		{"a lone firing", func() { poll.After("a", 0, queue.Earliest) }, 5},
		{"a firing and an event", func() {
			poll.After("a", 0, queue.Earliest)
			q.Add("a")
		}, 1},
		{"another trigger's firing", func() { q.Trigger("expiry").WithPriority(5).After("a", 0, queue.Earliest) }, 1},
	} {
		c.before()
		reschedule("a", time.Minute, 1)
		if clock.Step(time.Minute - 1); q.Len() > 0 {
			want(t, "a run before the poll's serves it", take(t, q).Reason.Has("poll"), false)
			q.Done("a")
		}
		clock.Step(1)
		want(t, "the priority after "+c.name, take(t, q).Priority, c.priority)
		q.Done("a")
	}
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
