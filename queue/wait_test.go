package queue_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

var vigils = flag.Int("vigils", 320, "how many random runs to watch for a lost wake-up")

// A vigil is a queue with blocked workers, and what Observe has told of it. Any call of the queue
// could make up for a lost wake-up, so none is made to judge it.
type vigil struct {
	q        *queue.Queue[string]
	r        *rand.Rand
	pace     *rate.Limiter
	limits   map[string]queue.Limits
	measured bool

	workers        []worker
	running        []string
	keys           int
	paused, closed bool
	pausedUntil    map[string]time.Time

	mu        sync.Mutex
	ready     map[string]int       // by group
	runs      map[string]int       // by group
	deadlines map[string]time.Time // of the keys that are not Ready yet
}

var vigilGroups = []string{"a", "b", "c"}

// newVigil takes its features from the bits of seed.
func newVigil(t *testing.T, seed uint64) *vigil {
	v := &vigil{
		r: rand.New(rand.NewPCG(seed, 0)), limits: map[string]queue.Limits{}, measured: seed&2 != 0, pausedUntil: map[string]time.Time{},
		ready: map[string]int{}, runs: map[string]int{}, deadlines: map[string]time.Time{},
	}
	if seed&1 != 0 {
		v.pace = rate.NewLimiter(rate.Every(2*time.Second), 2)
	}
	cfg := config{Observe: v.observe, Pace: v.pace}
	if seed&28 != 0 {
		cfg.Group = func(key string) string { return key[:1] }
		cfg.GroupLimits = func(group string) queue.Limits { return v.limits[group] }
	}
	shared := rate.NewLimiter(rate.Every(4*time.Second), 1)
	for i, group := range vigilGroups {
		var l queue.Limits
		if seed&4 != 0 {
			l.Running = i
		}
		switch seed & 24 {
		case 8:
			l.Pace = rate.NewLimiter(rate.Every(8*time.Second), 1+i)
		case 16:
			l.Pace = shared
		case 24:
			l.Pace = []*rate.Limiter{v.pace, shared, shared}[i]
		}
		v.limits[group] = l
	}
	if v.q = queue.New(cfg); v.measured {
		t.Cleanup(v.q.Measure(func(queue.Sample[string]) {}))
	}
	if cfg.Group == nil {
		v.limits = nil
	}
	return v
}

func (v *vigil) group(key string) string {
	if v.limits == nil {
		return ""
	}
	return key[:1]
}

func (v *vigil) observe(tr queue.Transition[string]) {
	v.mu.Lock()
	defer v.mu.Unlock()
	count := func(state queue.State, n int) {
		if state == queue.Ready {
			v.ready[v.group(tr.Key)] += n
			delete(v.deadlines, tr.Key)
		} else if state > queue.Ready {
			v.runs[v.group(tr.Key)] += n
		}
	}
	count(tr.From, -1)
	count(tr.To, 1)
}

func (v *vigil) key(n int) string { return vigilGroups[max(n, 0)%len(vigilGroups)] + strconv.Itoa(n) }

// newKey returns a key that will be due in d.
func (v *vigil) newKey(d time.Duration) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.keys += 1 + v.r.IntN(2); !v.closed {
		v.deadlines[v.key(v.keys)] = time.Now().Add(d)
	}
	return v.key(v.keys)
}

func (v *vigil) act() {
	q, group := v.q, v.group(v.key(v.r.IntN(3)))
	switch d := time.Duration(1+v.r.IntN(8)) * time.Second; v.r.IntN(15) {
	case 0, 1, 2, 3:
		v.workers = append(v.workers, startWorker(q))
	case 4:
		if len(v.workers) > 0 {
			v.workers[v.r.IntN(len(v.workers))].cancel()
		}
	case 5:
		q.Trigger("change").WithPriority(v.r.IntN(2)).Add(v.newKey(0))
	case 6:
		q.AddAfter(v.newKey(d), d)
	case 7:
		key := v.newKey(d)
		q.Hold(key, d)
		q.Add(key)
	case 8:
		key := v.key(v.keys - v.r.IntN(3))
		q.Remove(key)
		v.mu.Lock()
		delete(v.deadlines, key)
		v.mu.Unlock()
	case 9, 10, 11:
		if len(v.running) > 0 {
			q.Done(v.running[0])
			v.running = v.running[1:]
		}
	case 12:
		if v.paused = d < 3*time.Second; v.paused {
			q.Pause()
		} else {
			q.Resume()
		}
	case 13:
		q.PauseGroup(group, d-2*time.Second)
		v.pausedUntil[group] = time.Now().Add(d - 2*time.Second)
	case 14:
		if pace := v.limits[group].Pace; pace != nil {
			pace.Allow() // another user of the limiter
		}
	}
}

