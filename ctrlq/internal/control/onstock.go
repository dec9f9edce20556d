package control

import (
	"errors"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
)

// onStock is the engine of the modes audit and off. It makes the calls on the stock queue that the
// controller would have made, and tells the audit of each.
type onStock[K comparable] struct {
	*Controller[K]
	stock       workqueue.TypedRateLimitingInterface[K]
	prioritized priorityqueue.PriorityQueue[K] // the same, or nil if it is client-go's
	tracker     *shadow.Tracker[K]             // or nil, whose methods do nothing
}

func (e *onStock[K]) Open(name string) {
	var limiter workqueue.TypedRateLimiter[K] = e.limiter
	if e.cfg.Audit != nil {
		e.tracker = e.cfg.Audit()
		limiter = shadow.Limiter[K]{TypedRateLimiter: limiter, Tracker: e.tracker}
	}
	e.stock = e.cfg.Stock(name, limiter)
	e.prioritized, _ = e.stock.(priorityqueue.PriorityQueue[K])
}

func (e *onStock[K]) Close() {
	e.tracker.ShutDown()
	e.stock.ShutDown()
}

func (e *onStock[K]) Due() int                { return e.stock.Len() }
func (e *onStock[K]) Facts(K) (f hook.Facts)  { return f }
func (e *onStock[K]) Begin(r *record[K]) bool { return e.tracker.Started(r.key) }
func (e *onStock[K]) Afresh(key K)            { e.tracker.Forget(key) }
func (e *onStock[K]) Retract(key K)           { e.tracker.Retract(key) }

func (e *onStock[K]) Next() (w queue.Work[K], ok bool) {
	var shutdown bool
	if e.prioritized != nil {
		w.Key, w.Priority, shutdown = e.prioritized.GetWithPriority()
	} else {
		w.Key, shutdown = e.stock.Get()
	}
	return w, !shutdown
}

// add is AddWithOpts as a controller makes it of either queue.
func (e *onStock[K]) add(key K, o priorityqueue.AddOpts) {
	switch {
	case e.prioritized != nil:
		e.prioritized.AddWithOpts(o, key)
	case o.RateLimited:
		e.stock.AddRateLimited(key)
	case o.After != 0:
		e.stock.AddAfter(key, o.After)
	default:
		e.stock.Add(key)
	}
}

func (e *onStock[K]) Event(key K, t *trigger[K], priority int, _ bool) {
	e.tracker.Add(key)
	if t.name == eventNames[created] {
		e.tracker.Created(key)
	}
	e.add(key, priorityqueue.AddOpts{Priority: &priority})
}

func (e *onStock[K]) Postpone(key K, d time.Duration, priority int) {
	e.tracker.Postpone(key, d)
	e.add(key, priorityqueue.AddOpts{Priority: &priority})
}

func (e *onStock[K]) Delay(r *record[K], s *Source[K], o priorityqueue.AddOpts) *trigger[K] {
	e.tracker.Delay(r.key, s.timers.name, o.After, o.RateLimited)
	e.add(r.key, o)
	return &s.timers
}

func (e *onStock[K]) Drop(r *record[K], t *trigger[K], priority int, always bool) (fired bool) {
	if always {
		e.Event(r.key, t, priority, true)
	}
	e.tracker.Dropped(r.key, t.name == eventNames[deleted])
	return always
}

// Plan only notes the call, as the stock queue has no more than a RequeueAfter to make of it.
func (e *onStock[K]) Plan(r *record[K], _ *queue.Work[K], c call) {
	if c.Name != "" {
		e.Native.Trigger(c.Name) // so that one name too many panics before the mode is on
	}
	if r != nil {
		r.run.calls, r.run.made = append(r.run.calls, c.Call), append(r.run.made, time.Now())
	}
}

func (e *onStock[K]) End(r *record[K]) (more bool) {
	run, priority := r.run, e.priorityAfter(r.run)
	for i, made := range run.made {
		run.calls[i].Left -= time.Since(made)
	}
	result, o := &run.result, priorityqueue.AddOpts{Priority: &priority}
	switch {
	case result.Retry:
		o.After = max(e.hook.RetryAfterIn(result.Err), 0)
		o.RateLimited = o.After == 0
	case result.Err == nil:
		o.After = nearest(run.calls, max(result.After, 0))
	}
	e.tracker.Returned(r.key, shadow.Ending{
		Failed: result.Err != nil, Retry: result.Retry, Requeued: errors.Is(result.Err, hook.ErrRequeued),
		After: result.After, StockAfter: o.After, Calls: run.calls,
	})
	if more = o.RateLimited || o.After > 0; more {
		e.add(r.key, o)
	}
	e.stock.Done(r.key)
	return more || run.stale && !run.unheard
}

// nearest returns the time until the first timer that the calls leave, and at least 1ns. It returns after if that is nearer and not 0.
func nearest(calls []shadow.Call, after time.Duration) time.Duration {
	for i, c := range calls {
		cancels := func(later shadow.Call) bool { return later.Cancel && (later.Name == "" || later.Name == c.Name) }
		if c.Set && (after == 0 || c.Left < after) && !slices.ContainsFunc(calls[i+1:], cancels) {
			after = max(c.Left, 1)
		}
	}
	return after
}
