package audit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/internal/shadow"
	wakeq "github.com/wakeq/wakeq/workqueue"
)

type (
	intQueue  = workqueue.TypedRateLimitingInterface[int]
	intConfig = workqueue.TypedRateLimitingQueueConfig[int]
	maker     = func(workqueue.TypedRateLimiter[int], intConfig) intQueue
)

func auditedIn(report *audit.Report) maker {
	return func(l workqueue.TypedRateLimiter[int], c intConfig) intQueue { return audit.NewQueue(report, l, c) }
}

// transcript makes random calls, and returns all that the queue answered.
func transcript(t *testing.T, seed uint64, newQueue maker) (answers []string) {
	synctest.Test(t, func(*testing.T) {
		q := newQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[int](time.Second, time.Minute), intConfig{})
		defer q.ShutDown()
		rng := rand.New(rand.NewPCG(seed, 0))
		var running []int
		for step := range 300 {
			// client-go fires equal deadlines in no fixed order, so no two calls share a time.
			time.Sleep(time.Microsecond)
			switch key := rng.IntN(6); rng.IntN(8) {
			case 0:
				q.Add(key)
			case 1:
				q.AddAfter(key, time.Duration(rng.IntN(20)-2)*time.Second)
			case 2:
				q.AddRateLimited(key)
			case 3:
				q.Forget(key)
			case 4:
				time.Sleep(time.Duration(rng.IntN(5)) * time.Second)
			case 5:
				if len(running) > 0 {
					q.Done(running[0])
					running = running[1:]
				}
			default:
				if q.Len() > 0 {
					key, shutdown := q.Get()
					running, answers = append(running, key), append(answers, fmt.Sprint("Get ", key, shutdown))
				}
			}
			if step == 280 {
				q.ShutDown()
			}
			synctest.Wait()
			answers = append(answers, fmt.Sprint(q.Len(), q.NumRequeues(step%6), q.ShuttingDown()))
		}
	})
	return answers
}

func TestTheAuditedQueueHandsOutWhatTheStockOneDoes(t *testing.T) {
	for seed := range uint64(50) {
		stock := transcript(t, seed, workqueue.NewTypedRateLimitingQueueWithConfig[int])
		if audited := transcript(t, seed, auditedIn(new(audit.Report))); !slices.Equal(stock, audited) {
			t.Fatalf("seed %d:\n%q on the stock queue,\n%q on the audited one", seed, stock, audited)
		}
	}
}

// An object has a deadline, and is changed at random times. The run after some changes fails.
type object struct {
	deadline time.Duration
	changes  map[time.Duration]bool // whether the next run fails
	runs     []time.Duration
}

// late returns how long after its deadline the object next ran.
func (o *object) late() (d time.Duration, ran bool) {
	i, _ := slices.BinarySearch(o.runs, o.deadline)
	if i == len(o.runs) {
		return 0, false
	}
	return o.runs[i] - o.deadline, true
}

// A handler is the successful part of a sync, at the time now.
type handler func(q intQueue, key int, o *object, now time.Duration)

// control runs the usual loop of a controller for three hours, on 40 random objects.
func control(t *testing.T, seed uint64, newQueue maker, handle handler) (objects []*object, runs int64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	for range 40 {
		o := &object{deadline: time.Duration(600+rng.IntN(3000))*time.Second + time.Millisecond, changes: map[time.Duration]bool{0: false}}
		for range rng.IntN(5) {
			o.changes[time.Duration(1+rng.IntN(7200))*time.Second] = rng.IntN(2) == 0
		}
		objects = append(objects, o)
	}
	synctest.Test(t, func(*testing.T) {
		q, start := newQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[int](5*time.Millisecond, time.Minute), intConfig{}), time.Now()
		for key, o := range objects {
			for at := range o.changes {
				time.AfterFunc(at, func() { q.Add(key) })
			}
		}
		time.AfterFunc(3*time.Hour, q.ShutDown)
		for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
			o, now := objects[key], time.Since(start)
			o.runs = append(o.runs, now)
			runs++
			if o.changes[now] {
				q.AddRateLimited(key)
			} else {
				q.Forget(key)
				handle(q, key, o, now)
			}
			q.Done(key)
		}
	})
	return objects, runs
}

