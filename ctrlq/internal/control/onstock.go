package control

import (
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/ctrlq/internal/forecast"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// onStock is the engine of the modes audit and off. It makes the calls on the stock queue that the
// controller would have made, and tells a forecast of each.
type onStock[K comparable] struct {
	*Controller[K]
	stock       workqueue.TypedRateLimitingInterface[K]
	prioritized priorityqueue.PriorityQueue[K] // the same, or nil if it is client-go's
	forecast    *forecast.Forecast[K]          // or nil, whose methods do nothing
}

func (e *onStock[K]) Open(name string) {
	var limiter workqueue.TypedRateLimiter[K] = e.limiter
	if e.cfg.Audit != nil {
		e.forecast = e.cfg.Audit()
		limiter = auditedLimiter[K]{limiter, e.forecast}
	}
	e.stock = e.cfg.Stock(name, limiter)
	e.prioritized, _ = e.stock.(priorityqueue.PriorityQueue[K])
}

func (e *onStock[K]) Close() {
	e.forecast.ShutDown()
	e.stock.ShutDown()
}

func (e *onStock[K]) Due() int                { return e.stock.Len() }
func (e *onStock[K]) Facts(K) (f hook.Facts)  { return f }
func (e *onStock[K]) Begin(r *record[K]) bool { return e.forecast.Started(r.key) }
func (e *onStock[K]) Afresh(key K)            { e.forecast.Afresh(key) }
func (e *onStock[K]) Retract(key K)           { e.forecast.Retract(key) }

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

func (e *onStock[K]) Event(key K, _ *trigger[K], priority int, _ bool) {
	e.forecast.Add(key, "", forecast.Add{})
	e.add(key, priorityqueue.AddOpts{Priority: &priority})
}

func (e *onStock[K]) Postpone(key K, d time.Duration, priority int) {
	e.forecast.Postpone(key, d)
	e.add(key, priorityqueue.AddOpts{Priority: &priority})
}

func (e *onStock[K]) Delay(r *record[K], s *Source[K], o priorityqueue.AddOpts) *trigger[K] {
	e.forecast.Add(r.key, s.timers.name, forecast.Add{After: o.After, RateLimited: o.RateLimited})
	e.add(r.key, o)
	return &s.timers
}

func (e *onStock[K]) Drop(r *record[K], t *trigger[K], priority int, always bool) (fired bool) {
	e.forecast.Dropped(r.key, t.name == eventNames[deleted])
	if always {
		e.Event(r.key, t, priority, true)
	}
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
	e.forecast.Returned(r.key, forecast.Ending{
		Failed: result.Err != nil, Retry: result.Retry, After: result.After, StockAfter: o.After, Calls: run.calls,
	})
	if more = o.RateLimited || o.After > 0; more {
		e.add(r.key, o)
	}
	e.stock.Done(r.key)
	return more || run.stale && !run.unheard
}

// nearest returns the time until the first timer that the calls leave, and at least 1ns. It returns after if that is nearer and not 0.
func nearest(calls []forecast.Call, after time.Duration) time.Duration {
	for i, c := range calls {
		cancels := func(later forecast.Call) bool { return later.Cancel && (later.Name == "" || later.Name == c.Name) }
		if c.Set && (after == 0 || c.Left < after) && !slices.ContainsFunc(calls[i+1:], cancels) {
			after = max(c.Left, 1)
		}
	}
	return after
}

// An auditedLimiter tells a forecast the delay of each retry, which no call on the queue shows.
type auditedLimiter[K comparable] struct {
	workqueue.TypedRateLimiter[K]
	forecast *forecast.Forecast[K]
}

func (l auditedLimiter[K]) When(key K) time.Duration {
	failures := l.NumRequeues(key)
	d := l.TypedRateLimiter.When(key)
	l.forecast.Counted(key, failures, d)
	return d
}
