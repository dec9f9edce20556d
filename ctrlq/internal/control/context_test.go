package control

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
)

// A parent counts the functions that it would call at its end.
type parent struct {
	context.Context
	done    chan struct{}
	waiting atomic.Int32
}

func (p *parent) Done() <-chan struct{} { return p.done }

func (p *parent) AfterFunc(func()) func() bool {
	p.waiting.Add(1)
	return func() bool { return p.waiting.Add(-1) >= 0 }
}

func TestTheControllersContextForgetsThoseOfRunsThatNobodyHas(t *testing.T) {
	p := &parent{Context: context.Background(), done: make(chan struct{})}
	kept := newInterruptible(p, context.Background()).Done()
	for range 1000 {
		newInterruptible(p, context.Background())
	}
	for i := 0; i < 1000 && p.waiting.Load() > 1; i++ {
		runtime.GC()
	}
	if n := p.waiting.Load(); n != 1 {
		t.Errorf("it has %d, want the one whose channel is kept", n)
	}
	runtime.KeepAlive(kept)
}
