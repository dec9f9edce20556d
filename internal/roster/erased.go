package roster

import (
	"iter"
	"time"

	"github.com/wakeq/wakeq/internal/caller"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// erased is a queue whose keys are of type any. A subscriber cannot be generic in a type that it has never heard of.
type erased[K comparable] struct {
	*queue.Queue[K]
	hook.Overview
	view hook.View[K]
}

func erase[K comparable](q *queue.Queue[K]) erased[K] {
	view := hook.Of[K](q)
	return erased[K]{q, view, view}
}

// as returns a key that has come from the queue. The assertion fails only for a nil key of an interface type.
func as[K comparable](key any) K {
	k, _ := key.(K)
	return k
}

func (e erased[K]) Inside() hook.Overview               { return e.Overview }
func (e erased[K]) Zero() any                           { return *new(K) }
func (e erased[K]) Explain(key any) queue.Status        { return e.Queue.Explain(as[K](key)) }
func (e erased[K]) GroupOf(key any) string              { return e.view.GroupOf(as[K](key)) }
func (e erased[K]) ReadySince(key any) time.Time        { return e.view.ReadySince(as[K](key)) }
func (e erased[K]) Callers(key any) (_, _ caller.Notes) { return e.view.Callers(as[K](key)) }

func (e erased[K]) WatchCalls(blame func(any)) (stop func()) {
	return e.view.WatchCalls(func(key K) { blame(key) })
}

func (e erased[K]) All() iter.Seq2[any, queue.Status] {
	return func(yield func(any, queue.Status) bool) {
		e.Queue.All()(func(key K, s queue.Status) bool { return yield(key, s) })
	}
}

func (e erased[K]) Ready(yield func(key any, since time.Time, group, blocked string) bool) {
	e.view.Ready(func(key K, since time.Time, group, blocked string) bool { return yield(key, since, group, blocked) })
}

func (e erased[K]) Runs() (runs []hook.Run[any]) {
	for _, r := range e.view.Runs() {
		runs = append(runs, hook.Run[any]{Key: r.Key, Start: r.Start, Reason: r.Reason, Slow: r.Slow})
	}
	return runs
}

func (e erased[K]) Measure(fn func(queue.Sample[any])) (stop func()) {
	// Putting a key in an interface allocates. So an add is left out, and a run's end has the box of its start.
	var boxes [64]any
	return e.Queue.Measure(func(s queue.Sample[K]) {
		if s.To != queue.Idle && (s.From >= queue.Running) == (s.To >= queue.Running) {
			return
		}
		box := &boxes[int(e.Slot())%len(boxes)]
		if old, ok := (*box).(K); !ok || old != s.Key {
			*box = s.Key
		}
		fn(queue.Sample[any]{
			Transition:   queue.Transition[any]{Key: *box, From: s.From, To: s.To, Priority: s.Priority, At: s.At},
			FromPriority: s.FromPriority,
			Reason:       s.Reason, Hot: s.Hot, Waited: s.Waited, Fired: s.Fired, Late: s.Late, Ran: s.Ran, Err: s.Err,
		})
	})
}
