package queue

import (
	"context"
	"slices"

	"github.com/wakeq/wakeq/internal/machine"
)

// ShutDown fires the timers that are overdue and drops the others, drops the events
// behind a Hold, and opens every other gate. From then on the queue ignores events,
// timers and Holds. Ready and Dirty keys are still handed out, at the Pace.
//
// It releases every caller of ShutDownWithDrain that is waiting.
func (q *Queue[K]) ShutDown() {
	q.shutDown(func() { q.releaseDrainers(func(d *drainer) bool { return !d.ready }) })
}

// ShutDownWithDrain shuts down, and then waits until no key is running or someone
// calls ShutDown. As in client-go, it does not wait for Ready keys; Drain does.
func (q *Queue[K]) ShutDownWithDrain() { <-q.drain(false).done }

// Drain shuts down, and then waits until no key is Ready or running. If ctx ends
// first, it returns ctx.Err(). Nothing else releases it.
func (q *Queue[K]) Drain(ctx context.Context) error {
	d := q.drain(true)
	select {
	case <-d.done:
		return nil
	case <-ctx.Done():
	}
	q.lock()
	defer q.unlock()
	if !slices.Contains(q.drainers, d) {
		return nil
	}
	q.releaseDrainers(func(other *drainer) bool { return other == d })
	return ctx.Err()
}

// ShuttingDown reports whether the queue has shut down.
func (q *Queue[K]) ShuttingDown() bool {
	q.lock()
	defer q.mu.Unlock()
	return q.m.Closed()
}

// shutDown closes the machine and calls fn in one step, and then works off all alarms.
func (q *Queue[K]) shutDown(fn func()) {
	func() {
		q.lock()
		defer q.unlock()
		if !q.m.Closed() {
			q.m.Close(q.now())
			if q.hooks.ShutDown != nil {
				q.hooks.ShutDown()
			}
		}
		fn()
	}()
	q.caughtUp(func() {})
}

// A drainer waits for the running keys.
type drainer struct {
	ready bool // and for the Ready ones
	done  chan struct{}
}

func (q *Queue[K]) drain(ready bool) *drainer {
	d := &drainer{ready: ready, done: make(chan struct{})}
	q.shutDown(func() {
		q.drainers = append(q.drainers, d)
		q.asleep++
	})
	return d
}

func (q *Queue[K]) drained(d *drainer) bool {
	return q.m.Runs() == 0 && (!d.ready || q.m.Count(machine.Ready) == 0 && !q.m.Behind(0))
}

func (q *Queue[K]) releaseDrainers(which func(*drainer) bool) {
	q.drainers = slices.DeleteFunc(q.drainers, func(d *drainer) bool {
		if !which(d) {
			return false
		}
		close(d.done)
		q.asleep--
		return true
	})
}
