// Package roster tells the page and the series of each named queue that package workqueue
// makes, so that it need import neither. It imports queue, hook and caller.
package roster

import (
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// A Queue is what the page and the series read of a queue.
type Queue[K comparable] interface {
	hook.View[K]

	// These are the methods of queue.Queue.

	Now() time.Time
	Stats() queue.Stats
	ShuttingDown() bool
	Groups() iter.Seq2[string, queue.GroupStatus]
	Explain(key K) queue.Status
	All() iter.Seq2[K, queue.Status]

	// Measure is the queue's, but fn need not hear of a change that neither starts
	// a run, ends one, nor makes a key Idle.
	Measure(fn func(queue.Sample[K])) (stop func())
	// Inside returns the Overview itself, which is quicker to call.
	Inside() hook.Overview
	// Zero returns the zero value of the queue's own type of key.
	Zero() K
}

type typed[K comparable] struct {
	*queue.Queue[K]
	hook.View[K]
}

func (t typed[K]) Inside() hook.Overview { return t.View }
func (typed[K]) Zero() (zero K)          { return zero }

// Of returns q as a Queue.
func Of[K comparable](q *queue.Queue[K]) Queue[K] { return typed[K]{q, hook.Of[K](q)} }

// A subscriber hears of a queue, and returns what to call when it has shut down.
type subscriber = func(name string, q Queue[any]) (leave func())

var subscribers struct {
	sync.Mutex
	all []*subscriber // replaced and never changed, so that it can be read without the lock
}

// Subscribe tells join of each queue that is announced from now until cancel is called.
// A call that is under way may still follow cancel.
func Subscribe(join func(name string, q Queue[any]) (leave func())) (cancel func()) {
	subscribers.Lock()
	defer subscribers.Unlock()
	subscribers.all = append(slices.Clone(subscribers.all), &join)
	return func() {
		subscribers.Lock()
		defer subscribers.Unlock()
		subscribers.all = slices.DeleteFunc(slices.Clone(subscribers.all), func(s *subscriber) bool { return s == &join })
	}
}

// Announce tells the subscribers of a new queue. The roster itself keeps none.
func Announce[K comparable](name string, q *queue.Queue[K]) {
	subscribers.Lock()
	all := subscribers.all
	subscribers.Unlock()
	for _, join := range all {
		e := erase(q)
		e.AfterShutDown((*join)(name, e))
	}
}
