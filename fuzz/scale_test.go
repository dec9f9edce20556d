package fuzz

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/queue"
)

// These are the stories that are too big for the model, or need workers.

// scaled returns n, or less where the queue checks itself after every call.
func scaled(n int) int {
	if invariants.Enabled {
		return n / 20
	}
	return n
}

func serve[K comparable](t *testing.T, q *queue.Queue[K]) queue.Work[K] {
	t.Helper()
	if q.Len() == 0 {
		t.Fatal("no key is Ready")
	}
	w, err := q.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	q.Finish(w.Key, nil)
	return w
}

func TestAnEventEachSecondDoesNotBringACleanupForward(t *testing.T) {
	const seconds = int(day / time.Second)
	for _, hold := range []bool{false, true} {
		clock := &stillClock{now: epoch}
		q := queue.New(queue.Config[string]{Clock: clock})
		q.Trigger("cleanup").After("job", day, queue.Earliest)
		want := seconds
		if hold {
			q.Hold("job", day)
			want = 1
		}
		runs := 0
		for second := 1; second <= seconds; second++ {
			clock.step(time.Second)
			for q.Add("job"); q.Len() > 0; runs++ {
				if r := serve(t, q).Reason; !r.Has("add") || r.Has("cleanup") != (second == seconds) {
					t.Fatalf("hold %t: the run at %ds says %v", hold, second, r)
				}
			}
		}
		if runs != want {
			t.Errorf("hold %t: %d runs, want %d", hold, runs, want)
		}
	}
}

func TestAChangePassesFiftyThousandResyncsWithinTwoHandOuts(t *testing.T) {
	q := queue.New(queue.Config[int]{})
	resync := q.Trigger("resync").WithPriority(-100)
	n := scaled(50_000)
	for key := range n {
		resync.Add(key)
	}
	for key := n - 50; key < n+50; key++ { // of keys that are Ready, and of new ones
		q.Add(key)
		if first := serve(t, q); first.Key != key && serve(t, q).Key != key {
			t.Fatalf("the change of %d waits for a third hand-out", key)
		}
	}
}

func TestOneKeyTakesTurnsWithTenThousandOfAnotherNamespace(t *testing.T) {
	q := queue.New(queue.Config[string]{Group: namespace})
	n := scaled(10_000)
	for i := range n {
		q.Add("big/" + strconv.Itoa(i))
	}
	for i := range n {
		q.Add("small/app")
		if a, b := serve(t, q).Key, serve(t, q).Key; a != "big/"+strconv.Itoa(i) || b != "small/app" {
			t.Fatalf("round %d serves %s and %s", i, a, b)
		}
	}
}

func TestJitterSpreadsAHundredThousandTicksAndMakesNoneLate(t *testing.T) {
	const period, parts = 10 * time.Minute, 10
	clock := &stillClock{now: epoch}
	q := queue.New(queue.Config[int]{Clock: clock, Jitter: 0.5})
	n, resync := scaled(100_000), q.Trigger("resync")
	for key := range n {
		resync.Every(key, period)
	}
	if clock.step(period/2 - 1); q.Len() != 0 {
		t.Fatalf("%d ticks came more than half a period early", q.Len())
	}
	clock.step(1)
	ticked := 0
	for i := range parts {
		clock.step(period / 2 / parts)
		// Half of the mean is over 11 standard deviations, even when scaled.
		if got, mean := q.Len()-ticked, n/parts; got < mean/2 || got > mean*3/2 {
			t.Errorf("part %d has %d ticks, want about %d", i, got, mean)
		}
		ticked = q.Len()
	}
	if ticked != n {
		t.Errorf("%d ticks are late", n-ticked)
	}
}

func TestEventsRetriesAndTimersTogetherKeepThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[int]{Pace: rate.NewLimiter(10, 1)})
		for key := range 30 {
			q.Add(key)
			q.Trigger("poll").Every(key, time.Second)
		}
		var (
			mu     sync.Mutex
			starts []time.Time
			causes = map[string]int{}
		)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		q.Run(ctx, 8, func(_ context.Context, w queue.Work[int]) error {
			mu.Lock()
			defer mu.Unlock()
			starts = append(starts, time.Now())
			for _, name := range w.Reason.Names() {
				causes[name]++
			}
			q.Add(len(starts) % 40)
			if w.Key%3 == 0 {
				return errFailed
			}
			return nil
		})
		if len(starts) < 599 || len(causes) != 3 {
			t.Errorf("%d runs in a minute, caused by %v", len(starts), causes)
		}
		slices.SortFunc(starts, time.Time.Compare)
		for i := 1; i < len(starts); i++ {
			// x/time/rate counts in floating point, and may be a nanosecond generous.
			if gap := starts[i].Sub(starts[i-1]); gap < 100*time.Millisecond-1 {
				t.Fatalf("run %d starts %v after the one before", i, gap)
			}
		}
	})
}

