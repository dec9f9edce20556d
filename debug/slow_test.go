package debug_test

import (
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

func TestThePageSaysWhichKeysAreSlowAndWhichWaitForThem(t *testing.T) {
	r := newRig(t, queue.Config[string]{Group: namespace, Slow: queue.Slow{After: 10 * time.Second, Running: 1}}, debug.Options[string]{})
	r.run("shop/web", "add")
	r.Add("edge/hung")
	r.Get()
	r.Add("edge/a")
	r.Add("edge/b")
	r.clock.Step(10 * time.Second)
	want(t, r.kinds(), "[]")
	r.clock.Step(50 * time.Second)
	want(t, r.kinds(), "[stuck slow]")

	r.says("", "2 Ready keys cannot start, as each worker that takes slow keys is busy. The longest wait is 1m, of edge/a.",
		"2 keys, slow or suspect, until a worker that takes them is free", "1 slow run is in progress, and slow keys may have 1 worker. A run is slow after 10s.", "edge/hung Slow")
	want(t, r.field("", "slow", "overview.running.*.runningSlow", "overview.totals.blockedGroups"), "map[afterSeconds:10 limit:1 running:1] [true] 1")
	want(t, r.field("group=edge", "group.slow", "group.suspect", "group.slowBlocked", "group.lasting"), "2 true 2 true")
	r.says("key=edge/hung", "Running Slow", "A run of it has lasted 1m.")
	r.says("key=edge/a", "Ready Suspect", "when a worker that takes slow keys is free", "as a run of another key of its group has lasted 10s.")
	want(t, r.field("show=blocked", "list.keys.*.key", "list.keys.*.next.waitsFor"), "[edge/a edge/b] [slow slow]")

	r.Done("edge/hung")
	r.says("key=edge/a", "when a worker is free", "0 slow runs are in progress")
}

func TestAQueueWithNoLimitOnSlowWorkSaysNothingOfIt(t *testing.T) {
	r := plainRig(t, 0)
	r.Trigger("add").Add("a") // Add would put the name of this file on the page
	r.Get()
	r.clock.Step(time.Hour)
	want(t, r.field("", "slow"), "<nil>")
	want(t, strings.Contains(strings.ToLower(r.page("")+r.page("key=a")), "slow"), "false")
}
