package queue_test

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/table"
	"github.com/wakeq/wakeq/queue"
)

// A faulty is every callback of a queue. Each calls fault with its name.
type faulty struct {
	fake  *clocktesting.FakeClock
	fault func(callback string)
}

var callbacks = []string{"Now", "When", "Forget", "NumRequeues", "Policy", "Group", "Observe", "Measure"}

func (f *faulty) Now() time.Time                         { f.fault("Now"); return f.fake.Now() }
func (f *faulty) After(d time.Duration) <-chan time.Time { f.fault("After"); return f.fake.After(d) }
func (f *faulty) When(string) time.Duration              { f.fault("When"); return time.Second }
func (f *faulty) Forget(string)                          { f.fault("Forget") }
func (f *faulty) NumRequeues(string) int                 { f.fault("NumRequeues"); return 0 }

func newFaulty() (*queue.Queue[string], *faulty) {
	f := &faulty{fake: clocktesting.NewFakeClock(time.Now()), fault: func(string) {}}
	return queue.New(config{
		Clock:   f,
		Limiter: f,
		Policy:  func(string) queue.Policy { f.fault("Policy"); return queue.Earliest },
		Group:   func(key string) string { f.fault("Group"); return key },
		Observe: func(queue.Transition[string]) { f.fault("Observe") },
	}), f
}

// onThisGoroutine reports whether the caller was not called by Measure's goroutine,
// where nobody could recover a panic.
func onThisGoroutine() bool {
	buf := make([]byte, 4096)
	return !strings.Contains(string(buf[:runtime.Stack(buf, false)]), "keepTime")
}

// The nth call of one callback panics, for every n that the script reaches. The
// caller then tries again, and the outcome must be that of a run with no panic.
func TestAPanicInAnyCallbackLeavesTheQueueWhole(t *testing.T) {
	play := func(t *testing.T, callback string, nth int) (outcome string, panicked bool) {
		q, f := newFaulty()
		f.fault = func(name string) {
			if name == callback && onThisGoroutine() {
				if nth--; nth == 0 {
					panic("boom")
				}
			}
		}
		try := func(call func()) {
			defer func() {
				if p := recover(); p != nil {
					want(t, "the panic", p, any("boom"))
					panicked = true
					call()
				}
			}()
			call()
		}
		if callback == "Measure" {
			defer q.Measure(func(queue.Sample[string]) { f.fault("Measure") })()
		}
		served := map[string]string{}
		serve := func(result error) {
			for n := 1; ; {
				if try(func() { n = q.Len() }); n == 0 {
					return
				}
				var w queue.Work[string]
				try(func() { w, _ = q.Next(context.Background()) })
				served[w.Key] += w.Reason.String() + ";"
				try(func() { q.Finish(w.Key, result) })
			}
		}
		for i := range 5 {
			try(func() { q.AddAfter("timer"+strconv.Itoa(i), time.Second) })
		}
		try(func() { q.AddRateLimited("limited") })
		try(func() { q.Add("removed") })
		try(func() { q.Remove("removed") })
		try(func() { q.Hold("held", time.Second) })
		try(func() { q.Add("held") })
		f.fake.Step(time.Second)
		try(func() { q.Trigger("urgent").WithPriority(1).Add("event") })
		try(func() { q.Explain("event") })
		try(func() {
			for range q.All() {
				continue
			}
		})
		serve(errFailed)
		f.fake.Step(time.Second)
		try(q.ShutDown)
		serve(nil)
		try(func() { outcome = fmt.Sprint(served, q.Stats()) })
		return outcome, panicked
	}
	clean, _ := play(t, "", 0)
	want(t, "retries in "+clean, strings.Count(clean, "retry"), 9)
	for _, callback := range callbacks {
		for nth := 1; ; nth++ {
			outcome, panicked := play(t, callback, nth)
			want(t, fmt.Sprintf("the outcome if call %d of %s panics", nth, callback), outcome, clean)
			if !panicked {
				want(t, callback+" was never called", nth == 1, false)
				break
			}
		}
	}
}

