package queue_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

// A failure is retried, and the resync that was pending still comes.
func Example() {
	clock := clocktesting.NewFakeClock(time.Now())
	q := queue.New(queue.Config[string]{Clock: clock})
	run := func(result error) {
		w, _ := q.Next(context.Background())
		fmt.Println(w.Key, "runs for", w.Reason)
		q.Finish(w.Key, result)
	}

	q.Trigger("resync").Every("web", 15*time.Minute)
	q.Add("web")
	run(errors.New("conflict"))
	clock.Step(5 * time.Millisecond)
	run(nil)
	clock.Step(15 * time.Minute)
	run(nil)
	// Output:
	// web runs for add
	// web runs for add+retry
	// web runs for resync
}

func ExampleQueue_Run() {
	q := queue.New(queue.Config[string]{})
	drain := q.Trigger("drain")

	q.Add("web")
	q.Run(context.Background(), 8, func(_ context.Context, w queue.Work[string]) error {
		fmt.Println(w.Key, "runs for", w.Reason)
		if w.Reason.Has("drain") {
			q.ShutDown()
		}
		drain.After(w.Key, time.Millisecond, queue.Earliest)
		return nil
	})
	// Output:
	// web runs for add
	// web runs for drain
}

func ExampleQueue_Explain() {
	clock := clocktesting.NewFakeClock(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	q := queue.New(queue.Config[string]{Clock: clock})
	q.Trigger("resync").Every("web", 15*time.Minute)
	q.Trigger("drain").After("web", 10*time.Second, queue.Earliest)

	for _, t := range q.Explain("web").Timers {
		fmt.Println(t.Trigger, t.When.Format(time.TimeOnly))
	}
	// Output:
	// drain 12:00:10
	// resync 12:15:00
}

// A Hold delays events and no timer, so an urgent trigger passes it.
func ExampleQueue_Hold() {
	q := queue.New(queue.Config[string]{})
	q.Hold("web", 24*time.Hour)
	q.Add("web")
	fmt.Println(q.Len(), "ready, behind", q.Explain("web").Gate)

	q.Trigger("urgent").After("web", 0, queue.Earliest)
	w, _ := q.Next(context.Background())
	fmt.Println(w.Key, "runs for", w.Reason)
	// Output:
	// 0 ready, behind hold
	// web runs for add+urgent
}

func ExampleTrigger_WithPriority() {
	q := queue.New(queue.Config[string]{})
	q.Trigger("list").WithPriority(-100).Add("unchanged")
	q.Add("edited")

	key, _ := q.Get()
	fmt.Println(key)
	// Output: edited
}
