//go:build !invariants

package queue_test

import (
	"context"
	"math"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

// The model checks the rules of limits and waits. These tests are of what they cost.

func TestGroupsThatHaveComeAndGoneLeaveNoMemory(t *testing.T) {
	const n = 50_000
	for name, limits := range map[string]func(string) queue.Limits{
		"a cap":        func(string) queue.Limits { return queue.Limits{Running: 1} },
		"a pace each":  func(string) queue.Limits { return queue.Limits{Pace: rate.NewLimiter(1, 1)} },
		"only a pause": nil,
	} {
		q, clock := onFakeClock(config{Group: tenant, GroupLimits: limits})
		before := liveBytes()
		for i := range n {
			group := strconv.Itoa(i)
			q.PauseGroup(group, time.Second)
			q.Add(group + "/a")
			q.Trigger("list").WithPriority(-1).Add(group + "/b")
		}
		// A busy group cannot move, and this one is in the way of the others' memory.
		for i := range 100 {
			q.Trigger("list").WithPriority(-2).Add("last/" + strconv.Itoa(i))
		}
		for served := 0; served < 2*n+100; clock.Step(time.Second) {
			for w, ok := q.TryNext(); ok; w, ok = q.TryNext() {
				q.Done(w.Key)
				served++
			}
		}
		want(t, name+": Len", q.Len(), 0)
		if left := liveBytes() - before; left > 512<<10 { // the spare pages of an empty queue
			t.Errorf("%s: %v bytes are left", name, left)
		}
		runtime.KeepAlive(q)
	}
}

func TestAGroupThatMovesKeepsItsKeysAndItsPause(t *testing.T) {
	const n = 5000
	q, _ := onFakeClock(config{Group: tenant})
	for i := range n {
		q.Add(strconv.Itoa(i) + "/a")
	}
	q.PauseGroup("last", math.MaxInt64)
	for p := range 3 {
		q.Trigger("t").WithPriority(p).Add("last/" + strconv.Itoa(p))
	}
	for range n {
		q.Done(take(t, q).Key)
	}
	want(t, "the status", q.Explain("last/1").String(), "{state=Ready pending=t group=last blocked=group-pause}")
	q.PauseGroup("last", 0)
	want(t, "the keys", take(t, q).Key+" "+take(t, q).Key+" "+take(t, q).Key, "last/2 last/1 last/0")
}

func TestAGroupThatMovesFreesTheOthersMemoryAndItsNumber(t *testing.T) {
	const n, priorities = 20_000, 3
	q, _ := onFakeClock(config{Group: tenant})
	add := func(group string) {
		q.PauseGroup(group, math.MaxInt64)
		for p := range priorities {
			q.Trigger("t").WithPriority(p).Add(group + "/" + strconv.Itoa(p))
		}
	}
	serve := func(group string) {
		q.PauseGroup(group, 0)
		for p := priorities - 1; p >= 0; p-- {
			key := take(t, q).Key
			want(t, "the next key", key, group+"/"+strconv.Itoa(p))
			q.Done(key)
		}
	}
	before := liveBytes()
	for i := range n {
		q.Add(strconv.Itoa(i) + "/a")
	}
	add("last")
	for range n {
		q.Done(take(t, q).Key)
	}
	if left := liveBytes() - before; left > 512<<10 {
		t.Errorf("%v bytes are left", left)
	}
	for i := range n + 1 { // one of which gets the number that "last" had
		add(strconv.Itoa(i))
	}
	serve("last")
	for i := range n + 1 {
		serve(strconv.Itoa(i))
	}
}

// A limiter is closed as a whole, so its groups cost a call nothing.
func TestManyGroupsOnOneLimiterTakeTurnsAndNoCallNeedsASecondBatch(t *testing.T) {
	const n = 10_000
	shared := rate.NewLimiter(1, 1)
	clock := clocktesting.NewFakeClock(time.Now())
	counting := &countingClock{Clock: clock}
	q := queue.New(config{Clock: counting, Group: tenant, GroupLimits: func(string) queue.Limits { return queue.Limits{Pace: shared} }})
	for i := range 2 * n {
		q.Add(strconv.Itoa(i%n) + "/" + strconv.Itoa(i))
	}
	turns := map[string]int{}
	for i := range 2 * n {
		counting.reads = 0
		w, _ := q.TryNext()
		_, more := q.TryNext()
		want(t, "a second key starts", more, false)
		q.Done(w.Key)
		want(t, "readings of the clock, by three calls and two uses of the limiter", counting.reads, 5)
		turns[tenant(w.Key)]++
		if turns[tenant(w.Key)] > 1 && i < n {
			t.Fatalf("run %d is the second of %s", i, tenant(w.Key))
		}
		clock.Step(time.Second)
	}
	want(t, "Len", q.Len(), 0)
}

func TestWaitsLeaveNothingBehind(t *testing.T) {
	const n = 50_000
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[int]{})
		for key := range n {
			q.Add(key)
		}
		before := liveBytes()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var wg sync.WaitGroup
		for key := range 3 {
			wg.Go(func() { want(t, "AwaitAll's error", q.AwaitAll(ctx), context.DeadlineExceeded) })
			wg.Go(func() { want(t, "Await's error", q.Await(ctx, key), context.DeadlineExceeded) })
		}
		wg.Wait()
		if left := liveBytes() - before; left > 256<<10 { // the spare pages of an empty table
			t.Errorf("%v bytes are left", left)
		}
		runtime.KeepAlive(q)
	})
}
