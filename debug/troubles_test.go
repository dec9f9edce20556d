package debug_test

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// runFor runs the next key for some time, and calls during before it ends well.
func (r rig[K]) runFor(d time.Duration, during func(K)) {
	key, _ := r.Get()
	r.clock.Step(d)
	during(key)
	r.Finish(key, nil)
}

func TestAKeyThatNeverRestsIsALoopUntilItDoes(t *testing.T) {
	r := plainRig(t, 0)
	r.Add("a")
	for range 23 {
		r.runFor(2500*time.Millisecond, r.Add)
	}
	want(t, r.kinds(), "[]")
	r.runFor(2500*time.Millisecond, func(key string) { r.AddAfter(key, time.Hour) })
	want(t, r.kinds(), "[loop]")
	r.says("", "a has had no rest for 1m, in 24 runs, lately for add asked by debug_test.")
	r.says("key=a", "It has had no rest for 1m, in 24 runs.")
	want(t, r.field("show=loops", "list.keys.*.restless.runs"), "[24]")
	r.clock.Step(2 * time.Second)
	want(t, r.kinds(), "[]")
}

func TestALoopThatTheOwnerKnowsOfIsAFinding(t *testing.T) {
	loops := map[string]debug.Loop{}
	r := newRig(t, queue.Config[string]{}, debug.Options[string]{Loops: maps.All(loops)})
	loops["slowed"] = debug.Loop{Slowed: true, Since: r.Now(), Runs: 40, Fields: []string{"spec.rules", "<x-a>"}}
	loops["named"] = debug.Loop{Since: r.Now(), Runs: 1200}
	r.clock.Step(time.Hour)
	want(t, r.kinds(), "[loop loop]")
	want(t, r.field("", "overview.findings.*.key", "overview.findings.*.loop.slowed", "overview.findings.*.loop.fields"),
		"[named slowed] [false true] [[] [spec.rules <x-a>]]")
	r.says("", "named sets itself off, and is not slowed: 1,200 runs in 1h.")
	for _, parameters := range []string{"", "key=slowed"} {
		r.says(parameters, "sets itself off, and is slowed: 40 runs in 1h. Its writes change spec.rules <x-a>")
		want(t, strings.Contains(r.page(parameters), "<x-a"), "false")
	}
	for i := range 30 {
		loops[fmt.Sprint(i)] = debug.Loop{Since: r.Now()}
	}
	r.says("", "22 more keys loop")
	want(t, r.field("show=loops", "list.matches"), "32")
	defer debug.RegisterReport(r.h, "so that there is a first screen", time.Hour)()
	want(t, strings.Contains(get(r.h, "").Body.String(), "And 28 more."), "true")
}

func TestSlowKeysAreListedBetweenTheirRunsWithTheRealLength(t *testing.T) {
	for _, slow := range []queue.Slow{{}, {After: 2 * time.Second, Running: 1}} {
		r := newRig(t, queue.Config[string]{Slow: slow}, debug.Options[string]{})
		for i, d := range []time.Duration{20 * time.Second, 40 * time.Second, time.Second} {
			r.Add(fmt.Sprint(i))
			r.runFor(d, func(key string) { r.AddAfter(key, time.Hour) })
		}
		r.clock.Step(30 * time.Minute)
		want(t, r.field("show=slow&order=worst", "list.keys.*.key", "list.keys.*.lastTookSeconds"), "[1 0] [40 20]")
		want(t, r.field("", "overview.slow.*.key", "overview.totals.slow"), "[1 0] 2")
		r.says("key=1", "Last run took40s")
		if slow.After > 0 {
			r.says("key=1", "A run of it has lasted 40s.")
		}
	}
}

func TestSlowRunsThatTakeEveryWorkerAreNamedWithTheWaitThatTheyCause(t *testing.T) {
	r := plainRig(t, 0)
	for _, key := range []string{"a", "b"} {
		r.Add(key)
		r.Get()
		r.clock.Step(2500 * time.Millisecond)
	}
	r.Add("healthy")
	r.clock.Step(14 * time.Second)
	want(t, r.kinds(), "[]")
	r.clock.Step(11 * time.Second)
	const sentence = "Every worker has been busy, with a (30s), b (27.5s). Other keys have waited for up to 25s, such as healthy."
	r.says("", sentence)
	r.Finish("a", nil)
	r.Finish("b", nil)
	r.run("healthy")
	r.clock.Step(50 * time.Second)
	r.says("", sentence)
	r.clock.Step(10 * time.Second)
	want(t, r.kinds(), "[]")
}

func TestEveryPlaceOfASlotCanBeSeen(t *testing.T) {
	holders := slots.NewHolders(new(slots.Set), func(string) {})
	r := newRig(t, queue.Config[string]{}, debug.Options[string]{Slots: holders})
	ask := func(key string, asked ...slots.Slot) {
		if _, err := holders.Acquire(key, asked...); err != nil {
			t.Fatal(err)
		}
	}
	uploads, disk := slots.Slot{Name: "uploads", Limit: 12}, slots.Slot{Name: "disk", Limit: 1}
	for i := range 13 {
		ask(fmt.Sprintf("key-%02d", i), uploads)
	}
	ask("needs-both", uploads, disk)
	holders.Release("key-00")
	r.says("", "11 of 121 set aside", "key-10", "set aside for key-12", "and 1 more", "disk 0 of 11 set aside set aside for needs-both")
	want(t, r.field("show=slots&search=uploads", "slots.slots.*.holders.*.key", "slots.slots.*.keptFor.*.key"),
		"[[key-01 key-02 key-03 key-04 key-05 key-06 key-07 key-08 key-09 key-10 key-11]] [[key-12]]")
}

