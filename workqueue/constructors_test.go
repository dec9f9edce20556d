//nolint:staticcheck // the deprecated names must work too
package workqueue_test

import (
	"errors"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	upstream "k8s.io/client-go/util/workqueue"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/workqueue"
)

func TestConstructorsReturnWakeqUnlessGivenAQueueOrNoTimers(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	p := newProvider()
	workqueue.SetProvider(p)
	synctest.Test(t, func(t *testing.T) {
		limiter := workqueue.NewItemFastSlowRateLimiter(0, 0, 1)
		clock := testingclock.NewFakeClock(time.Now())
		defer time.Sleep(time.Second) // for the tick at which older client-go's goroutines leave
		for i, c := range []struct {
			q      workqueue.TypedInterface[any]
			native bool
			name   string
		}{
			{workqueue.New(), false, ""},
			{workqueue.NewNamed("a"), false, "a"},
			{workqueue.NewWithConfig(workqueue.QueueConfig{Name: "b", Queue: workqueue.DefaultQueue[any]()}), false, "b"},
			{workqueue.NewDelayingQueue(), true, ""},
			{workqueue.TypedNewDelayingQueue[any](), true, ""},
			{workqueue.NewNamedDelayingQueue("c"), true, "c"},
			{workqueue.NewDelayingQueueWithConfig(workqueue.DelayingQueueConfig{Name: "d"}), true, "d"},
			{workqueue.NewDelayingQueueWithCustomClock(clock, "e"), true, "e"},
			{workqueue.NewDelayingQueueWithCustomQueue(upstream.NewNamed("f"), ""), false, "f"},
			{workqueue.NewRateLimitingQueue(limiter), true, ""},
			{workqueue.NewNamedRateLimitingQueue(limiter, "g"), true, "g"},
			{workqueue.NewRateLimitingQueueWithConfig(limiter, workqueue.RateLimitingQueueConfig{Name: "h"}), true, "h"},
			{workqueue.NewRateLimitingQueueWithDelayingInterface(upstream.NewNamedDelayingQueue("i"), limiter), false, "i"},
		} {
			if _, native := workqueue.Native(c.q); native != c.native {
				t.Errorf("queue %d: Native reports %v", i, native)
			}
			c.q.Add(i)
			if depth := p.gather(t)[c.name]["depth"]; (depth == 1) != (c.name != "") {
				t.Errorf("queue %d: the depth of %q is %v", i, c.name, depth)
			}
			if q, ok := c.q.(workqueue.RateLimitingInterface); ok && i >= 9 {
				if q.AddRateLimited(i); limiter.NumRequeues(i) != 1 {
					t.Errorf("queue %d does not use its limiter", i)
				}
			}
			c.q.ShutDown()
		}
	})
}

func TestADelayingQueueRunsOnTheClockItIsGiven(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Now())
	q := workqueue.NewDelayingQueueWithCustomClock(clock, "")
	q.AddAfter("key", time.Hour)
	before := q.Len()
	clock.Step(time.Hour)
	if after := q.Len(); before != 0 || after != 1 {
		t.Errorf("Len is %d and then %d, want 0 and then 1", before, after)
	}
}

func TestLimitersAreClientGosOwn(t *testing.T) {
	inner := upstream.DefaultItemBasedRateLimiter()
	for i, pair := range [][2]workqueue.RateLimiter{
		{workqueue.DefaultControllerRateLimiter(), upstream.DefaultControllerRateLimiter()},
		{workqueue.DefaultItemBasedRateLimiter(), inner},
		{workqueue.NewItemExponentialFailureRateLimiter(1, 2), upstream.NewItemExponentialFailureRateLimiter(1, 2)},
		{workqueue.NewItemFastSlowRateLimiter(1, 2, 3), upstream.NewItemFastSlowRateLimiter(1, 2, 3)},
		{workqueue.NewMaxOfRateLimiter(inner), upstream.NewMaxOfRateLimiter(inner)},
		{workqueue.NewWithMaxWaitRateLimiter(inner, 1), upstream.NewWithMaxWaitRateLimiter(inner, 1)},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("limiter %d: got %#v, want %#v", i, pair[0], pair[1])
		}
	}
}

func TestParallelizeUntilDoesEachPiece(t *testing.T) {
	var sum atomic.Int64
	workqueue.ParallelizeUntil(t.Context(), 3, 10, func(piece int) { sum.Add(1 << piece) }, workqueue.WithChunkSize(4))
	if sum.Load() != 1<<10-1 {
		t.Errorf("did the pieces %b", sum.Load())
	}
}

// Kubernetes' disruption and device-eviction controllers make their queues so.
func TestARateLimitingQueueOnADelayingOneKeepsTheDeadline(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Now())
	inner := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[int]{Clock: clock})
	for key, delay := range []time.Duration{time.Second, time.Minute} { // the second finds a limiter there
		limiter := workqueue.NewTypedItemFastSlowRateLimiter[int](delay, delay, 1)
		q := workqueue.NewTypedRateLimitingQueueWithConfig(limiter, intConfig{DelayingQueue: inner})
		native, ok := workqueue.Native(q)
		if _, pausable := q.(workqueue.Pausable); !ok || !pausable {
			t.Fatalf("queue %d: Native reports %t, and it is Pausable: %t", key, ok, pausable)
		}
		q.AddAfter(key, time.Hour)
		q.AddRateLimited(key)
		timers := native.Explain(key).Timers
		if len(timers) != 2 || timers[0].When.Sub(clock.Now()) != delay || timers[1].When.Sub(clock.Now()) != time.Hour {
			t.Errorf("queue %d: the timers are %v", key, timers)
		}
		native.Add(key)
		native.Get()
		native.Trigger("retry").Cancel(key)
		native.Finish(key, errors.New("failed"))
		if s := native.Explain(key); s.Failures != 2 || limiter.NumRequeues(key) != 2 || s.Timers[0].When.Sub(clock.Now()) != delay {
			t.Errorf("queue %d: after Finish its own limiter has %d failures, and the key is %v", key, limiter.NumRequeues(key), s)
		}
		native.Forget(key)
		q.AddRateLimited(key)
		failures := q.NumRequeues(key)
		if q.Forget(key); failures != 1 || limiter.NumRequeues(key) != 0 {
			t.Errorf("queue %d: %d failures, and %d after Forget", key, failures, limiter.NumRequeues(key))
		}
	}
}

func TestAFakeClockHasWaitersFromTheStart(t *testing.T) {
	for _, name := range []string{"", "with no provider"} {
		clock := testingclock.NewFakeClock(time.Now())
		q := workqueue.NewTypedRateLimitingQueueWithConfig(nil, intConfig{Name: name, Clock: clock})
		if q.ShutDown(); !clock.HasWaiters() {
			t.Errorf("the queue %q has made no timer", name)
		}
	}
}
