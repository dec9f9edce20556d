package debug_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

// Where the answer has a time, the queue is then left to show that it was right.
func TestRunsNextSaysWhenAndWhy(t *testing.T) {
	const forever = time.Duration(math.MaxInt64)
	timer := func(r rig[string], name string, d time.Duration) { r.Trigger(name).After("a", d, queue.Earliest) }
	for name, c := range map[string]struct {
		setUp      func(rig[string])
		json, page string
	}{
		"a timer": {func(r rig[string]) { timer(r, "x", time.Hour); timer(r, "y", time.Minute) },
			"timer 1m0s [y]", "in 1m, for y"},
		"a hold before a timer": {func(r rig[string]) { r.Hold("a", time.Minute); r.Add("a"); timer(r, "x", time.Hour) },
			"hold 1m0s [add]", "in 1m, after the hold, for add"},
		"a timer before a hold": {func(r rig[string]) { r.Hold("a", time.Hour); r.Add("a"); timer(r, "x", time.Minute) },
			"timer 1m0s [add x]", "in 1m, for add x"},
		"a hold with no event": {func(r rig[string]) { r.Hold("a", time.Minute); timer(r, "x", time.Hour) },
			"timer 1h0m0s [x]", "in 1h, for x"},
		"a gated timer and a hold": {func(r rig[string]) { r.Hold("a", time.Hour); timer(r, "poll", time.Minute) },
			"hold 1h0m0s [poll]", "in 1h, after the hold, for poll"},
		"a gated timer and a retry": {func(r rig[string]) { timer(r, "retry", time.Hour); timer(r, "poll", time.Minute) },
			"backoff 1h0m0s [poll retry]", "in 1h, after the backoff, for poll retry"},
		"a gated firing": {func(r rig[string]) { r.Hold("a", time.Hour); timer(r, "poll", 0) },
			"hold 1h0m0s [poll]", "in 1h, after the hold, for poll"},
		"a group's pause": {func(r rig[string]) { r.PauseGroup("a", time.Hour); r.Add("a") },
			"group-pause 1h0m0s [add]", "in 1h, after its group's pause, for add"},
		"a worker": {func(r rig[string]) { r.Add("a") }, "worker 0s [add]", "when a worker is free, for add"},
		"a pause":  {func(r rig[string]) { r.Pause(); r.Add("a") }, "pause <nil> [add]", "after Resume, for add"},
		"a timer in a pause": {func(r rig[string]) { r.Pause(); timer(r, "x", time.Hour) },
			"pause 1h0m0s [x]", "after Resume, at the earliest in 1h, for x"},
		"its own run": {func(r rig[string]) { r.Add("a"); r.Get(); r.Add("a") }, "run <nil> [add]", "when this run ends, for add"},
		"its outcome": {func(r rig[string]) { r.Add("a"); r.Get() }, "run <nil> []", "running now; a retry follows if it fails"},
		"its group's limit": {func(r rig[string]) { r.Add("a/b"); r.Get(); r.Add("a") },
			"group-running <nil> [add]", "when one of its group's runs ends"},
		"an endless hold": {func(r rig[string]) { r.Hold("a", forever); r.Add("a") }, "hold <nil> [add]", "when its hold is ended"},
		"an endless group's pause": {func(r rig[string]) { r.PauseGroup("a", forever); r.Add("a") },
			"group-pause <nil> [add]", "when its group's pause is ended"},
		"a timer that never fires": {func(r rig[string]) { timer(r, "x", forever) }, "event <nil> []", "only on a new event"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, queue.Config[string]{
				GatedTimers: []string{"poll"}, Group: namespace,
				GroupLimits: func(string) queue.Limits { return queue.Limits{Running: 1} },
			}, debug.Options[string]{})
			c.setUp(r)
			got := r.field("key=a", "key.next.waitsFor", "key.next.at", "key.next.reason")
			want(t, got, c.json)
			r.says("key=a", c.page)
			r.says("limit=1", c.page)
			for _, parameters := range []string{"", "key=a", "limit=1", "show=groups"} {
				if page := r.page(parameters); strings.Contains(page, "10675") || strings.Contains(page, "2322-") {
					t.Errorf("%s shows for ever as a time:\n%s", parameters, page)
				}
			}

			if d, err := time.ParseDuration(strings.Fields(got)[1]); err == nil {
				if r.Resume(); d > 0 {
					r.clock.Step(d - 1)
					_, early := r.TryNext()
					want(t, early, "false")
					r.clock.Step(1)
				}
				w, _ := r.TryNext()
				_, names, _ := strings.Cut(got, "[")
				want(t, w.Reason.Names(), "["+names)
			}
		})
	}
}
