package debug_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errFailed = errors.New("failed")

// answer is the JSON as a user's program would read it.
type answer struct {
	Queues []struct {
		Name     string
		Stats    struct{ Ready int }
		Findings []struct{ Kind string }
	}
	Reports  []struct{ Name, Text string }
	Found    []answer
	Queue    string
	Now      time.Time
	Overview struct {
		Stats map[string]int
		Runs  []struct {
			Reason []string
			Count  int
		}
		Timeline []struct {
			Trigger, NextKey string
			Spans            []struct{ Count int }
		}
		Hot, Running, Failing []entry
	}
	List struct {
		Matches int
		Keys    []entry
		Next    string
	}
	Key *entry
}

type entry struct {
	Key    string
	Status struct {
		State, Gate string
		Failures    int
	}
	RunningSince time.Time
	HotRuns      int
	LastRun      *run
	Runs         []run
}

type run struct {
	Start, End    time.Time
	Reason        []string
	WaitedSeconds float64
}

func keys(entries []entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.Key)
	}
	return all
}

func get(h http.Handler, query string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/any/prefix"+query, nil))
	return w
}

// A rig is a handler with one queue, named "q", on a fake clock.
type rig[K comparable] struct {
	*queue.Queue[K]
	t     *testing.T
	h     *debug.Handler
	clock *testingclock.FakeClock
}

func newRig[K comparable](t *testing.T, cfg queue.Config[K], o debug.Options[K]) rig[K] {
	clock := testingclock.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	cfg.Clock = clock
	r := rig[K]{queue.New(cfg), t, new(debug.Handler), clock}
	t.Cleanup(debug.Register(r.h, "q", r.Queue, o))
	return r
}

func plainRig(t *testing.T, history int) rig[string] {
	return newRig(t, queue.Config[string]{}, debug.Options[string]{History: history})
}

// page returns the HTML for the parameters.
func (r rig[K]) page(parameters string) string {
	r.t.Helper()
	w := get(r.h, "?queue=q&"+parameters)
	if w.Code != http.StatusOK {
		r.t.Fatalf("%s: %d %s", parameters, w.Code, w.Body)
	}
	return w.Body.String()
}

// ask returns the JSON for the parameters, and checks that the page renders too.
func (r rig[K]) ask(parameters string) answer {
	r.t.Helper()
	r.page(parameters)
	return decode(r.t, get(r.h, "?queue=q&format=json&"+parameters))
}

func decode(t *testing.T, w *httptest.ResponseRecorder) (a answer) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &a); err != nil || w.Header().Get("Content-Type") != "application/json" {
		t.Fatalf("%v in %v %s", err, w.Header(), w.Body)
	}
	return a
}

// run runs key once, for an event on each of the triggers.
func (r rig[K]) run(key K, triggers ...string) {
	for _, name := range triggers {
		r.Trigger(name).Add(key)
	}
	r.Get()
	r.Done(key)
}