// complaint says what the sleepers, who are all blocked, should have woken for.
func (v *vigil) complaint() string {
	v.workers = slices.DeleteFunc(v.workers, func(w worker) bool {
		result := w.poll()
		if result != blocked && !strings.Contains(result, " ") {
			v.running = append(v.running, result)
		}
		return result != blocked
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	for key, when := range v.deadlines {
		if (len(v.workers) > 0 || v.measured) && !v.closed && !when.After(time.Now()) {
			return "the deadline of " + key
		}
	}
	dry := func(pace *rate.Limiter) bool { return pace != nil && pace.Tokens() < 1 }
	exhausted := v.closed
	for group, ready := range v.ready {
		if ready == 0 || v.paused || v.pausedUntil[group].After(time.Now()) {
			continue
		}
		exhausted = false
		if l := v.limits[group]; len(v.workers) > 0 && !dry(v.pace) && !dry(l.Pace) && (l.Running == 0 || v.runs[group] < l.Running) {
			return "a Ready key of the group " + strconv.Quote(group)
		}
	}
	if exhausted && len(v.workers) > 0 {
		return "the shutdown"
	}
	return ""
}

// Each burst of calls races with the workers that the earlier ones woke. Once all are blocked again, none
// may be asleep while there is a key that it could have. A measured queue keeps time with no worker too.
func TestNoWorkerSleepsWhileAKeyIsReady(t *testing.T) {
	for seed := range uint64(*vigils) {
		synctest.Test(t, func(t *testing.T) {
			v := newVigil(t, seed)
			for step := range 80 {
				for range v.r.IntN(5) {
					v.act()
				}
				if step == 65 {
					v.q.ShutDown()
					v.closed = true
				}
				time.Sleep(time.Duration(v.r.IntN(3)) * time.Second)
				synctest.Wait()
				if missed := v.complaint(); missed != "" {
					t.Errorf("seed %d, step %d: %d workers sleep through %s", seed, step, len(v.workers), missed)
					break
				}
			}
			for _, w := range v.workers {
				w.cancel()
			}
		})
	}
}

func TestACancelledNextTakesNoKeyAndSwallowsNoWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		other := startWorker(q)
		synctest.Wait()
		cancelled := startWorker(q) // the one that Add signals
		synctest.Wait()
		cancelled.cancel()
		q.Add("a")
		want(t, "the cancelled worker", <-cancelled.result, context.Canceled.Error())
		want(t, "the other", <-other.result, "a")

		q.Add("b")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := q.Next(ctx)
		want(t, "Next's error", err, context.Canceled)
		want(t, "Len", q.Len(), 1)
	})
}

func TestAWorkerGetsPastABacklogThatMakesNothingReady(t *testing.T) {
	q, clock := onFakeClock(config{})
	for i := range 1000 {
		q.Hold(strconv.Itoa(i), time.Second)
	}
	q.AddAfter("a", time.Minute)
	clock.Step(time.Minute)
	key, _ := q.Get()
	want(t, "the key", key, "a")
}

func TestAFreshEventPassesMostOfAMassExpiry(t *testing.T) {
	const n = 10_000
	q, clock := onFakeClock(queue.Config[int]{})
	for i := range n {
		q.AddAfter(i, time.Second)
	}
	clock.Step(time.Second)
	next := 0 // the deadlines keep their own order
	for served := range n + 1 {
		if served == 1000 {
			q.Add(-1)
		}
		key, _ := q.Get()
		if q.Done(key); key >= 0 {
			want(t, "the next deadline", key, next)
			next++
		} else if served > 1200 {
			t.Errorf("the event waited for %d others", served-1000)
		}
	}
}