// On a real clock a fast pace has a token, which no worker has taken yet, for much of any walk through many keys.
// Here the clock stands still at such a moment.
func TestATenantsPaceIsNamedThoughItHasATokenThisInstant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, queue.Config[string]{Group: namespace, GroupLimits: func(string) queue.Limits {
			return queue.Limits{Pace: rate.NewLimiter(50, 1)}
		}}, debug.Options[string]{})
		for i := range 200 {
			r.Add(fmt.Sprint("a/", i))
		}
		r.clock.Step(time.Minute)
		r.run("a/0")
		go r.Get()
		synctest.Wait()
		r.clock.Step(20 * time.Millisecond)
		synctest.Wait()
		r.clock.Step(20 * time.Millisecond)
		want(t, r.Explain("a/9").Blocked, "")
		want(t, r.kinds(), "[blocked]")
		want(t, r.field("key=a/9", "key.next.waitsFor", "key.status.blocked"), "group-pace group-pace")
		want(t, r.field("show=blocked", "list.matches"), "198")

		r.clock.Step(time.Minute) // the only worker has not come back
		want(t, r.kinds(), "[stalled stuck]")
	})
}

func TestTheFirstScreenCountsEveryFailingKey(t *testing.T) {
	r := newRig(t, queue.Config[int]{}, debug.Options[int]{})
	for _, c := range []struct {
		err   error
		count string
	}{{errFailed, "[10000] 10000"}, {nil, "[] 0"}} {
		for key := range 10_000 {
			r.Add(key)
			r.Get()
			r.Finish(key, c.err)
		}
		want(t, r.field("", "overview.findings.*.count")+" "+r.field("show=failing", "list.matches"), c.count)
		want(t, strings.Contains(get(r.h, "?format=json").Body.String(), `"failed":`+strings.Fields(c.count)[1]+","), "true")
	}
}

func TestARequeueIsNoFailure(t *testing.T) {
	r := plainRig(t, 1)
	for _, err := range []error{errFailed, hook.ErrRequeued, fmt.Errorf("wrapped: %w", hook.ErrRequeued)} {
		r.Add("a")
		r.fail("a", err)
	}
	want(t, r.field("key=a", "key.runs.*.outcome", "key.runs.*.error", "key.failures"), "[requeued requeued failed] [<nil> <nil> failed] <nil>")
	want(t, r.kinds(), "[]")
}

func TestRunningKeysAreListedTheLongestFirst(t *testing.T) {
	r := plainRig(t, 0)
	for _, key := range []string{"b", "c", "a"} {
		r.Add(key)
		r.Get()
		r.clock.Step(time.Second)
	}
	want(t, r.field("state=Running&order=worst", "list.keys.*.key"), "[b c a]")
}

func TestAPausedGroupWhoseTokenComesLaterSaysWhenThatIs(t *testing.T) {
	r := newRig(t, queue.Config[string]{Group: namespace, GroupLimits: func(string) queue.Limits {
		return queue.Limits{Pace: rate.NewLimiter(1.0/4096, 1)}
	}}, debug.Options[string]{})
	r.run("a/first", "add")
	r.PauseGroup("a", 10*time.Minute)
	r.Add("a/web")
	for _, parameters := range []string{"", "group=a", "key=a/web"} {
		r.says(parameters, "with the next token in 1h 8m")
		want(t, strings.Contains(r.page(parameters), "in 10m"), "false")
	}
}

func TestASearchForAnAwaitedObjectFindsWhoWaits(t *testing.T) {
	waits := map[string][]string{"shop/web": {"Secret shop/tls"}, "shop/db": {"Secret shop/password"}}
	r := newRig(t, queue.Config[string]{}, debug.Options[string]{Waits: maps.All(waits)})
	want(t, r.field("search=secret+shop/tls", "list.keys.*.key"), "[shop/web]")
	want(t, keys(decode(t, get(r.h, "?format=json&find=password")).Found[0].List.Keys), "[shop/db]")
}

func TestHugeKeysAreCutShortAndStillLeadToTheirPages(t *testing.T) {
	r := plainRig(t, 20)
	for i := range 20 {
		key := fmt.Sprint(strings.Repeat("é", int(scaled(1<<16))), "-", i, "-end")
		r.Add(key)
		r.fail(key, queue.RetryAfter(time.Hour, errFailed))
	}
	for _, parameters := range []string{"", "search=", "limit=5", "show=failing&order=worst&format=json"} {
		if n := len(r.page(parameters)); n > 100_000 {
			t.Errorf("%s has %d bytes", parameters, n)
		}
	}
	shown := strings.Trim(r.field("search=-7-end", "list.keys.*.key"), "[]")
	want(t, r.field("key="+url.QueryEscape(shown), "key.status.state", "key.key"), "Waiting "+shown)
}
