package recipes

import (
	"testing"
	"testing/synctest"
	"time"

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
