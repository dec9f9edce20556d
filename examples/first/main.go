package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wakeq/wakeq/queue"
)

func main() {
	q := queue.New(queue.Config[string]{})
	cleanup := q.Trigger("cleanup")

	cleanup.After("web", time.Second, queue.Earliest)
	q.Add("web")
	q.Run(context.Background(), 4, func(_ context.Context, w queue.Work[string]) error {
		fmt.Println(w.Key, "runs for", w.Reason)
		switch {
		case w.Reason.Has("cleanup"):
			q.ShutDown()
		case !w.Reason.Has("retry"):
			return errors.New("conflict")
		}
		return nil
	})
}
