package control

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
	*fate
	done chan struct{}
}

// A fate is all of an interruptible but its channel.
type fate struct {
	context.Context                 // the parent
	run             context.Context // the queue's, which the end of the run cancels too
	channel         weak.Pointer[byte]

	mu       sync.Mutex
	detached bool            // an interrupt no longer counts
	endedBy  context.Context // the parent or run, from when the channel is closed
}

func newInterruptible(parent, run context.Context) *interruptible {
	done := make(chan struct{})
	channel := *(**byte)(unsafe.Pointer(&done)) // a channel is a pointer
	f := &fate{Context: parent, run: run, channel: weak.Make(channel)}
	runtime.AddCleanup(channel, func(stop func() bool) { stop() }, context.AfterFunc(parent, func() { f.settle() }))
	context.AfterFunc(run, func() { f.settle() })
	return &interruptible{f, done}
}

func wasInterrupted(run context.Context) bool {
	return errors.Is(context.Cause(run), queue.ErrInterrupted)
}

// settle returns the context that has ended this one, or nil. The first to see an end closes
// the channel, so that Err and Done always agree.
func (f *fate) settle() context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.endedBy != nil:
		return f.endedBy
	case !f.detached && wasInterrupted(f.run):
		f.endedBy = f.run
	case f.Err() != nil:
		f.endedBy = f.Context
	default:
		return nil
	}
	if p := f.channel.Value(); p != nil {
		close(*(*chan struct{})(unsafe.Pointer(&p)))
	}
	return f.endedBy
}

// detach comes too late for an interrupt that has come already.
func (f *fate) detach() {
	f.settle()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.detached = true
}

func (c *interruptible) Done() <-chan struct{} { return c.done }

func (c *interruptible) Err() error {
	if by := c.settle(); by != nil {
		return by.Err()
	}
	return nil
}

// Value lets context.Cause find the interrupt. The run's context has no other value.
func (c *interruptible) Value(key any) any {
	if v := c.run.Value(key); v != nil && c.settle() == c.run {
		return v
	}
	return c.Context.Value(key)
}
