package workqueue_test

import (
	"testing"
	"testing/synctest"
	"time"

	benbjohnson "github.com/benbjohnson/clock"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

func onFakeClock(name string) (intQueue, *testingclock.FakeClock) {
	clock := testingclock.NewFakeClock(time.Now())
	return workqueue.NewTypedRateLimitingQueueWithConfig(nil, intConfig{Name: name, Clock: clock}), clock
}

func TestATestThatWaitsForHasWaitersGoesOn(t *testing.T) {
	for _, name := range []string{"", "named"} {
		q, clock := onFakeClock(name)
		before := clock.HasWaiters()
		clock.Step(24 * time.Hour)
		if after := clock.HasWaiters(); !before || !after {
			t.Errorf("the name %q: HasWaiters is %v at first, and %v a day later", name, before, after)
		}
		q.ShutDown()
	}
}

func TestAFakeClocksAfterFuncCanCallTheQueueFromANewGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clock := onFakeClock("")
		defer q.ShutDown()
		key := 1
		q.AddAfter(key, time.Hour)

		clock.AfterFunc(time.Minute, func() { go q.Add(key) })

		clock.Step(time.Minute)
		if got, _ := q.Get(); got != key {
			t.Errorf("got %d", got)
		}
	})
}

func TestAMockThatIsSteppedWhileWorkersAreBlockedWakesThemAtEveryDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, served := benbjohnson.NewMock(), make(chan int, 1)
		q := workqueue.NewNative("", queue.Config[int]{Clock: clock})
		defer q.ShutDown()
		go func() {
			for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
				served <- key
				q.Done(key)
			}
		}()
		for key := range 500 {
			q.AddAfter(key, time.Second)
			synctest.Wait()
			clock.Add(time.Second)
			if got := <-served; got != key {
				t.Fatalf("got %d, want %d", got, key)
			}
		}
	})
}
