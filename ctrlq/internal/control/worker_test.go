package control

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
)

func TestWhatARunDoesToAPendingRequeueAfter(t *testing.T) {
	fifo := Config[string]{FIFO: true}
	for _, c := range []struct {
		name    string
		cfg     Config[string]
		outcome []step
		want    []string
	}{
		{"an empty Result keeps it", byDefault, empty, []string{"1m0s requeue"}},
		{"an error keeps it", byDefault, failure, []string{"1s add+retry", "1m0s requeue"}},
		{"a terminal error keeps it", byDefault, terminal, []string{"1m0s requeue"}},
		{"a later one replaces it", byDefault, requeueAfter(time.Hour), []string{"1h0m0s requeue"}},
		{"a nearer one replaces it", byDefault, requeueAfter(time.Second), []string{"1s requeue"}},
		{"first in, first out a later one is dropped", fifo, requeueAfter(time.Hour), []string{"1m0s requeue"}},
		{"first in, first out a nearer one wins", fifo, requeueAfter(time.Second), []string{"1s requeue"}},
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

func TestEachFailureCountsAndSetsTheRetryAsTheStockQueueDoes(t *testing.T) {
	for fifo, want := range map[bool]string{false: "8s add+retry", true: "1s add+retry"} {
		play(t, Config[string]{FIFO: fifo}, func(r *rig) {
			for range 4 {
				r.run(failure)
			}
			r.wantFailures(4)
			r.wantRest(want)
		})
	}
}

func TestADeadlinesFailureLeavesThePendingRetryAndTheCountAlone(t *testing.T) {
	play(t, byDefault, func(r *rig) {
		r.run(requeueAfter(time.Millisecond))
		r.run(failure)
		r.Get()
		r.do(failure)
		r.wantFailures(1)
		r.wantRest("1s add+requeue+retry")
	})
}

func TestSuccessAndATerminalErrorCancelTheRetryButOnlySuccessTheCount(t *testing.T) {
	for failures, outcome := range [][]step{empty, terminal} {
		play(t, byDefault, func(r *rig) {
			r.run(failure)
			r.run(outcome)
			r.wantFailures(failures)
			r.wantRest()
		})
	}
}

func TestRetryAndRequeueAfterTakeThePriorityPassed(t *testing.T) {
	play(t, byDefault, func(r *rig) {
		r.run([]step{forget, add(Add{After: time.Minute, Priority: -7, HasPriority: true}), done})
		r.run([]step{add(Add{RateLimited: true, Priority: 7, HasPriority: true}), done})
		r.wantRest("1s add+retry at 7", "1m0s requeue at -7")
	})
}

func TestAResyncDoesNotLowerThePriorityOfARequeueAfterUnlessTheResultDoes(t *testing.T) {
	for lowered, want := range map[bool]string{false: "1h0m0s requeue", true: "1h0m0s requeue at -200"} {
		play(t, byDefault, func(r *rig) {
			r.run(requeueAfter(time.Minute))
			r.Enqueue(Add{Priority: Low}, "k")
			_, priority, _ := r.GetWithPriority()
			if lowered {
				priority = -200
			}
			r.do([]step{forget, add(Add{After: time.Hour, Priority: priority, HasPriority: true}), done})
			r.wantRest(want)
		})
	}
}

func TestADelayWithARateLimitTakesTheShorter(t *testing.T) {
	for after, want := range map[time.Duration]string{
		time.Minute: "1s retry", time.Millisecond: "1ms after", -time.Second: "0s add",
	} {
		play(t, byDefault, func(r *rig) {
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

func TestAHandlersForgetDoesNotMakeAFailedRunASuccess(t *testing.T) {
	failing := func(meanwhile ...step) step { return returning(reconcile.Result{}, errFailed, meanwhile...) }
	named := func(r *rig) { r.Source("Secret", false).Forget("k") }
	for name, calls := range map[string][]step{
		"before the reconciler": {forget, failing(), failure[0], done},
		"during it":             {failing(forget), failure[0], done},
		"after it":              {failing(), forget, failure[0], done},
		"before Done":           {failing(), failure[0], forget, done},
		"not wrapped":           {forget, failure[0], done},
		"a named handler's":     {named, failure[0], done},
	} {
		play(t, byDefault, func(r *rig) {
			r.run(requeueAfter(time.Minute))
			r.told = name != "not wrapped" && name != "a named handler's"
			r.run(calls)
			r.wantFailures(1)
			if runs := r.rest(); !slices.Equal(runs, []string{"1s add+retry", "1m0s requeue"}) {
				t.Errorf("%s: the runs were %q", name, runs)
			}
		})
	}
}

func TestLenCountsDirtyKeys(t *testing.T) {
	play(t, byDefault, func(r *rig) {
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
	play(t, byDefault, func(r *rig) {
		r.run(failure)
		r.Done("k")
		r.wantRest("1s add+retry")
	})
}

func TestBadKeysLeaveTheQueueWhole(t *testing.T) {
	q := New(Config[any]{})
	q.Start("", nil)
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