func TestTheCountsEqualWhatTheSwapChanges(t *testing.T) {
	for _, c := range []struct {
		name   string
		gains  bool
		handle handler
	}{
		{"the deadline is set once", true, func(q intQueue, key int, o *object, now time.Duration) {
			if now == 0 {
				q.AddAfter(key, o.deadline)
			}
		}},
		{"every run sets the deadline again", false, func(q intQueue, key int, o *object, now time.Duration) {
			if now < o.deadline {
				q.AddAfter(key, o.deadline-now)
			}
		}},
		{"every run sets it again, a little later", false, func(q intQueue, key int, o *object, now time.Duration) {
			if now < o.deadline {
				q.AddAfter(key, o.deadline-now+now/time.Second)
			}
		}},
		{"every run asks for a poll", false, func(q intQueue, key int, _ *object, _ time.Duration) {
			q.AddAfter(key, 7*time.Minute+time.Second/3)
		}},
		{"there are no deadlines", false, func(intQueue, int, *object, time.Duration) {}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(10) {
				var report audit.Report
				before, runsBefore := control(t, seed, auditedIn(&report), c.handle)
				after, runsAfter := control(t, seed, wakeq.NewTypedRateLimitingQueueWithConfig[int], c.handle)

				var want shadow.Loss
				for key := range before {
					lateBefore, ranBefore := before[key].late()
					lateAfter, ranAfter := after[key].late()
					onTimeBefore, onTimeAfter := ranBefore && lateBefore < time.Second, ranAfter && lateAfter < time.Millisecond
					if onTimeBefore || !onTimeAfter {
						continue
					}
					want.Deadlines++
					if ranBefore {
						want.RanLate, want.Latest = want.RanLate+1, max(want.Latest, lateBefore)
					}
				}
				s := summaries(&report)[0]
				got := s.Lost[shadow.ByError]
				if got.Deadlines != want.Deadlines || got.RanLate != want.RanLate || got.Latest != want.Latest ||
					s.Runs != runsBefore || s.ExtraRuns != runsAfter-runsBefore || c.gains != (want.Deadlines > 0) {
					t.Fatalf("seed %d: the swap takes %d runs to %d, and keeps %+v; the audit says:\n%s", seed, runsBefore, runsAfter, want, &report)
				}
				if !c.gains {
					wantIn(t, report.String(), "the swap gains nothing here")
				}
			}
		})
	}
}

// outages runs 200 keys for two hours. Each asks for a deadline on every run that succeeds,
// is changed once, and then fails for up to 20 minutes. It returns the deadlines that had no
// run, and the number of runs.
func outages(t *testing.T, newQueue maker) (missed, runs int64) {
	const keys, deadline = 200, 30*time.Minute + time.Millisecond/2
	synctest.Test(t, func(*testing.T) {
		q, start := newQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[int](5*time.Millisecond, 1000*time.Second), intConfig{}), time.Now()
		rng := rand.New(rand.NewPCG(1, 0))
		var from, to [keys]time.Duration
		for key := range keys {
			from[key] = time.Duration(1+rng.IntN(1800)) * time.Second
			to[key] = from[key] + time.Duration(rng.IntN(1200))*time.Second
			q.Add(key)
			time.AfterFunc(from[key], func() { q.Add(key) })
		}
		time.AfterFunc(2*time.Hour, q.ShutDown)
		missed = keys
		for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
			now := time.Since(start)
			if runs++; now == deadline {
				missed--
			}
			if from[key] <= now && now < to[key] {
				q.AddRateLimited(key)
			} else if q.Forget(key); now < deadline {
				q.AddAfter(key, deadline-now)
			}
			q.Done(key)
		}
	})
	return missed, runs
}

// The audit cannot know how a run that only wakeq makes would end.
func TestThroughLongOutagesTheDeadlinesAreExactAndTheRunsAnEstimate(t *testing.T) {
	var report audit.Report
	missedBefore, runsBefore := outages(t, auditedIn(&report))
	missedAfter, runsAfter := outages(t, wakeq.NewTypedRateLimitingQueueWithConfig[int])
	s := summaries(&report)[0]
	t.Logf("the swap keeps %d deadlines and takes %d runs to %d; the audit says:\n%s", missedBefore-missedAfter, runsBefore, runsAfter, &report)
	if lost := s.Lost[shadow.ByError].Deadlines; missedAfter != 0 || lost != missedBefore || lost == 0 {
		t.Errorf("%d deadlines missed before the swap and %d after", missedBefore, missedAfter)
	}
	if off := s.ExtraRuns - (runsAfter - runsBefore); max(off, -off) > missedBefore {
		t.Errorf("the estimate is off by %d runs, which is more than one for each deadline", off)
	}
}