// A hang is a deadlock of the bubble, which synctest reports.
func TestShuttingDownTwiceAmongBlockedWorkersAndProducersHangsNobody(t *testing.T) {
	for round := range 50 {
		synctest.Test(t, func(t *testing.T) {
			q := queue.New(queue.Config[int]{})
			var (
				wg     sync.WaitGroup
				served sync.Map
				added  [4]atomic.Int64 // by each producer, surely before the shutdown
			)
			for range 8 {
				wg.Go(func() {
					w, err := q.Next(t.Context())
					for ; err == nil; w, err = q.Next(t.Context()) {
						served.Store(w.Key, true)
						q.Finish(w.Key, nil)
					}
					if !errors.Is(err, queue.ErrShutDown) {
						t.Error(err)
					}
				})
			}
			q.AddAfter(-1, time.Hour)
			synctest.Wait()
			for p := range added {
				wg.Go(func() {
					for i := range 100 {
						q.Add(p*100 + i)
						q.AddAfter(p*100+i, time.Minute)
						if !q.ShuttingDown() {
							added[p].Add(1)
						}
						if p == 0 && i == round {
							wg.Go(q.ShutDown)
							wg.Go(q.ShutDownWithDrain)
						}
						runtime.Gosched()
					}
				})
			}
			wg.Wait()
			q.ShutDown()
			for p := range added {
				for i := range int(added[p].Load()) {
					if _, ok := served.Load(p*100 + i); !ok {
						t.Fatalf("key %d was added before the shutdown and never served", p*100+i)
					}
				}
			}
		})
	}
}

func heapBytes() int { return int(heaptest.Live()) }

func TestTheMemoryOfAMillionKeysGoesWithThem(t *testing.T) {
	clock := &stillClock{now: epoch}
	comeAndGo(t, queue.New(queue.Config[string]{Clock: clock}), clock, scaled(1_000_000))
}

func TestTheMemoryOfMeasuredKeysGoesWithThem(t *testing.T) {
	clock := &stillClock{now: epoch}
	q := queue.New(queue.Config[string]{Clock: clock})
	defer q.Measure(func(queue.Sample[string]) {})()
	comeAndGo(t, q, clock, scaled(400_000))
}

func comeAndGo(t *testing.T, q *queue.Queue[string], clock *stillClock, n int) {
	q.AddAfter("stays", time.Hour)
	before := heapBytes()
	for i := range n {
		if key := fmt.Sprint("burst/", i); i%2 == 0 {
			q.Add(key)
		} else {
			q.AddAfter(key, time.Duration(i))
		}
	}
	clock.step(time.Second)
	peak := heapBytes() - before
	for range n {
		serve(t, q)
	}
	left := heapBytes() - before
	t.Logf("%d keys took %d bytes, and left %d", n, peak, left)
	if left > 1<<20 || left > peak/4 || q.Stats() != (queue.Stats{Waiting: 1}) {
		t.Errorf("%d of %d bytes are left, with %+v", left, peak, q.Stats())
	}
}

// Shutdown works off the alarms in batches, and the clock may move between them.
func TestShutdownFiresWhatWasOverdueWhenItBegan(t *testing.T) {
	const n = 200
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		clock, moving := &stillClock{now: epoch}, false
		q := queue.New(queue.Config[int]{Clock: clock, Observe: func(queue.Transition[int]) {
			if moving {
				clock.step(jump)
			}
		}})
		for key := range n {
			q.AddAfter(key, time.Second)
			q.AddAfter(n+key, time.Minute)
		}
		clock.step(time.Second)
		moving = true
		if q.ShutDown(); q.Stats() != (queue.Stats{Ready: n}) {
			t.Errorf("with jumps of %v: %v, want %d Ready", jump, q.Stats(), n)
		}
	}
}
