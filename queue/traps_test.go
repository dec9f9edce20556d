package queue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// These are mistakes that are easy to make, and what the queue does about them.

func TestADoneAfterFinishPanicsInWhateverStateThatHasLeftTheKey(t *testing.T) {
	for state, during := range map[queue.State]func(*queue.Queue[string]){
		queue.Idle:    func(*queue.Queue[string]) {},
		queue.Waiting: func(q *queue.Queue[string]) { q.AddAfter("a", time.Hour) },
		queue.Held:    func(q *queue.Queue[string]) { q.Hold("a", time.Hour); q.Add("a") },
		queue.Ready:   func(q *queue.Queue[string]) { q.Add("a") },
	} {
		q, _ := onFakeClock(config{})
		q.Add("a")
		take(t, q)
		during(q)
		q.Finish("a", nil)
		q.Done("another")
		wantPanic(t, "Done was called after Finish", func() { q.Done("a") })
		want(t, "the state", q.Explain("a").State, state)
	}
}

func TestDoneDoesNothingToTheZeroKeyOrAfterAStandInsEndOfARun(t *testing.T) {
	q := queue.New(config{})
	q.Done("")
	for _, end := range []func(string, error){hook.Of(q).GiveUp, hook.Of(q).Abandon} {
		q.Add("a")
		end(take(t, q).Key, nil)
		q.Done("a")
	}
	want(t, "Stats", q.Stats(), queue.Stats{})
}

// Under Run the panic would be on a goroutine of its own, and end the tests.
func TestRunPanicsIfItsFunctionEndsTheRun(t *testing.T) {
	q := queue.New(config{})
	q.Add("a")
	wantPanic(t, "Run ends the run itself", func() {
		q.Serve(t.Context(), take(t, q), func(_ context.Context, w queue.Work[string]) error {
			defer q.Done(w.Key)
			return errFailed
		})
	})
}

func TestUnderRunARateLimitedAddBacksOffThoughTheRunReturnsNil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, runs := queue.New(config{}), 0
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		q.Add("a")
		q.Run(ctx, 1, func(_ context.Context, w queue.Work[string]) error {
			runs++
			q.AddRateLimited(w.Key)
			return nil
		})
		want(t, "the runs in a minute", runs, 14) // 5ms doubles 13 times
	})
}

func TestDrainSaysHowManyKeysWereStillOwedARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{})
		q.Add("a")
		q.Finish(take(t, q).Key, errFailed)
		var err error
		awaited := waiter(func() { err = q.AwaitAll(t.Context()) })
		want(t, "AwaitAll has returned", awaited(), false)
		want(t, "Drain's error", fmt.Sprint(q.Drain(t.Context())), "wakeq: 1 key was still owed a run")
		want(t, "AwaitAll has returned", awaited(), true)
		want(t, "AwaitAll's error", err, queue.ErrShutDown)
		want(t, "Stats", q.Stats(), queue.Stats{})

		q = queue.New(config{})
		q.AddRateLimited("retrying")
		q.Add("paused")
		q.Pause()
		err = q.Drain(t.Context())
		want(t, "Drain's error", fmt.Sprint(err), "wakeq: keys are left behind a pause, and in all 2 keys were still owed a run")
		want(t, "it is ErrPaused", errors.Is(err, queue.ErrPaused), true)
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
