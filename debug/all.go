package debug

import (
	"fmt"
	"sync"

	"github.com/wakeq/wakeq/internal/roster"
)

// RegisterAll shows on h each queue with a name that package workqueue makes from now on, whatever its
// type of key, until that queue shuts down or unregister is called. A queue whose name is taken
// gets a number after it, as in "pods#2".
//
// It panics if h is nil, if History is negative, or if o has a field that describes a
// single queue: Slots, Waits, Causes or Loops.
func RegisterAll(h *Handler, o Options[any]) (unregister func()) {
	switch {
	case h == nil:
		panic("debug: RegisterAll's handler is nil")
	case o.Slots != nil || o.Waits != nil || o.Causes != nil || o.Loops != nil:
		panic("debug: RegisterAll's Options have Slots, Waits, Causes or Loops, which describe one queue: use Register")
	}
	o.check()
	shown := map[string]func(){} // under h.mu, and nil after unregister
	copies := 1
	cancel := roster.Subscribe(func(wanted string, q roster.Queue[any]) func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if shown == nil {
			return func() {}
		}
		name := wanted
		for h.queues[name] != nil {
			copies++
			name = fmt.Sprint(wanted, "#", copies)
		}
		hide := show(h, name, q, o)
		shown[name] = hide
		return func() {
			h.mu.Lock()
			delete(shown, name)
			h.mu.Unlock()
			hide()
		}
	})
	return sync.OnceFunc(func() {
		cancel()
		h.mu.Lock()
		left := shown
		shown = nil
		h.mu.Unlock()
		for _, hide := range left {
			hide()
		}
	})
}
