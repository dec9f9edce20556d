package debug_test

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

// kinds returns the kinds of the overview's findings, and checks that the index has the same.
func (r rig[K]) kinds() string {
	r.t.Helper()
	kinds := r.field("", "overview.findings.*.kind")
	var index []string
	for _, q := range decode(r.t, get(r.h, "?format=json")).Queues {
		for _, f := range q.Findings {
			if q.Name == "q" {
				index = append(index, f.Kind)
			}
		}
	}
	want(r.t, index, kinds)
	want(r.t, strings.Contains(r.page(""), "Nothing is failing"), fmt.Sprint(kinds == "[]"))
	return kinds
}

// Each of these keeps a Ready key from running.
func TestAWaitNeedsALookOnceItHasLasted(t *testing.T) {
	hourly := func() *rate.Limiter { return rate.NewLimiter(rate.Every(time.Hour), 1) }
	limits := func(l queue.Limits) func(string) queue.Limits { return func(string) queue.Limits { return l } }
	for name, c := range map[string]struct {
		cfg           queue.Config[string]
		setUp         func(rig[string])
		first, later  string
		phrase, after string
	}{
		"no worker": {first: "[]", later: "[stalled]", phrase: "1 key waits for a worker, and no run has started for 1m.", after: "worker 0s"},
		"the queue's pace": {cfg: queue.Config[string]{Pace: hourly()},
			first: "[]", later: "[pace]", phrase: "1 key waits for the queue's pace, with the next token in 59m.", after: "pace 59m0s"},
		"its group's pace": {cfg: queue.Config[string]{Group: namespace, GroupLimits: limits(queue.Limits{Pace: hourly()})},
			first: "[]", later: "[blocked]", phrase: "by its pace, with the next token in 59m", after: "group-pace 59m0s"},
		"a pace that has been closed": {cfg: queue.Config[string]{Group: namespace, GroupLimits: limits(queue.Limits{Pace: rate.NewLimiter(0, 0)})},
			setUp: func(r rig[string]) { r.Add("a/web"); r.TryNext() },
			first: "[]", later: "[blocked]", phrase: "grants no token until it is changed", after: "group-pace <nil>"},
		"its group's limit": {cfg: queue.Config[string]{Group: namespace, GroupLimits: limits(queue.Limits{Running: 1})},
			setUp: func(r rig[string]) { r.Add("a/first"); r.Get() },
			first: "[]", later: "[stuck blocked]", phrase: "1 Ready key cannot start, as 1 group is blocked.", after: "group-running <nil>"},
		"its group's pause": {cfg: queue.Config[string]{Group: namespace}, setUp: func(r rig[string]) { r.PauseGroup("a", time.Hour) },
			first: "[blocked]", later: "[blocked]", phrase: "paused, resumes in 59m", after: "group-pause 59m0s"},
		"a pause": {setUp: func(r rig[string]) { r.Pause() },
			first: "[paused]", later: "[paused]", phrase: "It is paused, and 1 key waits for Resume.", after: "pause <nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.cfg, debug.Options[string]{})
			if c.setUp == nil {
				r.run("a/first", "add")
			} else {
				c.setUp(r)
			}
			r.Add("a/web")
			r.clock.Step(time.Minute - 1)
			want(t, r.kinds(), c.first)
			r.clock.Step(1)
			want(t, r.kinds(), c.later)
			r.says("", c.phrase, "The longest wait is 1m, of a/web.")
			want(t, roundTimes(r.field("key=a/web", "key.next.waitsFor", "key.next.at", "key.readySince")), c.after+" -1m0s")
		})
	}
}

// roundTimes rounds the durations among some words to a millisecond, as a limiter counts in floats.
func roundTimes(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		if d, err := time.ParseDuration(word); err == nil {
			words[i] = d.Round(time.Millisecond).String()
		}
	}
	return strings.Join(words, " ")
}

func TestABacklogNeedsALookThoughRunsStart(t *testing.T) {
	r := plainRig(t, 0)
	r.clock.Step(time.Hour)
	for i := range 1000 {
		r.Add(fmt.Sprint(1000 + i))
	}
	want(t, r.kinds(), "[]") // no run has started for an hour, but no key has waited
	for range 10 {
		r.clock.Step(time.Minute)
		key, _ := r.Get()
		r.Done(key)
	}
	r.Add("0")
	want(t, r.kinds(), "[backlog]")
	r.says("", "991 keys wait for a worker. The longest wait is 10m, of 1")
	want(t, r.field("state=Ready&order=worst&limit=2", "list.keys.*.key"), "[1010 1011]")

	r.ShutDown()
	want(t, r.kinds(), "[shutdown backlog]")
	r.says("key=0", "This queue has shut down")
	want(t, r.field("key=0", "shutDown"), "true")
}

