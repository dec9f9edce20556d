package workqueue_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// These tests hold on every client-go. Those in newest/ compare with v0.38's own Pause.

func TestEveryQueueWithTimersPausesOnAnyClientGo(t *testing.T) {
	limiter := workqueue.DefaultTypedControllerRateLimiter[int]
	around := func(inner workqueue.TypedDelayingInterface[int]) intQueue {
		return workqueue.NewTypedRateLimitingQueueWithConfig(limiter(), intConfig{DelayingQueue: inner})
	}
	type delaying = workqueue.TypedDelayingInterface[int]
	for name, newQueue := range map[string]func() delaying{
		"delaying":                   workqueue.NewTypedDelayingQueue[int],
		"rate-limiting":              func() delaying { return workqueue.NewTypedRateLimitingQueue(limiter()) },
		"native":                     func() delaying { return workqueue.NewNative("", queue.Config[int]{}) },
		"around a delaying one":      func() delaying { return around(workqueue.NewTypedDelayingQueue[int]()) },
		"around a rate-limiting one": func() delaying { return around(workqueue.NewTypedRateLimitingQueue(limiter())) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, start := newQueue(), time.Now()
				pausable := q.(workqueue.Pausable)
				pausable.Pause()
				pausable.Pause()
				q.Add(1)
				q.AddAfter(2, time.Minute)
				time.AfterFunc(time.Hour, pausable.Resume)
				if key, _ := q.Get(); key != 1 || time.Since(start) != time.Hour || q.Len() != 1 {
					t.Fatalf("got %d after %v, and %d are left", key, time.Since(start), q.Len())
				}

				pausable.Pause()
				time.AfterFunc(time.Hour, func() { q.Done(1) })
				q.ShutDownWithDrain()
				if _, shutdown := q.Get(); !shutdown || time.Since(start) != 2*time.Hour || q.Len() != 1 {
					t.Errorf("shutdown is %v after %v, and %d are left", shutdown, time.Since(start), q.Len())
				}
			})
		})
	}
}
