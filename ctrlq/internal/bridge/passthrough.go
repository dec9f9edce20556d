package bridge

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/forecast"
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/ctrlq/internal/wait"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
)

// A Passthrough is the Route of a controller that keeps its stock queue.
type Passthrough[K comparable] struct {
	Stock stock.QueueMaker[K]
	Waits *wait.Waits[K]

	// With a Report, the controller is audited.
	Report *shadow.Set
	Config forecast.Config

	forecast atomic.Pointer[forecast.Forecast[K]] // from NewQueue on, if it is audited
	audited  *auditedQueue[K]
}

// NewQueue implements Route.
func (p *Passthrough[K]) NewQueue(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	if p.Report == nil {
		return p.Stock(name, limiter)
	}
	f := forecast.New[K](p.Config)
	p.forecast.Store(f)
	p.Report.Add(f)
	p.audited = &auditedQueue[K]{p.Stock(name, auditedLimiter[K]{limiter, f}), f, "after"}
	return p.audited
}

// Handler implements Route.
func (p *Passthrough[K]) Handler(q workqueue.TypedRateLimitingInterface[K], name string) workqueue.TypedRateLimitingInterface[K] {
	if p.audited == nil {
		return q
	}
	named := *p.audited
	named.handler = cmp.Or(name, named.handler)
	return &named
}

// Hear implements Route.
func (p *Passthrough[K]) Hear(key K, e loop.Event, wanted bool, _ int) (add bool) {
	if f := p.forecast.Load(); f != nil {
		f.Hear(key, e, wanted)
	}
	return wanted
}

// Suspect tells the audit that some object with key's name has gone or come.
func (p *Passthrough[K]) Suspect(key K, gone bool) {
	if f := p.forecast.Load(); f != nil {
		f.Suspect(key, gone)
	}
}

// Reconcile implements Route. The run's nearest deadline becomes its RequeueAfter.
func (p *Passthrough[K]) Reconcile(ctx context.Context, key K, r, _ reconcile.TypedReconciler[K]) (result reconcile.Result, err error) {
	run, ending := new(stockRun[K]), forecast.Ending{Outcome: loop.Failed}
	p.Waits.Begin(key, &run.Run)
	defer func() { run.End(ending.Outcome) }()
	if f := p.forecast.Load(); f != nil {
		f.Started(key)
		defer func() {
			ending.Calls = run.end() // also after a panic
			f.Returned(key, ending)
		}()
	}
	result, err = r.Reconcile(WithRun(ctx, run), key)
	ending.Outcome, ending.After = resultOf(result, err).Outcome, result.RequeueAfter
	if d, ok := nearest(run.end()); ok && err == nil && !result.Requeue && (result.RequeueAfter <= 0 || d < result.RequeueAfter) { //nolint:staticcheck // reconcilers still return it
		result.RequeueAfter = d
	}
	ending.StockAfter = result.RequeueAfter
	return result, err
}

// nearest returns the time until the first timer that the calls leave, and at least 1ns.
func nearest(calls []forecast.Call) (d time.Duration, ok bool) {
	for i, c := range calls {
		cancels := func(later forecast.Call) bool { return later.Cancel && (later.Name == "" || later.Name == c.Name) }
		if c.Set && (!ok || c.Left < d) && !slices.ContainsFunc(calls[i+1:], cancels) {
			d, ok = c.Left, true
		}
	}
	return max(d, 1), ok
}

// A stockRun notes the calls of a Run, as a stock queue has only a RequeueAfter to make of them.
type stockRun[K comparable] struct {
	noPlan
	wait.Run[K]

	mu    sync.Mutex
	calls []forecast.Call
	made  []time.Time // when each was
	ended bool
}

func (r *stockRun[K]) note(c forecast.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.calls, r.made = append(r.calls, c), append(r.made, time.Now())
	}
}

// end returns the calls, with their times counted from its first call.
func (r *stockRun[K]) end() []forecast.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, made := range r.made {
		r.calls[i].Left -= time.Since(made)
	}
	r.ended, r.made = true, nil
	return r.calls
}

func (r *stockRun[K]) After(name string, d time.Duration, policy queue.Policy) {
	r.note(forecast.Call{Name: name, Cancel: policy == queue.Replace, Set: true, Left: max(d, 0)})
}

func (r *stockRun[K]) Poll(period time.Duration) {
	r.note(forecast.Call{Name: "poll", Cancel: true, Set: period > 0, Left: max(period, 0), Period: max(period, 0)})
}

func (r *stockRun[K]) Cancel(name string) { r.note(forecast.Call{Name: name, Cancel: true}) }

func (r *stockRun[K]) Remove() {
	r.note(forecast.Call{Cancel: true})
	r.Run.Remove()
}