func TestAnEmptyQueueThatHasShutDownIsNotWell(t *testing.T) {
	r := plainRig(t, 1)
	r.run("a", "add")
	r.ShutDown()
	want(t, r.kinds(), "[shutdown]")
	r.says("key=a", "never, as the queue has shut down")
}

func TestAFastPaceIsNamedWhileItsWorkersIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, h := queue.New(queue.Config[int]{Pace: rate.NewLimiter(100, 1)}), new(debug.Handler)
		defer debug.Register(h, "q", q, debug.Options[int]{})()
		for key := range 7000 {
			q.Add(key)
		}
		go func() {
			for w, err := q.Next(t.Context()); err == nil; w, err = q.Next(t.Context()) {
				q.Done(w.Key)
			}
		}()
		time.Sleep(time.Minute + time.Millisecond)
		want(t, decode(t, get(h, "?format=json")).Queues[0].Findings, "[{pace}]")
	})
}

func TestAKeyThatIsNotReadyYetRunsAfterTheLimitsThatItWillMeet(t *testing.T) {
	daily := func(string) queue.Limits { return queue.Limits{Pace: rate.NewLimiter(rate.Every(24*time.Hour), 1)} }
	timer := func(r rig[string]) { r.Trigger("resync").After("a/web", 24*time.Minute, queue.Earliest) }
	for name, c := range map[string]struct {
		limits     func(string) queue.Limits
		setUp      func(rig[string])
		json, page string
	}{
		"a timer": {nil, func(r rig[string]) { timer(r); r.AddAfter("a/web", time.Hour); r.PauseGroup("a", 6*time.Hour) },
			"group-pause 6h0m0s [after resync] a", "in 6h, after its group's pause, for after resync"},
		"a timer after the pause": {nil, func(r rig[string]) { timer(r); r.PauseGroup("a", time.Minute) },
			"timer 24m0s [resync] a", "in 24m, for resync"},
		"a hold": {nil, func(r rig[string]) { r.Hold("a/web", time.Hour); r.Add("a/web"); r.PauseGroup("a", 6*time.Hour) },
			"group-pause 6h0m0s [add] a", "in 6h, after its group's pause"},
		"its own run": {nil, func(r rig[string]) { r.Add("a/web"); r.Get(); r.Add("a/web"); r.PauseGroup("a", 6*time.Hour) },
			"group-pause 6h0m0s [add] a", "running now; then in 6h, after its group's pause"},
		"an endless pause": {nil, func(r rig[string]) { timer(r); r.PauseGroup("a", math.MaxInt64) },
			"group-pause <nil> [resync] a", "when its group's pause is ended"},
		"a pace": {daily, func(r rig[string]) { r.run("a/web", "add"); timer(r) },
			"group-pace 24h0m0s [resync] a", "when its group's pace allows, with the next token in "},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, queue.Config[string]{Group: namespace, GroupLimits: c.limits}, debug.Options[string]{})
			c.setUp(r)
			want(t, roundTimes(r.field("key=a/web", "key.next.waitsFor", "key.next.at", "key.next.reason", "key.next.group")), c.json)
			r.says("key=a/web", c.page)
			r.says("limit=1", c.page)
		})
	}
}

func TestFailuresAreFailedRunsInARowInEveryTableAndItsOrder(t *testing.T) {
	r := newRig(t, queue.Config[string]{Limiter: retryAfter(24 * time.Hour)}, debug.Options[string]{})
	for range 356 {
		r.Add("told-to-wait")
		r.Get()
		r.Trigger("retry").After("told-to-wait", time.Hour, queue.Replace)
		r.Finish("told-to-wait", errFailed)
	}
	for range 400 {
		r.Add("on-each-event")
		r.fail("on-each-event", errFailed)
	}
	for range 5 {
		r.AddRateLimited("only-events")
	}
	const order = "[on-each-event told-to-wait] [400 356]"
	want(t, r.field("", "overview.failing.*.key", "overview.failing.*.failures"), order)
	want(t, r.field("show=failing&order=worst", "list.keys.*.key", "list.keys.*.failures"), order)
	second := strings.NewReplacer("?", "", "format=json", "", "queue=q", "").Replace(r.field("show=failing&order=worst&limit=1", "list.next"))
	want(t, r.field(second, "list.keys.*.key"), "[told-to-wait]")
	r.says("key=told-to-wait", "Failures356")
}

