package ctrlq_test

import (
	"fmt"
	"time"

	"github.com/wakeq/wakeq/ctrlq"
)

// The queue as a controller uses it.
func ExampleNewQueue_deadline() {
	q := ctrlq.NewQueue[string]("", nil) // a controller's Options take ctrlq.NewQueue[reconcile.Request]
	defer q.ShutDown()
	q.AddAfter("shop", time.Second)
	q.Add("shop")
	for range 2 { // once for the event, and once for the deadline
		key, _ := q.Get()
		fmt.Println(key)
		q.Done(key)
	}
	// Output:
	// shop
	// shop
}