func TestAPollThatStopsIsOneLostDeadline(t *testing.T) {
	// Only the poll's own run asks for the next.
	poll := func(q intQueue, key int, _ *object, now time.Duration) {
		if period := 10*time.Minute + time.Millisecond; now%period == 0 {
			q.AddAfter(key, period)
		}
	}
	var report audit.Report
	objects, runsBefore := control(t, 0, auditedIn(&report), poll)
	_, runsAfter := control(t, 0, wakeq.NewTypedRateLimitingQueueWithConfig[int], poll)
	var stopped int64
	for _, o := range objects {
		if o.runs[len(o.runs)-1] < 170*time.Minute {
			stopped++
		}
	}
	if s := summaries(&report)[0]; stopped == 0 || s.Lost[shadow.ByError].Deadlines != stopped || s.ExtraRuns != stopped || runsAfter-runsBefore <= stopped {
		t.Errorf("%d polls stop, and the swap takes %d runs to %d; the audit says:\n%s", stopped, runsBefore, runsAfter, &report)
	}
}

// story lets tell make its calls while a worker gives each run to sync, and returns the number of runs in an hour.
func story(t *testing.T, newQueue maker, l workqueue.TypedRateLimiter[int], tell func(intQueue), sync func(q intQueue, run int64)) (runs int64) {
	synctest.Test(t, func(*testing.T) {
		q := newQueue(l, intConfig{})
		time.AfterFunc(time.Hour, q.ShutDown)
		go tell(q)
		for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
			runs++
			sync(q, runs)
			q.Done(key)
		}
	})
	return runs
}

func TestARateLimitedAddIsAnErrorOnlyInARunThatDoesNotCallForget(t *testing.T) {
	for name, c := range map[string]struct {
		event    func(intQueue, int)
		firstRun func(intQueue)
		lostTo   string
	}{
		"between runs":            {intQueue.AddRateLimited, func(q intQueue) { q.Forget(0) }, "a rate-limited add"},
		"before Forget":           {intQueue.Add, func(q intQueue) { q.AddRateLimited(0); q.Forget(0) }, "a rate-limited add"},
		"after Forget":            {intQueue.Add, func(q intQueue) { q.Forget(0); q.AddRateLimited(0) }, "a rate-limited add"},
		"early in a long run":     {intQueue.Add, func(q intQueue) { q.AddRateLimited(0); time.Sleep(time.Minute); q.Forget(0) }, "a rate-limited add"},
		"in a run with no Forget": {intQueue.Add, func(q intQueue) { q.AddRateLimited(0) }, "an error"},
	} {
		t.Run(name, func(t *testing.T) {
			tell := func(q intQueue) {
				q.AddAfter(0, 10*time.Minute)
				c.event(q, 0)
			}
			sync := func(q intQueue, run int64) {
				if run == 1 {
					c.firstRun(q)
				} else {
					q.Forget(0)
				}
			}
			var report audit.Report
			before := story(t, auditedIn(&report), everySecond[int](), tell, sync)
			if after := story(t, wakeq.NewTypedRateLimitingQueueWithConfig[int], everySecond[int](), tell, sync); after != before+1 {
				t.Errorf("the swap takes %d runs to %d", before, after)
			}
			wantIn(t, report.String(), "kept 1 lost deadline, and made 1 more run.", "\n"+c.lostTo+"  1 ")
		})
	}
}

func TestTheRunsOfAKeyThatKeepsFailingEqualWhatTheSwapChanges(t *testing.T) {
	for name, c := range map[string]struct {
		limiter func() workqueue.TypedRateLimiter[int]
		tell    func(intQueue)
	}{
		"its events come through AddAfter, as a Job's do": {
			func() workqueue.TypedRateLimiter[int] {
				return workqueue.NewTypedItemExponentialFailureRateLimiter[int](time.Second, time.Minute)
			},
			func(q intQueue) {
				for range 71 {
					q.AddAfter(0, time.Second)
					time.Sleep(50*time.Second + time.Millisecond)
				}
			},
		},
		"the limiter's bucket is in debt": {
			workqueue.DefaultTypedControllerRateLimiter[int],
			func(q intQueue) { q.Add(0) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			play := func(newQueue maker) int64 {
				l := c.limiter()
				return story(t, newQueue, l, c.tell, func(q intQueue, run int64) {
					for i := 0; run == 3 && i < 10_000; i++ {
						l.When(1) // other keys fail too
					}
					q.AddRateLimited(0)
				})
			}
			var report audit.Report
			before, after := play(auditedIn(&report)), play(wakeq.NewTypedRateLimitingQueueWithConfig[int])
			t.Logf("the swap takes %d runs to %d", before, after)
			if summaries(&report)[0].ExtraRuns != after-before {
				t.Errorf("the audit says:\n%s", &report)
			}
			wantIn(t, report.String(), "the swap gains nothing here")
		})
	}
}
