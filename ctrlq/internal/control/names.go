package control

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// BuiltIn are the names that every Controller gives to runs.
var BuiltIn = append(eventNames[:], "echo", "poll", "requeue", "retry", "add", "after")

// maxOffered leaves the reconciler 6 of a queue's 32 names, beside those that are built in.
const (
	maxNames   = 32
	maxOffered = 13
)

// A trigger is one name in a Reason.
type trigger[K comparable] struct {
	queue.Trigger[K]
	name string
	set  hook.Set
}

// names are a Controller's triggers.
type names[K comparable] struct {
	add, after, retry, requeue, poll, echo trigger[K]
	events                                 [len(eventNames)]trigger[K]
	eventful                               hook.Set // whose firings are no deadlines

	mu      sync.Mutex // is taken after the Controller's lock, if at all
	offered []trigger[K]
	ofAdds  atomic.Uint32 // the set of all that a handler may add on
}

func (c *Controller[K]) trigger(name string) trigger[K] {
	return trigger[K]{c.Native.Trigger(name), name, c.hook.Set(name)}
}

// registerNames is told which of the gated timers the user wants to wait for a pending retry, as polls do.
func (c *Controller[K]) registerNames(waitForRetry []string) {
	n := &c.names
	n.add, n.after, n.retry = c.trigger("add"), c.trigger("after"), c.trigger("retry")
	n.requeue, n.poll, n.echo = c.trigger("requeue"), c.trigger("poll"), c.trigger("echo")
	n.ofAdds.Store(uint32(n.add.set | n.after.set))
	n.eventful = n.echo.set
	for e, name := range eventNames {
		n.events[e] = c.trigger(name)
		n.eventful |= n.events[e].set
	}
	var prompt hook.Set
	for _, t := range []trigger[K]{n.requeue, n.echo} {
		if !slices.Contains(waitForRetry, t.name) {
			prompt |= t.set
		}
	}
	c.hook.Classify(prompt, n.eventful)
}

// offer returns the trigger for a watch's or a wake-up's events. That is "add" if there is no name,
// or no room for it. With insist it takes any room that is left, and panics if there is none.
func (c *Controller[K]) offer(name string, insist bool) trigger[K] {
	n := &c.names
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.offered, func(t trigger[K]) bool { return t.name == name }); i >= 0 {
		return n.offered[i]
	}
	if name == "" || !insist && (len(n.offered) >= maxOffered || len(c.hook.Triggers()) == maxNames) {
		return n.add
	}
	t := c.trigger(name)
	n.offered = append(n.offered, t)
	n.ofAdds.Or(uint32(t.set))
	return t
}
