package loop

import (
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
)

func TestWhatARunDoesToAPendingRequeueAfter(t *testing.T) {
	earliest := Config[string]{Requeue: queue.Earliest}
	cancel := Config[string]{Requeue: queue.Replace, CancelOnEmpty: true}
	for _, c := range []struct {
		name    string
		cfg     Config[string]
		outcome []call
		want    []string
	}{
		{"an empty Result keeps it", replace, empty, []string{"1m0s requeue"}},
		{"an error keeps it", replace, failure, []string{"1s add+retry", "1m0s requeue"}},
		{"a terminal error keeps it", replace, terminal, []string{"1m0s requeue"}},
		{"a later one replaces it", replace, requeueAfter(time.Hour), []string{"1h0m0s requeue"}},
		{"a nearer one replaces it", replace, requeueAfter(time.Second), []string{"1s requeue"}},
		{"under Earliest a later one is dropped", earliest, requeueAfter(time.Hour), []string{"1m0s requeue"}},
		{"under Earliest a nearer one wins", earliest, requeueAfter(time.Second), []string{"1s requeue"}},
		{"an empty Result may cancel it", cancel, empty, nil},
		{"an error even then keeps it", cancel, failure, []string{"1s add+retry"}}, // until the retry's empty Result
		{"a terminal error even then keeps it", cancel, terminal, []string{"1m0s requeue"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			play(t, c.cfg, func(r *rig) {
				r.run(requeueAfter(time.Minute))
				r.run(c.outcome)
				r.wantRest(c.want...)
			})
		})
	}
}

func TestEventsDoNotGrowTheBackoff(t *testing.T) {
	play(t, replace, func(r *rig) {
		for range 10 {
			r.run(failure)
		}
		r.wantFailures(1)
		r.Get()
		r.do(failure)
		r.wantFailures(2)
		r.wantRest("3s add+retry")
	})
}

func TestSuccessAndATerminalErrorCancelTheRetryButOnlySuccessTheCount(t *testing.T) {
	for failures, outcome := range [][]call{empty, terminal} {
		play(t, replace, func(r *rig) {
			r.run(failure)
			r.run(outcome)
			r.wantFailures(failures)
			r.wantRest()
		})
	}
}

func TestRetryAndRequeueAfterTakeThePriorityPassed(t *testing.T) {
	play(t, replace, func(r *rig) {
		r.run([]call{forget, add(Add{After: time.Minute, Priority: -7, HasPriority: true}), done})
		r.run([]call{add(Add{RateLimited: true, Priority: 7, HasPriority: true}), done})
		r.wantRest("1s add+retry at 7", "1m0s requeue at -7")
	})
}

func TestARequeueAfterThatInheritsItsPriorityKeepsAHigherOne(t *testing.T) {
	low, lower := -100, -200
	for name, c := range map[string]struct {
		wrapped  bool
		priority *int // of the Result
		want     string
	}{
		"inherited":          {false, nil, "1h0m0s requeue"},
		"inherited, wrapped": {true, nil, "1h0m0s requeue"},
		"lowered":            {false, &lower, "1h0m0s requeue at -200"},
		"restated, wrapped":  {true, &low, "1h0m0s requeue at -100"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, replace, func(r *rig) {
				r.run(requeueAfter(time.Minute))
				r.Enqueue(Add{Priority: low}, "k")
				_, priority, _ := r.GetWithPriority()
				if c.priority != nil {
					priority = *c.priority
				}
				if c.wrapped {
					r.Reconciling("k", new(Plan[string]))
					r.Returned("k", Result{After: time.Hour, Priority: c.priority})
				}
				r.do([]call{forget, add(Add{After: time.Hour, Priority: priority, HasPriority: true}), done})
				r.wantRest(c.want)
			})
		})
	}
}

func TestADelayWithARateLimitTakesTheShorter(t *testing.T) {
	for after, want := range map[time.Duration]string{
		time.Minute: "1s retry", time.Millisecond: "1ms after", -time.Second: "0s add",
	} {
		play(t, replace, func(r *rig) {
			r.Enqueue(Add{After: after, RateLimited: true}, "k")
			r.wantFailures(1)
			r.wantRest(want)
		})
	}
}

func TestAHandlersDelayedAddsFollowThePolicy(t *testing.T) {
	for policy, want := range map[queue.Policy]string{queue.Earliest: "1s after", queue.Replace: "1m0s after"} {
		cfg := Config[string]{Queue: queue.Config[string]{Policy: func(string) queue.Policy { return policy }}}
		play(t, cfg, func(r *rig) {
			r.Enqueue(Add{After: time.Second}, "k")
			r.Enqueue(Add{After: time.Minute}, "k")
			r.wantRest(want)
		})
	}
}

func TestTheConfigsLimiterComesBeforeTheControllers(t *testing.T) {
	limiter := ratelimit.Exponential[string](time.Minute, time.Hour, 0)
	play(t, Config[string]{Queue: queue.Config[string]{Limiter: limiter}}, func(r *rig) {
		r.run(failure)
		r.wantRest("1m0s add+retry")
	})
}

