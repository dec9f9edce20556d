package loop

import (
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A Planner sets the timers and gates of one run's key, whatever the key's type.
// After a Reset of the key during that run, it does nothing.
type Planner interface {
	Why() (reason queue.Reason, hot bool)
	Now() time.Time
	After(name string, d time.Duration, policy queue.Policy)
	Cancel(name string)
	Poll(period time.Duration)
	Hold(d time.Duration)
	PauseGroup(d time.Duration)
	Remove()
}

// Reset drops key's timers, gates, events and failures, as its object has gone or come.
// A run in progress is of the old object, so nothing that it goes on to ask for counts.
// Reset reports whether key was running or had a run to come.
func (q *Queue[K]) Reset(key K) (busy bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r := q.runs.find(key); r != nil {
		if r.stale = true; r.planner != nil {
			r.planner.stale = true
		}
	}
	busy = q.Native.Explain(key).State != queue.Idle
	q.Native.Remove(key)
	return busy
}

// A planner outlives the record of its run, as a reconciler may keep its context.
type planner[K comparable] struct {
	q     *Queue[K]
	work  queue.Work[K]
	stale bool // under q.mu
}

func (p *planner[K]) unlessStale(fn func(q *queue.Queue[K], key K)) {
	p.q.mu.Lock()
	defer p.q.mu.Unlock()
	if !p.stale {
		fn(p.q.Native, p.work.Key)
	}
}

func (p *planner[K]) Why() (queue.Reason, bool) { return p.work.Reason, p.work.Hot }
func (p *planner[K]) Now() time.Time            { return p.q.Native.Now() }

// After treats the priority as a RequeueAfter does.
func (p *planner[K]) After(name string, d time.Duration, policy queue.Policy) {
	priority := inherited(p.work.Priority)
	p.unlessStale(func(q *queue.Queue[K], key K) {
		if policy == queue.Replace {
			p.q.hook.Rescheduler(name)(key, d, priority)
		} else {
			q.Trigger(name).WithPriority(priority).After(key, d, policy)
		}
	})
}

func (p *planner[K]) Cancel(name string) {
	p.unlessStale(func(q *queue.Queue[K], key K) { q.Trigger(name).Cancel(key) })
}

func (p *planner[K]) Poll(period time.Duration) {
	p.unlessStale(func(q *queue.Queue[K], key K) { q.Trigger("poll").WithPriority(p.q.Low()).Every(key, period) })
}

func (p *planner[K]) Hold(d time.Duration) {
	p.unlessStale(func(q *queue.Queue[K], key K) { q.Hold(key, d) })
}

func (p *planner[K]) Remove() { p.unlessStale((*queue.Queue[K]).Remove) }

// PauseGroup is about the tenant and not the object, so it counts even after a Reset.
func (p *planner[K]) PauseGroup(d time.Duration) {
	group := ""
	if groupOf := p.q.cfg.Queue.Group; groupOf != nil {
		group = groupOf(p.work.Key)
	}
	p.q.Native.PauseGroup(group, d)
}