func TestEveryLoopIsListedTheWorstFirst(t *testing.T) {
	r := newRig(t, queue.Config[int]{}, debug.Options[int]{})
	for key := range 14 {
		for range 28 + key {
			r.run(key, "add")
		}
	}
	want(t, r.kinds(), fmt.Sprint(append(slices.Repeat([]string{"loop"}, 10), "loops")))
	want(t, r.field("", "overview.findings.*.count"), "[41 40 39 38 37 36 35 34 33 32 2]")
	want(t, r.field("show=busy&order=worst", "list.keys.*.key"), "[13 12 11 10 9 8 7 6 5 4 3 2 1 0]")
}

func TestTheIndexHasTheWorstQueueFirstAndSearchesThemAll(t *testing.T) {
	r := plainRig(t, 0)
	add := func(name string) rig[string] {
		other := r
		other.Queue = queue.New(queue.Config[string]{Clock: r.clock, Limiter: retryAfter(time.Hour)})
		t.Cleanup(debug.Register(r.h, name, other.Queue, debug.Options[string]{}))
		return other
	}
	loops, fails, hung, paused := add("a-loops"), add("b-fails"), add("c-hung"), add("d-paused")
	paused.Pause()
	hung.Add("shop/web")
	hung.Get()
	hung.Add("shop/db")
	fails.Add("shop/web")
	fails.fail("shop/web", errFailed)
	r.clock.Step(14 * time.Minute)
	for range 30 {
		loops.run("cart", "add")
	}
	var order []string
	for _, m := range regexp.MustCompile(`<td class="name"><a[^>]*>([^<]*)`).FindAllStringSubmatch(get(r.h, "").Body.String(), -1) {
		order = append(order, m[1])
	}
	want(t, order, "[c-hung b-fails a-loops d-paused q]")

	found := decode(t, get(r.h, "?format=json&find=SHOP")).Found
	want(t, fmt.Sprintln(len(found), found[0].Queue, keys(found[0].List.Keys), found[1].Queue, keys(found[1].List.Keys)),
		"2 b-fails [shop/web] c-hung [shop/db shop/web]\n")
	want(t, get(r.h, "?format=json&find=nothing").Body.String(), `{"found":[]}`+"\n")
	for _, query := range []string{"find=a&queue=q", "find=a&limit=1", "queue=q&order=best", "queue=q&show=groups&order=worst"} {
		want(t, get(r.h, "?"+query).Code, "400")
	}
}

func TestASearchFindsTheKeyInAPieceOfALog(t *testing.T) {
	r := plainRig(t, 0)
	for _, key := range []string{"shop/checkout", "shop/cart", "key=odd", "db:5432", "a b"} {
		r.Add(key)
	}
	for search, key := range map[string]string{
		`key=shop/checkout`: "shop/checkout", `{key=shop/checkout reason=add+resync}`: "shop/checkout", `key="a b"`: "a b",
		`{"key":"shop/cart","reason":["add"]}`: "shop/cart", `pod="shop/cart",`: "shop/cart",
		`"controller": "app", "namespace": "shop", "name": "cart", "reconcileID": "1"`: "shop/cart",
		`key=odd`: "key=odd", `db:5432`: "db:5432",
	} {
		want(t, r.field("search="+url.QueryEscape(search), "list.matches", "key.key"), "1 "+key)
	}
}

func TestAKeyWithNoRunsSaysWhetherItEverRan(t *testing.T) {
	r := plainRig(t, 1)
	r.AddAfter("new", time.Hour)
	r.run("a", "add")
	r.says("key=new", "It has not run since the page began to record.")
	r.run("b", "add")
	r.says("key=new", "Either it has never run, or")
}

func TestAVerdictHasTheErrorAndTheWorstGroupsCause(t *testing.T) {
	limits := func(string) queue.Limits { return queue.Limits{Pace: rate.NewLimiter(1.0/1024, 1)} }
	r := newRig(t, queue.Config[string]{Group: namespace, GroupLimits: limits, Limiter: retryAfter(time.Hour)}, debug.Options[string]{})
	r.Add("paced/a")
	r.fail("paced/a", errors.New("<refused>"))
	r.PauseGroup("banned", time.Hour)
	r.says("", "such as paced/a for 1s: <refused>", "with no key Ready yet. The group banned is paused, resumes in 1h.")
	r.Add("paced/b")
	r.clock.Step(time.Minute)
	r.says("", "as 2 groups are blocked. The group paced is kept back by its pace, with the next token in 16m 3s. The longest wait is 1m")
	want(t, r.field("", "overview.findings.*.error", "overview.findings.*.group.name"), "[<refused> <nil>] [<nil> paced]")
}