func TestACallTakesEffectThoughObserveAndGroupAlwaysPanic(t *testing.T) {
	for _, callback := range []string{"Observe", "Group"} {
		synctest.Test(t, func(t *testing.T) {
			q, f := newFaulty()
			q.AddAfter("timer", time.Second)
			f.fake.Step(time.Second)
			f.fault = func(name string) {
				if name == callback {
					panic("boom")
				}
			}
			wantPanic(t, "boom", func() { q.Add("event") })
			wantPanic(t, "boom", func() { q.Get() })
			f.fault = func(string) {}
			want(t, "Stats", q.Stats(), queue.Stats{Ready: 2})
			want(t, "the keys", take(t, q).Key+" "+take(t, q).Key, "timer event")
		})
	}
}

func TestEveryOtherWatcherHearsOfATransitionThatOnePanicsOn(t *testing.T) {
	for culprit := range 4 {
		var heard [4]int
		watcher := func(i int) {
			if heard[i]++; i == culprit {
				panic("boom")
			}
		}
		q := queue.New(config{Observe: func(queue.Transition[string]) { watcher(0) }})
		for i := range 3 {
			q.Measure(func(queue.Sample[string]) { watcher(1 + i) })
		}
		wantPanic(t, "boom", func() { q.Add("a") })
		q.ShutDown()
		want(t, "the transitions that each has heard of", heard, [4]int{1, 1, 1, 1})
	}
}

func TestWatchersHearOfACallInWhichGroupPanics(t *testing.T) {
	heard := 0
	q := queue.New(config{Group: func(string) string { panic("boom") }, Observe: func(queue.Transition[string]) { heard++ }})
	wantPanic(t, "boom", func() { q.Add("a") })
	want(t, "transitions", heard, 1)
}

func TestAGroupWhoseGroupLimitsPanicsHasNoLimits(t *testing.T) {
	asked := 0
	q := queue.New(config{Group: func(string) string { return "g" }, GroupLimits: func(string) queue.Limits {
		if asked++; asked == 1 {
			panic("boom")
		}
		return queue.Limits{Running: 1}
	}})
	wantPanic(t, "boom", func() { q.Add("a") })
	q.Add("b")
	want(t, "the keys that run at once", take(t, q).Key+take(t, q).Key, "ab")
	q.Done("a")
	q.Done("b")
	q.Add("a")
	q.Add("b")
	take(t, q)
	want(t, "the second key, once the group is tracked afresh", q.Explain("b").Blocked, "group-running")
}

func TestAHandOutThatAPanicStopsCostsNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var once sync.Once
		q := queue.New(config{Pace: rate.NewLimiter(rate.Every(time.Hour), 1), Observe: func(tr queue.Transition[string]) {
			if tr.To == queue.Running {
				once.Do(func() { panic("boom") })
			}
		}})
		q.Add("a")
		q.Add("b")
		start := time.Now()
		wantPanic(t, "boom", func() { q.Get() })
		take(t, q)
		want(t, "the first key's wait", time.Since(start), 0)
		take(t, q)
		want(t, "the second's", time.Since(start).Round(time.Second), time.Hour)
	})
}

// The worker that is woken meets the panic: as it arms its timer, or once that has rung.
func TestAPanicSwallowsNoWakeUp(t *testing.T) {
	for _, callback := range []string{"After", "Observe", "Group"} {
		synctest.Test(t, func(t *testing.T) {
			q, f := newFaulty()
			survivor := startWorker(q)
			synctest.Wait()
			panicked := make(chan any, 1)
			go func() {
				defer func() { panicked <- recover() }()
				q.Get()
			}()
			synctest.Wait()
			var once sync.Once
			fault := func(name string) {
				if name == callback {
					once.Do(func() { panic("boom") })
				}
			}
			if callback == "After" {
				f.fault = fault
			}
			q.AddAfter("a", time.Second)
			synctest.Wait()
			f.fault = fault
			f.fake.Step(time.Second)
			want(t, "the panic", <-panicked, any("boom"))
			want(t, "the other worker", <-survivor.result, "a")
		})
	}
}

