package newest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	upstream "k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/workqueue"
)

type (
	intQueue  = upstream.TypedRateLimitingInterface[int]
	intConfig = upstream.TypedRateLimitingQueueConfig[int]
	maker     = func(upstream.TypedRateLimiter[int], intConfig) intQueue
)

// makers are the ways to get a queue that must pause as client-go's does.
var makers = map[string]maker{
	"unnamed": workqueue.NewTypedRateLimitingQueueWithConfig[int],
	"named": func(l upstream.TypedRateLimiter[int], c intConfig) intQueue {
		c.Name = "named"
		return workqueue.NewTypedRateLimitingQueueWithConfig(l, c)
	},
	"on wakeq's delaying queue": func(l upstream.TypedRateLimiter[int], c intConfig) intQueue {
		c.DelayingQueue = workqueue.NewTypedDelayingQueue[int]()
		return workqueue.NewTypedRateLimitingQueueWithConfig(l, c)
	},
	"inside client-go's rate-limiting queue": func(l upstream.TypedRateLimiter[int], c intConfig) intQueue {
		c.DelayingQueue = workqueue.NewTypedDelayingQueue[int]()
		return upstream.NewTypedRateLimitingQueueWithConfig(l, c)
	},
	"audited": func(l upstream.TypedRateLimiter[int], c intConfig) intQueue {
		return audit.NewQueue(new(audit.Report), l, c)
	},
}

// A caller makes random calls on a queue, with at most one blocked in Get and one in
// ShutDownWithDrain, and writes down every answer.
type caller struct {
	q   intQueue
	rng *rand.Rand

	mu                sync.Mutex
	log               []string
	running           []int
	getting, draining bool
}

func (c *caller) locked(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn()
}

// call makes one call, with c.mu held, and returns its name.
func (c *caller) call(mayShutDown bool) string {
	// Even keys get deadlines and odd ones retries: where they meet, wakeq differs on purpose.
	key := c.rng.IntN(6)
	switch op := c.rng.IntN(20); {
	case op < 3:
		c.q.Add(key)
		return fmt.Sprint("Add ", key)
	case op < 6 && key%2 == 0:
		d := time.Duration(c.rng.IntN(5)) * time.Second
		c.q.AddAfter(key, d)
		return fmt.Sprint("AddAfter ", key, d)
	case op < 6:
		c.q.AddRateLimited(key)
		return fmt.Sprint("AddRateLimited ", key)
	case op < 8:
		c.q.(upstream.Pausable).Pause()
		return "Pause"
	case op < 10:
		c.q.(upstream.Pausable).Resume()
		return "Resume"
	case op < 14 && !c.getting:
		c.getting = true
		go c.get()
		return "Get"
	case op < 17 && len(c.running) > 0:
		key, c.running = c.running[0], c.running[1:]
		c.q.Forget(key)
		c.q.Done(key)
		return fmt.Sprint("Done ", key)
	case op == 17 && mayShutDown && !c.q.ShuttingDown():
		c.q.ShutDown()
		return "ShutDown"
	case op == 18 && mayShutDown && !c.q.ShuttingDown():
		c.draining = true
		go func() {
			c.q.ShutDownWithDrain()
			c.locked(func() { c.draining = false })
		}()
		return "ShutDownWithDrain"
	}
	return "a second passes"
}

func (c *caller) get() {
	key, shutdown := c.q.Get()
	c.locked(func() {
		c.getting, c.log = false, append(c.log, fmt.Sprint("got ", key, shutdown))
		if !shutdown {
			c.running = append(c.running, key)
		}
	})
}

func transcript(t *testing.T, seed uint64, newQueue maker) []string {
	c := &caller{rng: rand.New(rand.NewPCG(seed, 0))}
	synctest.Test(t, func(*testing.T) {
		c.q = newQueue(upstream.NewTypedItemExponentialFailureRateLimiter[int](time.Second, time.Minute), intConfig{})
		for step := range 120 {
			var name string
			c.locked(func() { name = c.call(step > 80) })
			// client-go fires equal deadlines in no fixed order, so no two calls share a time.
			time.Sleep(time.Microsecond)
			if name == "a second passes" {
				time.Sleep(time.Second)
			}
			synctest.Wait()
			c.locked(func() {
				c.log = append(c.log, fmt.Sprintf("%s: Len %d, in Get %v, in ShutDownWithDrain %v", name, c.q.Len(), c.getting, c.draining))
			})
		}
		c.q.ShutDown()
		synctest.Wait()
		for _, key := range c.running {
			c.q.Done(key)
		}
	})
	return c.log
}

func TestRandomCallsWithPausesGetTheAnswersOfClientGo(t *testing.T) {
	for seed := range uint64(200) {
		want := transcript(t, seed, upstream.NewTypedRateLimitingQueueWithConfig[int])
		for name, newQueue := range makers {
			if got := transcript(t, seed, newQueue); !slices.Equal(got, want) {
				same := 0
				for same < min(len(got), len(want))-1 && got[same] == want[same] {
					same++
				}
				t.Fatalf("%s, seed %d: after\n%s\ngot  %s\nwant %s", name, seed, strings.Join(want[:same], "\n"), got[same], want[same])
			}
		}
	}
}

func TestAQueueBuiltOnAnotherCanBePausedOnlyIfThatCan(t *testing.T) {
	type plain struct{ upstream.TypedInterface[int] }
	type delaying struct {
		upstream.TypedDelayingInterface[int]
	}
	over := func(q upstream.TypedInterface[int]) upstream.TypedInterface[int] {
		return workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[int]{Queue: q})
	}
	limited := func(q upstream.TypedDelayingInterface[int]) upstream.TypedInterface[int] {
		return workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.DefaultTypedControllerRateLimiter[int](), intConfig{DelayingQueue: q})
	}
	for name, c := range map[string]struct {
		q    upstream.TypedInterface[int]
		want bool
	}{
		"no timers":                     {workqueue.NewTyped[int](), true},
		"on a Queue":                    {over(upstream.NewTyped[int]()), true},
		"on a Queue that cannot":        {over(plain{upstream.NewTyped[int]()}), false},
		"on a DelayingQueue":            {limited(upstream.NewTypedDelayingQueue[int]()), true},
		"on a DelayingQueue that can't": {limited(delaying{workqueue.NewTypedDelayingQueue[int]()}), false},
	} {
		if _, ok := c.q.(workqueue.Pausable); ok != c.want {
			t.Errorf("%s: Pausable is %v", name, ok)
		}
		c.q.ShutDown()
	}
}