func TestUrgentEventsPassGatesAndKeysAndLeaveNoPriorityBehind(t *testing.T) {
	play(t, replace, func(r *rig) {
		s := r.Urgent("spec")(r.Handlers())
		r.Enqueue(Add{Priority: 1000}, "other")
		r.Native.Hold("k", time.Hour)
		r.Native.Hold("listed", time.Minute)
		s.Enqueue(Add{Priority: -100}, "listed")
		s.Enqueue(Add{}, "k")
		r.wantRest("0s spec", "0s add at 1000", "1m0s add at -100")
	})
}

func TestAnUrgentEventAndADeadlineOfTheSameNameBothRun(t *testing.T) {
	policy := replace
	policy.Queue.Policy = func(string) queue.Policy { return queue.Replace }
	for _, cfg := range []Config[string]{replace, policy} {
		for name, delayed := range map[string]string{"spec": "spec", "add": "after", "after": "after", "retry": "after", "requeue": "after"} {
			for _, urgentFirst := range []bool{true, false} {
				play(t, cfg, func(r *rig) {
					named := r.Named(name)(r.Handlers())
					both := r.Urgent(name)(named)
					calls := []call{func(*rig) { named.Enqueue(Add{After: time.Second}, "k") }, func(*rig) { both.Enqueue(Add{}, "k") }}
					if urgentFirst {
						slices.Reverse(calls)
					}
					r.begin()
					r.Native.Hold("k", time.Hour)
					r.do(calls)
					r.do(requeueAfter(time.Minute))
					runs := r.rest()
					if len(runs) != 3 || !ranAt(runs, "0s") || !strings.HasSuffix(runs[0], name) || runs[1] != "1s "+delayed || runs[2] != "1m0s requeue" {
						t.Errorf("%s, urgent first %t: the runs were %q", name, urgentFirst, runs)
					}
				})
			}
		}
	}
}

func TestAHandlersForgetDoesNotMakeAFailedRunASuccess(t *testing.T) {
	reconciling := func(r *rig) { r.Reconciling("k", new(Plan[string])) }
	returned := func(r *rig) { r.Returned("k", Result{Outcome: Failed, Err: errFailed}) }
	named := func(r *rig) { s := r.Handlers(); s.Forget("k") }
	for name, calls := range map[string][]call{
		"before the reconciler": {forget, reconciling, returned, failure[0], done},
		"during it":             {reconciling, forget, returned, failure[0], done},
		"after it":              {reconciling, returned, forget, failure[0], done},
		"before Done":           {reconciling, returned, failure[0], forget, done},
		"not wrapped":           {forget, failure[0], done},
		"a named handler's":     {failure[0], named, done},
	} {
		play(t, Config[string]{Requeue: queue.Replace, CancelOnEmpty: true}, func(r *rig) {
			r.run(requeueAfter(time.Minute))
			r.run(calls)
			r.wantFailures(1)
			if _, armed := r.deadline("k", "requeue"); !armed {
				t.Errorf("%s: the RequeueAfter is lost", name)
			}
			if runs := r.rest(); !slices.Equal(runs, []string{"1s add+retry"}) {
				t.Errorf("%s: the runs were %q", name, runs)
			}
		})
	}
}

func TestLenCountsDirtyKeys(t *testing.T) {
	play(t, replace, func(r *rig) {
		r.begin()
		r.Enqueue(Add{}, "k", "other")
		r.Enqueue(Add{After: time.Second}, "later")
		if n := r.Len(); n != 2 {
			t.Errorf("Len is %d, want 2", n)
		}
	})
}

func TestShutDownStopsGetAtOnceAndWaitsForNoRun(t *testing.T) {
	paced := Config[string]{Queue: queue.Config[string]{Pace: rate.NewLimiter(rate.Every(time.Hour), 1)}}
	play(t, paced, func(r *rig) {
		r.begin()
		r.Enqueue(Add{}, "ready")
		blocked := make(chan bool)
		go func() { _, shutdown := r.Get(); blocked <- shutdown }()
		synctest.Wait()
		r.ShutDownWithDrain()
		_, shutdown := r.Get()
		if !<-blocked || !shutdown || !r.ShuttingDown() || time.Since(r.epoch) > 0 {
			t.Error("a worker did not hear of the shutdown at once")
		}
		r.do(failure)
		r.wantFailures(0)
	})
}

func TestAStrayDoneChangesNothing(t *testing.T) {
	play(t, replace, func(r *rig) {
		r.run(failure)
		r.Done("k")
		r.wantRest("1s add+retry")
	})
}

func TestBadKeysLeaveTheQueueWhole(t *testing.T) {
	q := New(Config[any]{})
	q.Start(nil, nil)
	defer q.ShutDown()
	q.Enqueue(Add{}, "k")
	q.Get()
	q.Enqueue(Add{RateLimited: true, HasPriority: true}, math.NaN())
	for name, call := range map[string]func(any){
		"Forget":  q.Forget,
		"Done":    q.Done,
		"Enqueue": func(key any) { q.Enqueue(Add{RateLimited: true, HasPriority: true}, key) },
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s took an unhashable key", name)
				}
			}()
			call([]int{1})
		}()
	}
	q.Done("k")
	if s := q.Native.Stats(); s != (queue.Stats{}) {
		t.Errorf("the queue is not empty: %+v", s)
	}
}
