// Package queue is a keyed work queue for controllers, in which events, retries
// and deadlines are separate facts about a key, so that none can erase another.
//
//	q := queue.New(queue.Config[string]{})
//	drain := q.Trigger("drain")
//
//	q.Add("web")
//	q.Run(context.Background(), 8, func(_ context.Context, w queue.Work[string]) error {
//		fmt.Println(w.Key, "runs for", w.Reason)
//		if w.Reason.Has("drain") {
//			q.ShutDown()
//		}
//		drain.After(w.Key, time.Millisecond, queue.Earliest)
//		return nil
//	})
//
// An event says "run this key soon". A timer says "run it at this time", and
// belongs to a [Trigger], a named reason to run keys. When its time comes it
// leaves a firing. A gate is a time before which events do not start a run.
// A pause, or a limit of the queue or of the key's group, keeps a key that is due from starting.
// [Slow] puts further workers to use for quick keys while others hang.
// Handing a key out reports its events and firings as the [Reason], clears both,
// and leaves every timer alone.
//
// The queue promises that:
//   - One worker holds a key at a time.
//   - An event is served by a run that starts after it, unless Remove, or shutdown
//     during a Hold, drops it, or the queue shuts down with the key behind a pause.
//   - A deadline is served by a run that starts at or after it. Nothing takes it
//     away but Replace, Cancel, Remove, a nearer deadline of the same trigger,
//     shutdown, or, for a retry, Finish.
//   - Every call has taken effect when it returns.
//
// Deadlines live in memory and time is monotonic: after a restart the reconciler
// sets them again from the object.
//
// This package only locks, reads the clock and waits; the rules are in
// internal/machine, internal/limit and internal/order. It imports the internal packages, ratelimit and
// golang.org/x/time/rate, and nothing of Kubernetes.
package queue