func TestABlockedCallbackDelaysCallsAndLosesNone(t *testing.T) {
	for _, callback := range callbacks[:len(callbacks)-1] {
		q, f := newFaulty()
		entered, release := make(chan struct{}), make(chan struct{})
		var once sync.Once
		f.fault = func(name string) {
			if name == callback {
				once.Do(func() {
					close(entered)
					<-release
				})
			}
		}
		var wg sync.WaitGroup
		calls := func(key string) {
			q.Add(key)
			q.AddAfter(key, time.Hour)
			q.AddRateLimited(key)
			q.Forget(key)
			q.Explain(key)
		}
		wg.Go(func() { calls("first") })
		<-entered
		for i := range 10 {
			wg.Go(func() { calls(strconv.Itoa(i)) })
		}
		runtime.Gosched()
		close(release)
		wg.Wait()
		for key, s := range q.All() {
			want(t, "timers of "+key, len(s.Timers), 2)
		}
		want(t, "Len after "+callback+" has blocked", q.Len(), 11)
	}
}

func everyCall[K comparable](q *queue.Queue[K], key K) map[string]func() {
	tr := q.Trigger("t")
	return map[string]func(){
		"Add":            func() { q.Add(key) },
		"AddAfter":       func() { q.AddAfter(key, time.Second) },
		"AddRateLimited": func() { q.AddRateLimited(key) },
		"Hold":           func() { q.Hold(key, time.Second) },
		"Trigger.Add":    func() { tr.Add(key) },
		"After":          func() { tr.After(key, 0, queue.Replace) },
		"At":             func() { tr.At(key, time.Time{}, queue.Earliest) },
		"Every":          func() { tr.Every(key, time.Second) },
		"Cancel":         func() { tr.Cancel(key) },
		"Remove":         func() { q.Remove(key) },
		"Done":           func() { q.Done(key) },
		"Finish":         func() { q.Finish(key, errFailed) },
		"Explain":        func() { q.Explain(key) },
	}
}

func TestNaNIsIgnored(t *testing.T) {
	type key struct{ f float64 }
	q, _ := onFakeClock(queue.Config[key]{})
	for name, call := range everyCall(q, key{math.NaN()}) {
		call()
		want(t, "Stats after "+name, q.Stats(), queue.Stats{})
	}
}

func TestAnUnhashableKeyPanicsAndLeavesTheQueueWhole(t *testing.T) {
	q, _ := onFakeClock(queue.Config[any]{})
	q.Add("running")
	take(t, q)
	q.Add("ready")
	for name, call := range everyCall[any](q, []int{1}) {
		wantPanic(t, "[]int", call)
		want(t, "Stats after "+name, q.Stats(), queue.Stats{Ready: 1, Running: 1})
	}
}

func TestOddKeysAreKeysLikeAnyOther(t *testing.T) {
	keys := []any{nil, "", 0, 0.0, struct{}{}, strings.Repeat("x", 1<<20), strings.Repeat("x", 1<<20-1) + "y", [4096]int{}}
	// Go hashes an interface's value and not its type, so all of these collide.
	for n := range 2000 {
		keys = append(keys, reflect.Zero(reflect.ArrayOf(n, reflect.TypeFor[struct{}]())).Interface())
	}
	q, _ := onFakeClock(queue.Config[any]{})
	for range 2 {
		for _, key := range keys {
			q.Add(key)
		}
	}
	q.Add(math.Copysign(0, -1)) // equal to 0.0
	want(t, "Len", q.Len(), len(keys))
	for i, key := range keys {
		want(t, "the key is number "+strconv.Itoa(i), take(t, q).Key == key, true)
		q.Done(key)
	}
	want(t, "Stats", q.Stats(), queue.Stats{})
}

