package debug_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

func TestAKeyThatLoopsOnATimerIsTheBusiestWithoutAThrottle(t *testing.T) {
	r := plainRig(t, 0)
	r.run("twice", "add")
	r.run("twice", "add")
	r.run("once", "add")
	for range 100 {
		r.AddAfter("loop", 20*time.Millisecond)
		r.clock.Step(20 * time.Millisecond)
		r.run("loop")
	}
	want(t, r.field("", "overview.busy.*.key", "overview.busy.*.recentRuns", "overview.busy.*.lastReason"), "[loop twice] [100 2] [[after] [add]]")
	r.says("", "loop has run 100 times in the last minute, lately for after")
	want(t, r.field("search=loop", "key.known", "key.status.state"), "true Idle")
	r.clock.Step(time.Minute)
	want(t, r.field("", "overview.busy"), "[]")
	r.says("", "Nothing is failing")
}

func TestHundredsOfHotKeysHaveTrueCountsAndAnOldBurstComesLast(t *testing.T) {
	r := newRig(t, queue.Config[int]{Throttle: queue.Throttle{Every: time.Hour, ObserveOnly: true}}, debug.Options[int]{})
	const burst = 999
	for range 1000 {
		r.run(burst, "add")
	}
	r.clock.Step(2*time.Minute - time.Second)
	for range 90 {
		r.clock.Step(time.Second)
		for key := range 300 {
			r.run(key, "add")
		}
	}
	want(t, r.field("", "overview.totals.hot", "overview.totals.busy"), "301 300")
	want(t, r.field("", "overview.hot.*.recentRuns", "overview.hot.*.hotRuns"), fmt.Sprint(slices.Repeat([]int{60}, 10), slices.Repeat([]int{89}, 10)))
	want(t, r.field("show=busy&limit=1000", "list.keys.*.recentRuns"), fmt.Sprint(slices.Repeat([]int{60}, 300)))
	want(t, r.field("show=hot", "list.matches"), "301")
}

func TestSlowLoopsStandOutWhileManyKeysPassThrough(t *testing.T) {
	r := newRig(t, queue.Config[int]{}, debug.Options[int]{})
	const loops, seconds, flood = 20, 40, 3000
	for second := range seconds {
		for key := range loops {
			r.run(key, "add")
		}
		for i := range flood {
			r.Add(loops + second*flood + i)
			key, _ := r.Get()
			r.Done(key)
		}
		r.clock.Step(time.Second)
	}
	want(t, r.field("show=busy", "list.matches"), fmt.Sprint(loops))
	for key := range loops {
		var runs int
		var partial string
		_, _ = fmt.Sscan(r.field(fmt.Sprint("key=", key), "key.recentRuns", "key.recentRunsPartial"), &runs, &partial)
		if runs > seconds || runs < seconds-5 || runs < seconds && partial != "true" {
			t.Errorf("key %d has %d runs of %d, and partial is %s", key, runs, seconds, partial)
		}
	}
}
