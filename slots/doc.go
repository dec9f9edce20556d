// Package slots limits work that outlasts a run, or that several queues share: at most two
// backups in flight, or one change to a parent at a time. A key that is refused returns from
// its run, and takes no worker until it is woken.
//
//	var set slots.Set
//	holders := slots.NewHolders(&set, func(key string) { fmt.Println("wake", key) }) // or q.Add
//	backups := slots.Slot{Name: "backups", Limit: 2}
//	for _, key := range []string{"a", "b", "c"} {
//		fmt.Println(holders.Acquire(key, backups)) // true, true, and false
//	}
//	holders.Release("a")                       // wake c
//	fmt.Println(holders.Acquire("c", backups)) // true
//
// A [Slot] is a name with a number of places. A key holds slots or waits for them, and never
// both, so keys cannot deadlock. The package promises that:
//   - A key gets a place in every slot that it asks for, or in none.
//   - Only [Holders.Restore], or lowering a Limit, leaves a slot with more holders than its Limit.
//   - First come, first served: no key gets a place that one ahead of it in line needs. So a
//     wide request is not starved, and a place can stand empty while it waits for its others.
//   - A key that waits is woken once all its places have been set aside.
//   - Keys that are woken and do not come, however many, keep a place from one that does for
//     less than a minute. They lose that offer, and not their turn.
//
// Slots live in memory, and in one process. A call's time is in proportion to the slots that it
// concerns and the places that it frees, however many keys wait. A key or a name that is no
// longer in use takes no memory.
//
// The package imports wakeq's key table, and nothing of Kubernetes. It works with any queue.
package slots