func want[T any](t *testing.T, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestTheIndexListsEachQueueUntilItIsUnregistered(t *testing.T) {
	var h debug.Handler
	want(t, get(&h, "?format=json").Body.String(), `{"queues":[]}`+"\n")
	want(t, strings.Contains(get(&h, "").Body.String(), "No queue is registered"), "true")

	numbers := queue.New(queue.Config[int]{})
	numbers.Add(1)
	unregister := debug.Register(&h, "numbers", numbers, debug.Options[int]{})
	defer debug.Register(&h, "floats", queue.New(queue.Config[float64]{}), debug.Options[float64]{})()
	all := decode(t, get(&h, "?format=json")).Queues
	want(t, fmt.Sprintln(all[0].Name, all[1].Name, all[1].Stats.Ready), "floats numbers 1\n")
	want(t, strings.Contains(get(&h, "").Body.String(), `id="queues"`), "true")

	unregister()
	want(t, get(&h, "?queue=numbers").Code, "400")
	want(t, strings.Contains(get(&h, "").Body.String(), `id="timeline"`), "true") // the one queue left

	defer debug.Register(&h, "numbers", numbers, debug.Options[int]{})()
	unregister() // not the new one
	want(t, get(&h, "?queue=numbers").Code, "200")
}

func TestTheTimelineCountsEachTimerOnceOnTheQueuesClock(t *testing.T) {
	r := plainRig(t, 0)
	for i, d := range []time.Duration{time.Hour + 1, time.Second, time.Second + 1, time.Hour, 1<<63 - 1} {
		r.Trigger("expiry").After(fmt.Sprint(i), d, queue.Earliest)
	}
	r.Trigger("resync").Every("0", 5*time.Minute)
	a := r.ask("")
	want(t, a.Now, "2030-01-01 00:00:00 +0000 UTC")
	want(t, a.Overview.Stats["waiting"], "5")
	want(t, a.Overview.Timeline, "[{expiry 1 [{1} {1} {0} {0} {0} {1} {1} {0} {1}]} {resync 0 [{0} {0} {0} {1} {0} {0} {0} {0} {0}]}]")
	want(t, strings.Contains(r.page(""), ">in 5m<"), "true")
}

func TestRunsAreCountedByReasonWithinABound(t *testing.T) {
	r := plainRig(t, 0)
	r.run("a", "add")
	r.run("a", "secrets", "add")
	r.run("b", "secrets", "add")
	want(t, r.ask("").Overview.Runs, "[{[add secrets] 2} {[add] 1}]")

	for set := 1; set < 512; set++ {
		for i := range 9 {
			if set>>i&1 == 1 {
				r.Trigger(fmt.Sprint(i)).Add("a")
			}
		}
		r.run("a")
	}
	r.run("a", "secrets", "add")
	runs := r.ask("").Overview.Runs
	want(t, len(runs), "257")
	want(t, runs[:2], "[{[] 257} {[add secrets] 3}]")
}

func TestTheOverviewHasTheTenLongestRunsAndTheTenMostFailingKeys(t *testing.T) {
	r := newRig(t, queue.Config[int]{}, debug.Options[int]{})
	for i := range 50 {
		r.Add(i * 7 % 50)
		r.Get()
		r.clock.Step(time.Second)
	}
	r.Done(7)
	r.Add(14)
	for i := range 50 {
		for range i * 7 % 50 {
			r.Add(100 + i*7%50)
			r.Get()
			r.Finish(100+i*7%50, errFailed)
		}
	}
	a := r.ask("")
	want(t, keys(a.Overview.Running), "[0 14 21 28 35 42 49 6 13 20]")
	want(t, a.Now.Sub(a.Overview.Running[1].RunningSince), "48s")
	want(t, keys(a.Overview.Failing), "[149 148 147 146 145 144 143 142 141 140]")
}

func TestARunThatBeganBeforeRegisterCountsFromThen(t *testing.T) {
	r := plainRig(t, 0)
	r.Add("a")
	r.Get()
	r.clock.Step(time.Hour)
	r.h = new(debug.Handler)
	defer debug.Register(r.h, "q", r.Queue, debug.Options[string]{History: 1})()
	r.clock.Step(time.Minute)
	a := r.ask("key=a")
	want(t, a.Now.Sub(a.Key.RunningSince), "1m0s")
	r.Done("a")
	want(t, r.ask("key=a").Key.Runs, "[]")
}

func TestARunThatEndsDuringTheScanIsNotAmongTheLongest(t *testing.T) {
	var r rig[string]
	r = newRig(t, queue.Config[string]{}, debug.Options[string]{Format: func(key string) string {
		if key != "stuck" {
			r.Done(key)
		}
		if key == "again" {
			r.Add(key)
			r.Get()
		}
		return key
	}})
	for _, key := range []string{"again", "ends", "stuck"} {
		r.Add(key)
		r.Get()
		r.clock.Step(time.Second)
	}
	want(t, keys(decode(t, get(r.h, "?queue=q&format=json")).Overview.Running), "[stuck again]")
}

func TestHotKeysAreListedEvenWhileIdleAndUntilTheyCool(t *testing.T) {
	throttle := queue.Throttle{Every: time.Minute, ObserveOnly: true}
	r := newRig(t, queue.Config[string]{Throttle: throttle}, debug.Options[string]{})
	for key, runs := range map[string]int{"calm": 1, "warm": 3, "hot": 9} {
		for range runs {
			r.run(key, "add")
		}
	}
	r.Add("warm")
	hot := r.ask("").Overview.Hot
	want(t, keys(hot), "[hot warm]")
	want(t, fmt.Sprintln(hot[0].HotRuns, hot[0].Status.State), "8 Idle\n")
	r.clock.Step(time.Hour)
	want(t, keys(r.ask("").Overview.Hot), "[]")
}

func TestAThrottledKeyIsHotBeforeItsFirstHotRun(t *testing.T) {
	r := newRig(t, queue.Config[string]{Throttle: queue.Throttle{Every: time.Hour}}, debug.Options[string]{})
	r.run("a", "add")
	r.Add("a")
	want(t, keys(r.ask("").Overview.Hot), "[a]")
	want(t, r.ask("key=a").Key.Status, "{Held throttle 0}")
}

func TestAKeyShowsItsLastEightRunsTheLatestFirst(t *testing.T) {
	r := plainRig(t, 1)
	for i := range 10 {
		r.run("a", fmt.Sprint(i))
	}
	r.Add("a")
	r.clock.Step(2 * time.Second)
	r.Get()
	want(t, r.ask("key=a").Key.LastRun.End.IsZero(), "true")
	r.clock.Step(3 * time.Second)
	r.Finish("a", errFailed)

	key := r.ask("key=a").Key
	want(t, key.Status, "{Waiting  1}")
	want(t, fmt.Sprint(key.LastRun.WaitedSeconds, key.LastRun.End.Sub(key.LastRun.Start)), "2 3s")
	var reasons []string
	for _, run := range key.Runs {
		reasons = append(reasons, run.Reason...)
	}
	want(t, reasons, "[add 9 8 7 6 5 4 3]")
}

func TestTheHistoryKeepsTheKeysThatRanLast(t *testing.T) {
	r := newRig(t, queue.Config[int]{}, debug.Options[int]{History: 600}) // several batches
	for key := range 1000 {
		r.run(key, "add")
		r.run(0, "loop")
	}
	want(t, r.ask("state=idle").List.Matches, "600")
	for key, runs := range map[int]string{0: "8", 400: "0", 401: "1", 999: "1"} {
		want(t, len(r.ask(fmt.Sprint("key=", key)).Key.Runs), runs)
	}
}

func TestWithoutHistoryThePageSaysHowToGetIt(t *testing.T) {
	r := plainRig(t, 0)
	r.run("a", "add")
	want(t, r.ask("key=a").Key.Runs, "[]")
	want(t, strings.Contains(r.page("key=a"), "Options.History"), "true")
}

func TestPagesCoverEveryKeyOnceAndInOrder(t *testing.T) {
	r := plainRig(t, 0)
	all := []string{"", "a&b=c #", "a+b"}
	for i := range 297 {
		all = append(all, fmt.Sprint(i*i))
	}
	for _, key := range all {
		r.Add(key)
	}
	slices.Sort(all)
	for _, limit := range []int{1, 7, 100, 1000} {
		var got []string
		for next := fmt.Sprint("?queue=q&format=json&limit=", limit); next != ""; {
			list := decode(t, get(r.h, next)).List
			if list.Matches != len(all) || len(list.Keys) != min(limit, len(all)-len(got)) || len(list.Keys) == 0 {
				t.Fatalf("%s: %d keys of %d", next, len(list.Keys), list.Matches)
			}
			got, next = append(got, keys(list.Keys)...), list.Next
		}
		want(t, got, fmt.Sprint(all))
	}
	want(t, r.ask("key=").Key.Status.State, "Ready")
}

type name struct{ namespace, name string }

func (n name) String() string { return n.namespace + "/" + n.name }

func TestSearchFindsKeysOfAnyTypeByTheirText(t *testing.T) {
	r := newRig(t, queue.Config[name]{}, debug.Options[name]{History: 10})
	r.run(name{"shop", "web-old"}, "add")
	r.run(name{"shop", "web"}, "secrets")
	r.AddAfter(name{"shop", "web"}, time.Hour)
	r.Add(name{"ashop", "web"})
	r.Add(name{"shop", "api"})

	a := r.ask("search=shop/web")
	want(t, keys(a.List.Keys), "[ashop/web shop/web shop/web-old]")
	want(t, fmt.Sprintln(a.List.Matches, a.Key.Key, a.Key.LastRun.Reason), "3 shop/web [secrets]\n")
	want(t, r.ask("search=web").Key, "<nil>")
	want(t, keys(r.ask("search=web&state=Ready").List.Keys), "[ashop/web]")
	want(t, r.ask("search=nothing").List, "{0 [] }")
	want(t, r.ask("key=shop/web").Key.Status.State, "Waiting")
	want(t, r.ask("key=shop/we").Key.Status.State, "Idle")
}

func TestFormatDecidesAllThatIsShownOfAKey(t *testing.T) {
	hide := func(key string) string { return strings.TrimPrefix(key, "secret-") }
	r := newRig(t, queue.Config[string]{}, debug.Options[string]{Format: hide})
	r.AddRateLimited("secret-a")
	want(t, r.ask("key=a").Key.Status.State, "Waiting")
	for _, parameters := range []string{"", "search=", "key=a", "format=json"} {
		want(t, strings.Contains(r.page(parameters), "secret"), "false")
	}
}

func TestKeysAndNamesStayText(t *testing.T) {
	for text, shown := range map[string]string{
		"<x-a onclick='x'>": "<x-a onclick='x'>", `"><x-a>`: `"\"><x-a>"`, "a\nb": `"a\nb"`, "\u202eabc": `"\u202eabc"`,
		"\xff": `"\xff"`, " a": `" a"`, "{{.}}": "{{.}}", "日本/語": "日本/語",
	} {
		r := newRig(t, queue.Config[string]{Throttle: queue.Throttle{Every: time.Hour, ObserveOnly: true}}, debug.Options[string]{History: 1})
		defer debug.Register(r.h, text, r.Queue, debug.Options[string]{})()
		r.run(text, text)
		r.Trigger(text).Add(text)
		r.Get()
		r.Trigger(text).Add(text)
		r.Trigger(text).Every(text, time.Hour)
		r.AddRateLimited(text)

		escaped := url.QueryEscape(text)
		for _, query := range []string{"", "?queue=q", "?queue=" + escaped, "?queue=q&key=" + escaped, "?queue=q&search=" + escaped, "?queue=q&search="} {
			w := get(r.h, query)
			if page := w.Body.String(); strings.Contains(page, "<x-a") || !strings.Contains(html.UnescapeString(page), ">"+shown+"<") {
				t.Errorf("%q at %s:\n%s", text, query, page)
			}
			want(t, strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none';"), "true")
		}
		want(t, r.ask("key="+escaped).Key.Key, strings.ToValidUTF8(text, "\uFFFD"))
	}
}

func TestABadParameterGetsA400ThatNamesIt(t *testing.T) {
	r := plainRig(t, 0)
	for query, cause := range map[string]string{
		"queue=<b>":             `queue is "<b>", and must be one of ["q"]`,
		"queue=":                `queue is "", and must be one of ["q"]`,
		"key=a":                 `queue is missing`,
		"search=a":              `queue is missing`,
		"queue=q&queue=q":       `"queue" is given 2 times`,
		"queue=q&limit=0":       `limit is "0", and must be a number from 1 to 1000`,
		"queue=q&limit=1001":    `limit is "1001"`,
		"queue=q&limit=ten":     `limit is "ten"`,
		"queue=q&state=asleep":  `state is "asleep", and must be one of [Idle Waiting Held Ready Running Dirty]`,
		"queue=q&key=a&after=b": `must come without search, state, after and limit`,
		"format=xml":            `format is "xml", and must be html or json`,
		"page=2":                `"page" is unknown`,
		"key=%zz":               `malformed: invalid URL escape "%zz"`,
	} {
		w := get(r.h, "?"+query)
		if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), cause) || !strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
			t.Errorf("%s: %d %v %s", query, w.Code, w.Header(), w.Body)
		}
	}
}

