package debug_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	const loops, flood = 20, 1000
	counts := func(key int) (runs int, partial bool) {
		fields := strings.Fields(r.field(fmt.Sprint("key=", key), "key.recentRuns", "key.recentRunsPartial"))
		runs, _ = strconv.Atoi(fields[0])
		return runs, fields[1] == "true"
	}
	for second := range 90 {
		r.clock.Step(time.Second)
		for key := 0; key < loops && second >= 10; key++ { // from when the counter is full
			r.run(key, "add")
		}
		for i := range flood {
			r.Add(loops + second*flood + i)
			key, _ := r.Get()
			r.Done(key)
		}
		for key := 0; key < loops && second == 19; key++ {
			if runs, partial := counts(key); runs > 10 || runs < 10 && !partial {
				t.Errorf("key %d has %d runs of 10, and partial is %t", key, runs, partial)
			}
		}
	}
	// The minute has just moved on, so it holds 56 seconds.
	want(t, r.field("show=busy", "list.keys.*.recentRuns"), fmt.Sprint(slices.Repeat([]int{56}, loops)))
}
