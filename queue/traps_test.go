package queue_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// These are the traps that docs/semantics.md warns of, but for those that the recipes' tests show.

func TestADoneAfterFinishEndsAnotherWorkersRun(t *testing.T) {
	q := queue.New(config{})
	q.Add("a")
	take(t, q)
	q.Add("a")
	q.Finish("a", nil)
	take(t, q) // the second worker
	q.Done("a")
	q.Add("a")
	_, ok := q.TryNext()
	want(t, "a third worker gets the key", ok, true)
}

func TestDrainDropsPendingRetriesAndAwaitAllWaitsForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		q.Finish(take(t, q).Key, errFailed)
		var err error
		awaited := waiter(func() { err = q.AwaitAll(t.Context()) })
		want(t, "AwaitAll has returned", awaited(), false)
		want(t, "Drain's error", q.Drain(t.Context()), nil)
		want(t, "AwaitAll has returned", awaited(), true)
		want(t, "AwaitAll's error", err, queue.ErrShutDown)
		want(t, "Stats", q.Stats(), queue.Stats{})
	})
}

func TestAFailureCountOutlivesItsKey(t *testing.T) {
	q, clock := onFakeClock(config{})
	q.AddRateLimited("a")
	clock.Step(time.Second)
	q.Done(take(t, q).Key)
	want(t, "the status", q.Explain("a").String(), "{state=Idle failures=1}")
	q.Remove("a")
	want(t, "failures after Remove", q.NumRequeues("a"), 0)
}