func TestRunEndsWithItsContextAndLeavesTheQueueOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		for i := range 10 {
			q.Add(strconv.Itoa(i))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		start := time.Now()
		q.Run(ctx, 3, func(context.Context, queue.Work[string]) error {
			time.Sleep(time.Minute)
			return nil
		})
		want(t, "Run's time", time.Since(start), 2*time.Minute)
		want(t, "Stats", q.Stats(), queue.Stats{Ready: 4})
		want(t, "ShuttingDown", q.ShuttingDown(), false)
	})
}

func TestTheKeyOfAWorkerThatDiesIsRetriedByAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		var reasons []string
		q.Run(t.Context(), 2, func(_ context.Context, w queue.Work[string]) error {
			if reasons = append(reasons, w.Reason.String()); len(reasons) == 1 {
				runtime.Goexit()
			}
			q.ShutDown()
			return nil
		})
		want(t, "the second run's Reason", reasons[1], "add+retry")
	})
}

func TestPaceNoticesANewLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace := rate.NewLimiter(rate.Every(24*time.Hour), 1)
		q := queue.New(config{Pace: pace})
		q.Add("a")
		q.Add("b")
		take(t, q)
		w := startWorker(q)
		time.Sleep(time.Hour)
		want(t, "the worker", w.poll(), blocked)
		pace.SetLimit(rate.Inf)
		time.Sleep(time.Second)
		synctest.Wait()
		want(t, "the worker", w.poll(), "b")
	})
}

func TestPaceCountsFromTheNewTimeWhenTheClockGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock(config{Pace: rate.NewLimiter(10, 1)})
		q.Add("a")
		q.Add("b")
		take(t, q)
		clock.Step(-time.Hour)
		w := startWorker(q)
		synctest.Wait()
		want(t, "the worker", w.poll(), blocked)
		clock.Step(100 * time.Millisecond)
		want(t, "the worker", <-w.result, "b")
	})
}

// waiter runs fn on a goroutine, and returns a func that reports whether it has returned.
func waiter(fn func()) (returned func() bool) {
	var done atomic.Bool
	go func() {
		fn()
		done.Store(true)
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		return done.Load()
	}
}

func TestShutDownWithDrainWaitsForRunsAndDrainForReadyKeysToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		q.Add("b")
		take(t, q)
		first, second := waiter(q.ShutDownWithDrain), waiter(q.ShutDownWithDrain)
		var err error
		drained := waiter(func() { err = q.Drain(t.Context()) })
		want(t, "any has returned", first() || second() || drained(), false)
		q.Done("a")
		want(t, "both ShutDownWithDrain have returned", first() && second(), true)
		take(t, q)
		want(t, "Drain has returned", drained(), false)
		q.Done("b")
		want(t, "Drain has returned", drained(), true)
		want(t, "Drain's error", err, nil)
	})
}

func TestShutDownReleasesShutDownWithDrainButNotDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		take(t, q)
		q.ShutDown()
		ctx, cancel := context.WithCancel(t.Context())
		var err error
		withDrain, drained := waiter(q.ShutDownWithDrain), waiter(func() { err = q.Drain(ctx) })
		want(t, "ShutDownWithDrain has returned", withDrain(), false)
		q.ShutDown()
		want(t, "ShutDownWithDrain has returned", withDrain(), true)
		want(t, "Drain has returned", drained(), false)
		cancel()
		want(t, "Drain has returned", drained(), true)
		want(t, "Drain's error", err, context.Canceled)

		q.Done("a")
		want(t, "the error of a Drain with nothing to wait for", q.Drain(ctx), nil)
	})
}

func TestDrainServesWhatShutdownReleasesFromBehindABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{Debounce: queue.Debounce{Quiet: time.Hour}})
		for i := range 1000 {
			q.AddAfter(strconv.Itoa(i), time.Minute)
		}
		q.Add("debounced")
		var served atomic.Int32
		go q.Run(t.Context(), 4, func(context.Context, queue.Work[string]) error {
			time.Sleep(time.Second)
			served.Add(1)
			return nil
		})
		synctest.Wait()
		want(t, "Drain's error", q.Drain(t.Context()), nil)
		want(t, "runs", served.Load(), 1)
	})
}
