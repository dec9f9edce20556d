package loop

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/wakeq/wakeq/queue"
)

// An interruptible context ends with its parent, or when its run is interrupted. Otherwise it
// outlives the run, for whatever that has started.
//
// A child from context.WithCancel would do, but its parent would keep it for ever, one for each
// run. So the parent knows this one's channel only weakly, and forgets it once nobody has it.
type interruptible struct {
	context.Context
	run  context.Context // the queue's, which the end of the run cancels too
	done chan struct{}

	mu       sync.Mutex // so that an error, once seen, stays
	detached bool       // an interrupt no longer counts
}

func newInterruptible(parent, run context.Context) *interruptible {
	c := &interruptible{Context: parent, run: run, done: make(chan struct{})}
	channel := *(**byte)(unsafe.Pointer(&c.done)) // a channel is a pointer
	weakly := weak.Make(channel)
	end := sync.OnceFunc(func() {
		if p := weakly.Value(); p != nil {
			close(*(*chan struct{})(unsafe.Pointer(&p)))
		}
	})
	runtime.AddCleanup(channel, func(stop func() bool) { stop() }, context.AfterFunc(parent, end))
	context.AfterFunc(run, func() {
		if c.interrupted() {
			end()
		}
	})
	return c
}

func wasInterrupted(run context.Context) bool {
	return errors.Is(context.Cause(run), queue.ErrInterrupted)
}

func (c *interruptible) interrupted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.detached && wasInterrupted(c.run)
}

// detach comes too late for an interrupt that has come already.
func (c *interruptible) detach() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.detached = c.detached || !wasInterrupted(c.run)
}

func (c *interruptible) Done() <-chan struct{} { return c.done }

func (c *interruptible) Err() error {
	if c.interrupted() {
		return context.Canceled
	}
	return c.Context.Err()
}

// Value lets context.Cause find the interrupt. The run's context has no other value.
func (c *interruptible) Value(key any) any {
	if v := c.run.Value(key); v != nil && c.interrupted() {
		return v
	}
	return c.Context.Value(key)
}
