package workqueue_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	upstream "k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

type limitedBy = func(workqueue.TypedRateLimiter[string]) workqueue.TypedRateLimitingInterface[string]

func newReplacingQueue(limiter workqueue.TypedRateLimiter[string]) workqueue.TypedRateLimitingInterface[string] {
	return workqueue.NewNative("", queue.Config[string]{Limiter: limiter, RetryPolicy: queue.Replace})
}

// runsOfAFailingKey returns when a key runs in an hour in which every run fails. As in
// Kubernetes' Job controller, events come through AddAfter, and retries take 1s to 1m.
func runsOfAFailingKey(t *testing.T, newQueue limitedBy, events []time.Duration) (runs []time.Duration) {
	synctest.Test(t, func(*testing.T) {
		q, start := newQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, time.Minute)), time.Now()
		q.Add("job")
		for _, at := range events {
			time.AfterFunc(at, func() { q.AddAfter("job", time.Second) })
		}
		time.AfterFunc(time.Hour, q.ShutDown)
		for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
			runs = append(runs, time.Since(start))
			q.AddRateLimited(key)
			q.Done(key)
		}
	})
	return runs
}

func TestRetriesGoOnBesideDelayedEventsUnlessTheyReplace(t *testing.T) {
	var events []time.Duration
	for at := 50 * time.Second; at < time.Hour; at += 50 * time.Second {
		events = append(events, at)
	}
	stock := runsOfAFailingKey(t, upstream.NewTypedRateLimitingQueue[string], events)
	swapped := runsOfAFailingKey(t, workqueue.NewTypedRateLimitingQueue[string], events)
	if len(stock) != 77 || len(swapped) != 136 {
		t.Errorf("%d runs on client-go and %d on wakeq, want 77 and 136", len(stock), len(swapped))
	}
	if replaced := runsOfAFailingKey(t, newReplacingQueue, events); !slices.Equal(replaced, stock) {
		t.Errorf("with Replace the runs are at\n%v, and on client-go at\n%v", replaced, stock)
	}
}

func TestAFailingKeyRunsAtMostOnceMoreForEachEventThanWithNone(t *testing.T) {
	alone := len(runsOfAFailingKey(t, upstream.NewTypedRateLimitingQueue[string], nil))
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		events := make([]time.Duration, rng.IntN(300))
		for i := range events {
			events[i] = time.Duration(rng.Int64N(int64(time.Hour)))
		}
		if runs := len(runsOfAFailingKey(t, workqueue.NewTypedRateLimitingQueue[string], events)); runs > alone+len(events) {
			t.Errorf("seed %d: %d runs, with %d events and %d runs without them", seed, runs, len(events), alone)
		}
	}
}

// On client-go a retry also erases an event's AddAfter that falls after it, and on wakeq
// nothing does. So that is the only run that Replace adds.
func TestWithReplaceTheRunsAreThoseOfClientGoButForTheEventsThatItErases(t *testing.T) {
	equal := 0
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var events []time.Duration
		for range 40 {
			events = append(events, time.Duration(rng.Int64N(int64(time.Hour))))
		}
		stock := runsOfAFailingKey(t, upstream.NewTypedRateLimitingQueue[string], events)
		replaced := runsOfAFailingKey(t, newReplacingQueue, events)
		if slices.Equal(replaced, stock) {
			equal++
			continue
		}
		i := 0
		for i < min(len(stock), len(replaced))-1 && stock[i] == replaced[i] {
			i++
		}
		if event := replaced[i] - time.Second; !slices.Contains(events, event) || stock[i-1] < event {
			t.Errorf("seed %d: after the run at %v, the next is at %v, and on client-go at %v", seed, stock[i-1], replaced[i], stock[i])
		}
	}
	if equal < 15 {
		t.Errorf("the runs were equal for only %d seeds", equal)
	}
}

func ExampleNewNative_retryPolicy() {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Minute, time.Hour)

	q := workqueue.NewNative("job", queue.Config[string]{Limiter: limiter, RetryPolicy: queue.Replace})

	defer q.ShutDown()
	for range 3 { // events, whose runs fail
		q.Add("default/import")
		key, _ := q.Get()
		q.AddRateLimited(key)
		q.Done(key)
	}
	fmt.Println(time.Until(q.Explain("default/import").Timers[0].When).Round(time.Minute))
	// Output: 4m0s
}
