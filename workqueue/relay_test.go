package workqueue_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/workqueue"
)

// A ledgerQueue is a queue of a user's own, which notes what it is given.
type ledgerQueue struct {
	workqueue.TypedInterface[int]
	added  chan int
	paused bool
}

func newLedgerQueue() *ledgerQueue {
	return &ledgerQueue{TypedInterface: workqueue.NewTypedDelayingQueue[int](), added: make(chan int, 10)}
}

func (q *ledgerQueue) Add(key int) {
	q.added <- key
	q.TypedInterface.Add(key)
}

func (q *ledgerQueue) Pause()  { q.paused = true }
func (q *ledgerQueue) Resume() { q.paused = false }

func TestAQueueOfOnesOwnGetsTheRetryAndTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, clock, p := newLedgerQueue(), testingclock.NewFakeClock(time.Now()), newProvider()
		delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[int]{Name: "q", MetricsProvider: p, Clock: clock, Queue: own})
		q := workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemFastSlowRateLimiter[int](time.Second, 0, 1), intConfig{DelayingQueue: delaying})
		state := func() string { return fmt.Sprint(len(own.added), " added, ", q.NumRequeues(1), " failures") }
		after := func(d time.Duration, want string) {
			t.Helper()
			clock.Step(d)
			synctest.Wait()
			if got := state(); got != want {
				t.Errorf("%s, want %s", got, want)
			}
		}
		q.AddAfter(1, time.Hour)
		q.AddRateLimited(1)
		after(time.Second-1, "0 added, 1 failures")
		after(1, "1 added, 1 failures")
		q.AddRateLimited(1) // with no delay
		if got := state(); got != "2 added, 2 failures" {
			t.Errorf("%s as the call returns", got)
		}
		q.Forget(1)
		after(time.Hour-time.Second, "3 added, 0 failures")

		q.(workqueue.Pausable).Pause()
		if key, _ := q.Get(); key != 1 || !own.paused {
			t.Errorf("got the key %d, and the pause has reached the queue: %t", key, own.paused)
		}
		q.Done(1)
		q.AddAfter(2, time.Second)
		q.ShutDownWithDrain()
		q.AddAfter(3, 0)
		after(time.Minute, "3 added, 0 failures")
		if got := p.gather(t)["q"]["retries_total"]; got != 4 {
			t.Errorf("%v retries are counted, want 4", got)
		}
	})
}

// The bubble fails the test if a goroutine is left.
func TestTheTimersOfAQueueOfOnesOwnEndWithIt(t *testing.T) {
	for _, directly := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			own := newLedgerQueue()
			q := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[int]{Queue: own})
			q.AddAfter(1, time.Hour)
			if directly {
				own.ShutDown()
			} else {
				q.ShutDown()
			}
			time.Sleep(2 * time.Hour)
			if len(own.added) > 0 || !q.ShuttingDown() {
				t.Errorf("%d keys are added, and it has shut down: %t", len(own.added), q.ShuttingDown())
			}
		})
	}
}

func TestAQueueOfOnesOwnThatCannotBePausedDoesNotSeemTo(t *testing.T) {
	own := struct{ workqueue.TypedInterface[int] }{newLedgerQueue()}
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[int]{Queue: own})
	defer delaying.ShutDown()
	for _, q := range []any{delaying, workqueue.NewTypedRateLimitingQueueWithConfig(nil, intConfig{DelayingQueue: delaying})} {
		if _, ok := q.(workqueue.Pausable); ok {
			t.Errorf("a %T is Pausable", q)
		}
	}
}
