package debug_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

func TestTheOverviewSaysWhatBlocksEachGroup(t *testing.T) {
	r := newRig(t, queue.Config[string]{Group: namespace, GroupLimits: func(group string) queue.Limits {
		return map[string]queue.Limits{"capped": {Running: 1}, "paced": {Pace: rate.NewLimiter(rate.Every(time.Hour), 1)}}[group]
	}}, debug.Options[string]{})
	add := func(group string, keys int) {
		for i := range keys {
			r.Add(fmt.Sprint(group, "/", i))
		}
	}
	r.PauseGroup("paused", 10*time.Minute)
	r.says("", "1 group is blocked, with no key Ready yet")
	add("paused", 4)
	add("capped", 3)
	add("paced", 2)
	r.Get()
	r.Get()
	add("free", 9)
	want(t, r.field("", "overview.groups.*.name", "overview.groups.*.ready", "overview.groups.*.running"), "[paused capped paced free] [4 2 1 9] [0 1 1 0]")
	want(t, r.field("", "overview.groups.*.pausedUntil", "overview.totals.blockedGroups"), "[10m0s <nil> <nil> <nil>] 3")
	r.says("", "4 Ready keys cannot start, as 1 group is blocked", "paused, resumes in 10m", "1 of 1 at its limit", "by its pace")
	r.clock.Step(time.Minute)
	r.says("", "7 Ready keys cannot start, as 3 groups are blocked")
	r.says("group=capped", "The group capped", "capped 2 1m 1 of 1 at its limit")
	want(t, r.field("show=groups&search=PA&limit=1", "groups.matches", "groups.groups.*.name"), "2 [paced]")
	want(t, r.field("group=capped", "list.keys.*.status.state"), "[Running Ready Ready]")
}

func TestGroupNamesAreBoundedText(t *testing.T) {
	r := newRig(t, queue.Config[int]{Group: func(key int) string {
		return fmt.Sprint("<x-a>", strings.Repeat("é", 1<<16), key)
	}}, debug.Options[int]{})
	for key := range 30 {
		r.Add(key)
	}
	for name := range r.Groups() {
		r.PauseGroup(name, time.Hour)
	}
	names := strings.Fields(strings.Trim(r.field("", "overview.groups.*.name"), "[]"))
	want(t, len(names), "10")
	for _, parameters := range []string{"", "show=groups", "show=blocked", "key=1", "show=blocked&format=json"} {
		if page := r.page(parameters); len(page) > 60_000 || strings.Contains(page, "<x-a") {
			t.Errorf("%s has %d bytes, or markup", parameters, len(page))
		}
	}
	want(t, r.field("group="+url.QueryEscape(names[0]), "list.matches", "list.keys.*.next.at"), "1 [1h0m0s]")
}

func TestAStalledQueueIsToldFromAPausedOne(t *testing.T) {
	r := plainRig(t, 0)
	r.Add("stuck")
	r.Get()
	r.Add("b")
	r.says("", "Nothing is failing")
	r.clock.Step(5 * time.Minute)
	r.says("", "1 key waits for a worker, and no run has started for 5m", "stuck has been running for 5m")
	want(t, strings.Contains(r.page(""), `id="groups"`), "false")

	r.Pause()
	for _, parameters := range []string{"", "key=b", "search="} {
		r.says(parameters, "This queue is paused")
		want(t, r.field(parameters, "paused"), "true")
	}
	want(t, strings.Contains(r.page(""), "no run has started"), "false")
}