func TestAFullQueueRefusesANewKeyAndGoesOn(t *testing.T) {
	if !invariants.Enabled {
		t.Skip("the limit is in reach only with -tags invariants")
	}
	q := queue.New(queue.Config[int]{})
	for i := range table.MaxLen {
		q.Add(i)
	}
	wantPanic(t, "the limit is "+strconv.Itoa(table.MaxLen), func() { q.Add(-1) })
	q.Done(take(t, q).Key)
	q.Add(-1)
	want(t, "Len", q.Len(), table.MaxLen)
}

func TestTriggerNamesAreLimited(t *testing.T) {
	q := queue.New(config{})
	for i := range 29 {
		q.Trigger(strconv.Itoa(i)).Add("a")
	}
	wantPanic(t, "meant to be constants", func() { q.Trigger("one more") })
	wantPanic(t, "meant to be constants", func() { q.Trigger("") })
	want(t, "the same name", q.Trigger("28"), q.Trigger("28"))
	w := take(t, q)
	want(t, "names in the Reason", len(w.Reason.Names()), 29)
	want(t, "Has the last", w.Reason.Has("28"), true)
	want(t, "Has another", w.Reason.Has("add") || w.Reason.Has("") || queue.Reason{}.Has("add"), false)
}

func TestBadArgumentsPanicAndSayWhich(t *testing.T) {
	for text, cfg := range map[string]config{
		"Debounce.Quiet is -1s":                        {Debounce: queue.Debounce{Quiet: -time.Second}},
		"Debounce.Max is -1ns":                         {Debounce: queue.Debounce{Max: -1}},
		"Throttle.Every is -1ns":                       {Throttle: queue.Throttle{Every: -1}},
		"Throttle.Burst is -2":                         {Throttle: queue.Throttle{Burst: -2}},
		"RetryPolicy is Policy(2)":                     {RetryPolicy: 2},
		"GroupLimits is set, and must come with Group": {GroupLimits: func(string) queue.Limits { return queue.Limits{} }},
		`GatedTimers is ["poll" ""]`:                   {GatedTimers: []string{"poll", ""}},
		`Interrupts is ["A" "B"`:                       {GatedTimers: strings.Split("abcdefghijklmnopqrstuvwxyz", ""), Interrupts: strings.Split("ABCD", "")},
		"Slow.After is -1s":                            {Slow: queue.Slow{After: -time.Second, Running: 1}},
		"Slow.Running is 0":                            {Slow: queue.Slow{After: time.Second}},
		"Jitter is -0.1":                               {Jitter: -0.1},
		"Jitter is 1.5":                                {Jitter: 1.5},
		"Jitter is NaN":                                {Jitter: math.NaN()},
		"Pace is limit 10, burst 0":                    {Pace: rate.NewLimiter(10, 0)},
		"Pace is limit 0, burst 0":                     {Pace: &rate.Limiter{}},
		"Pace is limit -1, burst 1":                    {Pace: rate.NewLimiter(-1, 1)},
		"Pace is limit NaN":                            {Pace: rate.NewLimiter(rate.Limit(math.NaN()), 1)},
	} {
		wantPanic(t, "Config."+text, func() { queue.New(cfg) })
	}
	q := queue.New(config{Jitter: 1, Pace: rate.NewLimiter(rate.Inf, 0), Policy: func(string) queue.Policy { return 2 }})
	wantPanic(t, "Policy 2", func() { q.AddAfter("a", 1) })
	wantPanic(t, "Policy 3", func() { q.Trigger("t").After("a", 1, 3) })
	var unset queue.Trigger[string]
	for _, call := range []func(){
		func() { unset.Add("a") }, func() { unset.After("a", 1, 0) }, func() { unset.At("a", time.Now(), 0) },
		func() { unset.Every("a", 1) }, func() { unset.WithPriority(1).Cancel("a") },
	} {
		wantPanic(t, "this Trigger is not set", call)
	}
	wantPanic(t, "got 0", func() { q.Run(t.Context(), 0, nil) })
	wantPanic(t, "fn is nil", func() { q.Run(t.Context(), 1, nil) })
	wantPanic(t, "fn is nil", func() { q.Measure(nil) })
	want(t, "Stats", q.Stats(), queue.Stats{})
}
