package loop

import (
	"context"
	"errors"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A Plan sets the timers and gates of one run's key. Once the key's object has gone or come
// during that run, it does nothing. It outlives the run, as a reconciler may keep its context.
type Plan[K comparable] struct {
	Work queue.Work[K]

	q         *Queue[K]
	interrupt *interruptible // or nil
	notes     *notes         // of its causes, or nil
	unchanged bool           // so were the events of other kinds, and there is no other cause

	// Under q.mu:
	stale         bool
	asked, polled bool // for a later run, and for a poll
}

func (p *Plan[K]) unlessStale(asks bool, fn func(q *queue.Queue[K], key K)) {
	p.q.mu.Lock()
	defer p.q.mu.Unlock()
	p.asked = p.asked || asks
	if !p.stale {
		fn(p.q.Native, p.Work.Key)
	}
}

// Why returns what the key was handed out with.
func (p *Plan[K]) Why() (reason queue.Reason, hot bool) { return p.Work.Reason, p.Work.Hot }

// Waited returns how long the key was due before the run, if that is in progress and the queue is measured.
func (p *Plan[K]) Waited() time.Duration {
	p.q.mu.Lock()
	defer p.q.mu.Unlock()
	if r := p.q.runs.find(p.Work.Key); r == nil || r.plan != p {
		return 0
	}
	return p.q.hook.Facts(p.Work.Key).Waited
}

// Now returns the time on the queue's clock.
func (p *Plan[K]) Now() time.Time { return p.q.Native.Now() }

// After sets a named deadline, and treats the priority as a RequeueAfter does.
func (p *Plan[K]) After(name string, d time.Duration, policy queue.Policy) {
	priority := p.q.rank(inherited(p.Work.Priority))
	p.unlessStale(true, func(q *queue.Queue[K], key K) {
		if policy == queue.Replace {
			p.q.hook.Rescheduler(name)(key, d, priority)
		} else {
			q.Trigger(name).WithPriority(priority).After(key, d, policy)
		}
	})
}

// Cancel takes a deadline away.
func (p *Plan[K]) Cancel(name string) {
	p.unlessStale(false, func(q *queue.Queue[K], key K) { q.Trigger(name).Cancel(key) })
}

// Poll sets the periodic timer "poll".
func (p *Plan[K]) Poll(period time.Duration) {
	p.unlessStale(period > 0, func(q *queue.Queue[K], key K) {
		p.polled = true
		q.Trigger("poll").WithPriority(p.q.rank(Low)).Every(key, period)
	})
}

// Hold closes the key's hold gate.
func (p *Plan[K]) Hold(d time.Duration) {
	p.unlessStale(false, func(q *queue.Queue[K], key K) { q.Hold(key, d) })
}

// Remove drops the key's timers, gates and failures.
func (p *Plan[K]) Remove() {
	p.unlessStale(false, func(q *queue.Queue[K], key K) {
		q.Remove(key)
		p.q.pruneCauses(key)
	})
}

// PauseGroup pauses the group that the run counts against. That is about the tenant and
// not the object, so it counts even if the run is stale.
func (p *Plan[K]) PauseGroup(d time.Duration) { p.q.Native.PauseGroup(p.group(), d) }

func (p *Plan[K]) group() string {
	groupOf := p.q.cfg.Queue.Group
	if groupOf == nil {
		return ""
	}
	if s := p.q.Native.Explain(p.Work.Key); s.State >= queue.Running {
		return s.Group
	}
	return groupOf(p.Work.Key)
}

// Context returns the context for the reconciler, which an interrupt of the run cancels, and its
// end does not. That is ctx if the queue has no interrupts.
func (p *Plan[K]) Context(ctx context.Context) context.Context {
	if len(p.q.cfg.Queue.Interrupts) == 0 {
		return ctx
	}
	p.interrupt = newInterruptible(ctx, p.q.Native.RunContext(context.Background(), p.Work.Key))
	return p.interrupt
}

// Interruptible returns a child of ctx that an interrupt or the end of the run cancels. From
// then on no interrupt cancels what Context has returned.
func (p *Plan[K]) Interruptible(ctx context.Context) context.Context {
	if p.interrupt == nil {
		return ctx
	}
	p.interrupt.detach()
	return p.q.Native.RunContext(ctx, p.Work.Key)
}

// Interrupted reports whether err is what an interrupt of the run has left.
func (p *Plan[K]) Interrupted(err error) bool {
	return p.interrupted() && (errors.Is(err, context.Canceled) || errors.Is(err, queue.ErrInterrupted))
}

func (p *Plan[K]) interrupted() bool { return p.interrupt != nil && wasInterrupted(p.interrupt.run) }
