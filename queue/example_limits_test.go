package queue_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

func ExampleQueue_Next() {
	ctx, q := context.Background(), queue.New(queue.Config[string]{})

	resync := q.Trigger("resync")                  // a named reason to run keys
	resync.After("web", time.Hour, queue.Earliest) // a timer
	q.Add("web")                                   // an event
	w, _ := q.Next(ctx)                            // a run, whose w.Reason is "add"
	q.Finish(w.Key, nil)                           // the timer is still there

	fmt.Println(w.Reason, q.Explain("web").Timers[0].Trigger)
	// Output: add resync
}

func ExampleLimits() {
	namespace := func(key string) string { return key[:strings.IndexByte(key, '/')] }
	q := queue.New(queue.Config[string]{
		Group:       namespace,
		GroupLimits: func(string) queue.Limits { return queue.Limits{Running: 2, Pace: rate.NewLimiter(1, 1)} },
	})

	q.PauseGroup("bank", time.Hour)
	q.Add("bank/ledger")
	q.Add("shop/cart")
	w, _ := q.TryNext()
	fmt.Println(w.Key, q.Explain("bank/ledger"))
	// Output: shop/cart {state=Ready pending=add group=bank blocked=group-pause}
}

func ExampleQueue_Await() {
	ctx, q := context.Background(), queue.New(queue.Config[string]{})
	defer q.ShutDown()
	go q.Run(ctx, 1, func(_ context.Context, w queue.Work[string]) error {
		if fmt.Println("runs for", w.Reason); !w.Reason.Has("retry") {
			return errFailed
		}
		return nil
	})

	q.Add("web")
	fmt.Println("applied:", q.Await(ctx, "web") == nil)
	// Output:
	// runs for add
	// runs for add+retry
	// applied: true
}

func ExampleQueue_RunContext() {
	q := queue.New(queue.Config[string]{Interrupts: []string{"edit"}})
	q.Add("web")
	w, _ := q.TryNext()
	ctx := q.RunContext(context.Background(), w.Key)

	q.Trigger("edit").Add("web")
	fmt.Println(context.Cause(ctx))
	q.Finish(w.Key, ctx.Err())
	w, _ = q.TryNext()
	fmt.Println(w.Reason, "after", q.NumRequeues("web"), "failures")
	// Output:
	// wakeq: run was interrupted
	// add+edit after 0 failures
}

func ExampleSlow() {
	clock := clocktesting.NewFakeClock(time.Now())
	q := queue.New(queue.Config[string]{Clock: clock, Slow: queue.Slow{After: 5 * time.Second, Running: 1}})
	q.Add("hangs")
	q.Add("times-out")
	q.Get()
	clock.Step(5 * time.Second) // the first run is slow, so a second may start
	q.Get()
	clock.Step(time.Minute)
	q.Finish("times-out", context.DeadlineExceeded)
	clock.Step(time.Second)
	q.Add("healthy")

	key, _ := q.Get()
	fmt.Println(key, "runs, and the retry is blocked:", q.Explain("times-out").Blocked)
	// Output: healthy runs, and the retry is blocked: slow
}