func TestOnlyGetAndHeadAreAllowed(t *testing.T) {
	for method, code := range map[string]string{http.MethodHead: "200", http.MethodPost: "405", http.MethodDelete: "405"} {
		w := httptest.NewRecorder()
		new(debug.Handler).ServeHTTP(w, httptest.NewRequest(method, "/", nil))
		want(t, w.Code, code)
	}
}

func TestRegisterNamesABadArgument(t *testing.T) {
	r := plainRig(t, 0)
	var none debug.Options[string]
	for cause, call := range map[string]func(){
		"is nil":        func() { debug.Register(r.h, "a", nil, none) },
		"name is empty": func() { debug.Register(r.h, "", r.Queue, none) },
		`"q" is taken`:  func() { debug.Register(r.h, "q", r.Queue, none) },
		"History is -1": func() { debug.Register(r.h, "a", r.Queue, debug.Options[string]{History: -1}) },
	} {
		func() {
			defer func() { want(t, strings.Contains(fmt.Sprint(recover()), cause), "true") }()
			call()
		}()
	}
	want(t, len(decode(t, get(r.h, "?format=json")).Queues), "1")
}

func TestAScanBlocksNoWorkerAndEndsWithItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed, formatted := make(chan struct{}), 0
		r := newRig(t, queue.Config[int]{}, debug.Options[int]{History: 10, Format: func(key int) string {
			<-proceed
			formatted++
			return fmt.Sprint(key)
		}})
		for key := range 100 {
			r.Add(key)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var requests sync.WaitGroup
		for range 3 {
			requests.Go(func() {
				w := httptest.NewRecorder()
				r.h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/?queue=q&search=", nil))
				want(t, w.Code, "503")
			})
		}
		synctest.Wait()
		r.run(0)
		cancel()
		synctest.Wait()
		close(proceed)
		requests.Wait()
		want(t, formatted, "1") // one scan at a time, and one key of that
	})
}

func TestEveryViewAnswersWhileWorkersRun(t *testing.T) {
	q, h := queue.New(queue.Config[int]{Throttle: queue.Throttle{Every: time.Hour, ObserveOnly: true}}), new(debug.Handler)
	defer debug.Register(h, "q", q, debug.Options[int]{History: 20})()
	for key := range 50 {
		q.Add(key)
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	defer q.ShutDown()
	workers.Go(func() {
		q.Run(t.Context(), 2, func(_ context.Context, w queue.Work[int]) error {
			q.Add((w.Key + 50) % 400)
			return nil
		})
	})
	for range 5 {
		for _, parameters := range []string{"", "search=1", "key=7", "state=idle"} {
			want(t, get(h, "?queue=q&"+parameters).Code, "200")
		}
	}
}
