package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/wakeq/wakeq/workqueue"
)

// A swapped is a client-go controller with only its import changed. It knows nothing of the page.
type swapped struct {
	queue workqueue.TypedRateLimitingInterface[string]
}

// startSwapped runs workers in client-go's usual loop, until ctx ends.
func startSwapped(ctx context.Context, name string, workers int, sync func(c swapped, key string)) swapped {
	c := swapped{workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.DefaultTypedControllerRateLimiter[string](), workqueue.TypedRateLimitingQueueConfig[string]{Name: name})}
	context.AfterFunc(ctx, c.queue.ShutDown)
	for range workers {
		go func() {
			for key, shutdown := c.queue.Get(); !shutdown; key, shutdown = c.queue.Get() {
				sync(c, key)
				c.queue.Forget(key)
				c.queue.Done(key)
			}
		}()
	}
	return c
}

// Every handler shares these helpers, and events go through AddRateLimited, as in Argo Rollouts.

func (c swapped) enqueue(key string)                       { c.queue.AddRateLimited(key) }
func (c swapped) enqueueOwner(child int)                   { c.enqueue(deployment(child / 4)) }
func (c swapped) enqueueAfter(key string, d time.Duration) { c.queue.AddAfter(key, d) }

func (c swapped) onRollout()       { c.enqueue(deployment(rand.N(200))) }
func (c swapped) onReplicaSet()    { c.enqueueOwner(rand.N(800)) }
func (c swapped) onServiceResync() { c.enqueue(restless) }

func (c swapped) pauseCanary(key string) { c.enqueueAfter(key, 15*time.Minute) }

// rollouts is healthy, but one handler asks for most of its runs, and another runs a key long before its timer.
func rollouts(ctx context.Context) {
	c := startSwapped(ctx, "rollouts", 4, func(c swapped, key string) {
		pause(ctx, rand.N(50*time.Millisecond))
		c.pauseCanary(key)
	})
	go repeat(ctx, time.Second, c.onRollout)
	go repeat(ctx, 100*time.Millisecond, c.onReplicaSet)
	go repeat(ctx, 5*time.Second, c.onServiceResync)
}

func (c swapped) onStatus(key string) { c.queue.Add(key) }

// routes has sixty keys that set themselves off. They share one worker, so none of them runs often.
func routes(ctx context.Context) {
	c := startSwapped(ctx, "routes", 1, func(c swapped, key string) {
		pause(ctx, 100*time.Millisecond)
		c.onStatus(key)
	})
	for i := range 60 {
		c.enqueue(fmt.Sprint("edge/route-", i))
	}
}

// releases has as many keys that time out as workers. They return no error, and the healthy keys wait.
func releases(ctx context.Context) {
	c := startSwapped(ctx, "releases", 4, func(c swapped, key string) {
		if tenant(key) == unreachable {
			pause(ctx, 40*time.Second)
		}
		c.enqueueAfter(key, 5*time.Second)
	})
	for i := range 4 {
		c.enqueue(fmt.Sprintf("%s/release-%d", unreachable, i))
		c.enqueue(deployment(i))
	}
}
