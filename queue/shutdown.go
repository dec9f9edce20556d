package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wakeq/wakeq/internal/machine"
)

// ErrPaused is what Drain returns if it has left Ready keys behind a pause.
var ErrPaused = errors.New("wakeq: keys are left behind a pause")

// ShutDown fires the timers that are overdue and drops the others, drops the events
// behind a Hold, and opens every other gate. From then on the queue ignores events,
// timers and Holds. Ready and Dirty keys are still handed out, within
// the limits and unless they are behind a pause.
//
// It releases every caller of ShutDownWithDrain that is waiting.
func (q *Queue[K]) ShutDown() {
	q.shutDown(func() { q.releaseDrainers(func(d *drainer) bool { return !d.ready }) })
}

// ShutDownWithDrain shuts down, and then waits until no key is running or someone
// calls ShutDown. As in client-go, it does not wait for Ready keys; Drain does.
func (q *Queue[K]) ShutDownWithDrain() { <-q.drain(false).done }

// Drain shuts down, and then waits until no key is running, and none is Ready but behind
// a pause. It returns ctx.Err() if ctx ends first, and nothing else releases it.
//
// It returns nil only if no key is left that was owed a run. Otherwise the error says how many are: those
// whose retry or whose held events shutdown has dropped, and those whose last run has failed since.
// If keys are Ready behind a pause, the error is or wraps [ErrPaused].
//
// A pause that ends by itself after the last worker has heard of the shutdown counts as still in force.
func (q *Queue[K]) Drain(ctx context.Context) error {
	for {
		d := q.drain(true)
		select {
		case <-d.done:
		case <-ctx.Done():
		}
		q.locked(func() {
			if slices.Contains(q.drainers, d) {
				q.releaseDrainers(func(other *drainer) bool { return other == d })
				d.err, d.stale = ctx.Err(), false
			}
		})
		if !d.stale {
			return d.err
		}
	}
}

// ShuttingDown reports whether the queue has shut down.
func (q *Queue[K]) ShuttingDown() bool {
	q.lock()
	defer q.mu.Unlock()
	return q.m.Closed()
}

// shutDown closes the machine and calls fn in one step, and then works off all alarms.
func (q *core[K]) shutDown(fn func()) {
	var sink interface{ Close() }
	var after []func()
	q.locked(func() {
		if q.m.Close(q.now()) {
			q.keepTime(false)
			after, q.afterShutDown = q.afterShutDown, nil
			sink, q.gauges.next = q.sink, machine.Never
			if q.closed != nil {
				close(q.closed)
			}
		}
		fn()
	})
	if sink != nil {
		defer sink.Close()
	}
	q.caughtUp(func() {})
	for _, fn := range after {
		fn()
	}
}

type draining struct {
	drainers []*drainer

	// A worker has heard of the shutdown with no run in progress, so it may have been the last. No worker
	// has come since, and nobody has lifted a pause, as one would who means to bring some.
	deserted bool
}

// A drainer waits for the running keys.
type drainer struct {
	ready bool // and for the Ready ones
	done  chan struct{}

	// As of its release.
	err   error
	stale bool // alarms were overdue, so a pause may have ended
}

func (q *core[K]) drain(ready bool) *drainer {
	d := &drainer{ready: ready, done: make(chan struct{})}
	q.shutDown(func() {
		q.drainers = append(q.drainers, d)
		q.waiters++
	})
	return d
}

func drainError(dropped, paused int) error {
	switch {
	case dropped == 0 && paused == 0:
		return nil
	case dropped == 0:
		return ErrPaused
	case paused > 0:
		return fmt.Errorf("%w, and in all %d keys were still owed a run", ErrPaused, dropped+paused)
	case dropped == 1:
		return errors.New("wakeq: 1 key was still owed a run")
	}
	return fmt.Errorf("wakeq: %d keys were still owed a run", dropped)
}

func (q *core[K]) drained(d *drainer) bool {
	return q.m.Runs() == 0 && (!d.ready || q.deserted || q.m.Exhausted())
}

func (q *core[K]) releaseDrainers(which func(*drainer) bool) {
	q.drainers = slices.DeleteFunc(q.drainers, func(d *drainer) bool {
		if !which(d) {
			return false
		}
		d.err = drainError(q.m.Unserved(), q.m.Count(machine.Ready))
		d.stale = q.m.Behind(q.m.Now())
		close(d.done)
		q.waiters--
		return true
	})
}
