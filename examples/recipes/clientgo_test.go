//go:build go1.25

package recipes

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// loopRuns counts an hour's runs of a client-go controller, each of which comes back as an event through AddRateLimited.
func loopRuns(q workqueue.TypedRateLimitingInterface[string]) (runs int) {
	time.AfterFunc(time.Hour+time.Second, q.ShutDown)
	q.AddRateLimited("web")
	for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
		runs++
		time.Sleep(200 * time.Millisecond)
		q.AddRateLimited(key) // the handler, for the run's own write
		q.Forget(key)
		q.Done(key)
	}
	return runs
}

func TestSlowALoopWhoseEventsAreRateLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := workqueue.DefaultTypedControllerRateLimiter[string]()
		q := workqueue.NewNative("rollouts", queue.Config[string]{
			Limiter:     limiter,
			Throttle:    queue.Throttle{Every: 30 * time.Second, Burst: 20},
			GatedTimers: []string{"retry"},
		})
		if runs := loopRuns(q); runs != 141 {
			t.Errorf("%d runs, want 20, then one each 30s, and the one that shutdown lets through", runs)
		}
		if runs := loopRuns(workqueue.NewTypedRateLimitingQueue(limiter)); runs < 17_000 {
			t.Errorf("only %d runs without the recipe", runs)
		}
	})
}

// An informerHandler is told of each event of an informer.
type informerHandler = func(key string, isInInitialList bool)

func calmQueue() (workqueue.TypedRateLimitingInterface[string], informerHandler) {
	q := workqueue.NewNative("jobs", queue.Config[string]{
		BackoffEvents: true,                     // a resync waits for the retry
		Pace:          rate.NewLimiter(10, 100), // in place of the default limiter's bucket
	})
	listed := q.Trigger("list").WithPriority(-1)
	onEvent := func(key string, isInInitialList bool) {
		if isInInitialList {
			listed.Add(key) // behind any change
		} else {
			q.Add(key)
		}
	}
	return q, onEvent
}

func plainQueue() (workqueue.TypedRateLimitingInterface[string], informerHandler) {
	q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	return q, func(key string, _ bool) { q.Add(key) }
}

// workOff serves q for two hours with one worker, as a client-go controller does. It calls meanwhile on a goroutine of its own.
func workOff(q workqueue.TypedRateLimitingInterface[string], succeeds func(key string) bool, meanwhile func()) {
	time.AfterFunc(2*time.Hour, q.ShutDown)
	go meanwhile()
	for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
		if succeeds(key) {
			q.Forget(key)
		} else {
			q.AddRateLimited(key)
		}
		q.Done(key)
	}
}

func TestCalmAClientGoController(t *testing.T) {
	type measure = func(workqueue.TypedRateLimitingInterface[string], informerHandler) int
	for name, c := range map[string]struct {
		measure       measure
		atLeast, most int // without the recipe, and with it
	}{
		"the calls of a failing key in an hour of resyncs": {func(q workqueue.TypedRateLimitingInterface[string], onEvent informerHandler) (calls int) {
			start := time.Now()
			workOff(q, func(string) bool {
				if time.Since(start) < time.Hour {
					calls++
				}
				return false
			}, func() {
				for range 120 {
					onEvent("web", false)
					time.Sleep(30 * time.Second)
				}
			})
			return calls
		}, 120, 21},
		"the seconds until a retry, while 3,000 others fail": {func(q workqueue.TypedRateLimitingInterface[string], onEvent informerHandler) int {
			var tries []time.Time
			start := time.Now()
			workOff(q, func(key string) bool {
				if key == "web" {
					tries = append(tries, time.Now())
					return len(tries) > 1
				}
				return time.Since(start) > 10*time.Minute
			}, func() {
				for _, key := range keysOf("down", 3000) {
					onEvent(key, true)
				}
				time.Sleep(time.Minute)
				onEvent("web", false)
			})
			return int(tries[1].Sub(tries[0]).Seconds())
		}, 280, 0},
		"the seconds that a new object waits behind a list of 3,000": {func(q workqueue.TypedRateLimitingInterface[string], onEvent informerHandler) (waited int) {
			start := time.Now()
			workOff(q, func(key string) bool {
				if !strings.HasPrefix(key, "old") {
					waited = int(time.Since(start).Seconds()) - 1
				}
				time.Sleep(200 * time.Millisecond)
				return true
			}, func() {
				for _, key := range keysOf("old", 3000) {
					onEvent(key, true)
				}
				time.Sleep(time.Second)
				onEvent("new", false)
			})
			return waited
		}, 590, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			without, with := c.measure(plainQueue()), c.measure(calmQueue())
			if t.Logf("%s: %d, and with the recipe %d", name, without, with); without < c.atLeast || with > c.most {
				t.Errorf("want at least %d, and at most %d", c.atLeast, c.most)
			}
		})
	}
}
