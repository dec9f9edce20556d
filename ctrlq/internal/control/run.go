package control

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/echo"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// An AnyRun is a Run, whatever its type of key. Package kit documents the methods.
type AnyRun interface {
	Why() (reason queue.Reason, hot bool)
	Now() time.Time
	After(name string, d time.Duration, policy queue.Policy)
	Cancel(name string)
	Poll(period time.Duration)
	Hold(d time.Duration)
	PauseGroup(d time.Duration)
	Remove()
	Interruptible(ctx context.Context) context.Context
	Causes() []Cause
	Unchanged() bool
	Waited() time.Duration

	WakeOn(ctx context.Context, object client.Object, predicates ...predicate.Predicate) error
	Acquire(wanted ...slots.Slot) (bool, error)
	Restore(held ...slots.Slot) error
	Release()
}

type runKey struct{}

// RunFrom returns the Run that ctx is or comes from, or nil.
func RunFrom(ctx context.Context) AnyRun {
	r, _ := ctx.Value(runKey{}).(AnyRun)
	return r
}

// A Run is one call of a reconciler, and that call's context. It is all that a run allocates, unless it
// logs, and it may outlive the run. Once the key's object has gone or come during the run, it plans nothing.
type Run[K comparable] struct {
	context.Context
	c         *Controller[K]
	work      queue.Work[K]
	interrupt *interruptible // or nil
	notes     *notes         // of its causes, or nil

	// Under c.mu:
	record *record[K] // nil once the run has ended
	tenure uint64     // of the claim on slots that it has asked for, or 0
	stale  bool       // as it was then

	logs   sync.Once
	logger *logr.Logger
}

// Value answers for the Run, and for a logger that has its Reason and Causes.
func (r *Run[K]) Value(key any) any {
	switch key {
	case runKey{}, echo.WriterKey{}:
		return r
	case stock.LoggerKey():
		if r.c.cfg.Stock == nil {
			r.logs.Do(r.makeLogger)
			return *r.logger
		}
	}
	return r.Context.Value(key)
}

// makeLogger's keys have a prefix, as many reconcilers log a "reason" of their own.
func (r *Run[K]) makeLogger() {
	fields := []any{"wakeqReason", r.work.Reason.String()}
	if others := r.notes.causes(); others != nil {
		fields = append(fields, "wakeqCauses", slices.Collect(namesOf(others)))
	}
	logger := log.FromContext(r.Context, fields...)
	r.logger = &logger
}

// Why implements AnyRun.
func (r *Run[K]) Why() (reason queue.Reason, hot bool) { return r.work.Reason, r.work.Hot }

// Now implements AnyRun.
func (r *Run[K]) Now() time.Time { return r.c.Native.Now() }

// Waited implements AnyRun.
func (r *Run[K]) Waited() time.Duration {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if r.record == nil {
		return 0
	}
	return r.c.engine.Facts(r.work.Key).Waited
}

// After implements AnyRun.
func (r *Run[K]) After(name string, d time.Duration, policy queue.Policy) {
	r.plan(call{shadow.Call{Name: name, Cancel: policy == queue.Replace, Set: true, Left: max(d, 0)}, policy})
}

// Cancel implements AnyRun.
func (r *Run[K]) Cancel(name string) { r.plan(call{Call: shadow.Call{Name: name, Cancel: true}}) }

// Poll implements AnyRun.
func (r *Run[K]) Poll(period time.Duration) {
	period = max(period, 0)
	r.plan(call{Call: shadow.Call{Name: "poll", Cancel: true, Set: period > 0, Left: period, Period: period}})
}

// Remove implements AnyRun.
func (r *Run[K]) Remove() { r.Cancel("") }

func (r *Run[K]) plan(c call) {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if r.record != nil {
		run := r.record.run
		run.asked, run.polled = run.asked || c.Set, run.polled || c.Period > 0
	}
	// The stock queue keeps even a stale run's RequeueAfter, and no other run is made in its place.
	stale := r.isStale()
	if !stale || r.c.cfg.Stock != nil {
		r.c.engine.Plan(r.record, &r.work, c)
	}
	if !stale && c.Name == "" {
		r.forget()
	}
}

// forget is the Controller's part of Remove.
func (r *Run[K]) forget() {
	if r.record != nil {
		r.record.run.removed, r.tenure = true, 0
		r.record.waits.unask()
	}
	if found := r.c.find(r.work.Key); found != nil {
		r.c.pruneCauses(found)
		r.c.tidy(found)
	}
}

func (r *Run[K]) isStale() bool { return r.stale || r.record != nil && r.record.run.stale }

// Hold implements AnyRun.
func (r *Run[K]) Hold(d time.Duration) {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if r.c.cfg.Stock == nil && !r.isStale() {
		r.c.Native.Hold(r.work.Key, d)
	}
}

// PauseGroup implements AnyRun. It is about the tenant and not the object, so it counts even if the run is stale.
func (r *Run[K]) PauseGroup(d time.Duration) {
	switch {
	case r.c.cfg.Stock != nil:
	case d > 0:
		r.c.Native.PauseGroupAtLeast(r.group(), d)
	default:
		r.c.Native.PauseGroup(r.group(), 0)
	}
}

// group returns the one that the run counts against.
func (r *Run[K]) group() string {
	if s := r.c.Native.Explain(r.work.Key); s.State >= queue.Running {
		return s.Group
	}
	return r.c.hook.GroupOf(r.work.Key)
}

// Interruptible implements AnyRun.
func (r *Run[K]) Interruptible(ctx context.Context) context.Context {
	if r.interrupt == nil {
		return ctx
	}
	r.interrupt.detach()
	return r.c.Native.RunContext(ctx, r.work.Key)
}

func (r *Run[K]) interrupted() bool { return r.interrupt != nil && wasInterrupted(r.interrupt.run) }

// NoRun is an AnyRun whose methods do nothing, and that gets every slot.
var NoRun AnyRun = noRun{}

type noRun struct{}

func (noRun) Why() (reason queue.Reason, hot bool)              { return reason, false }
func (noRun) Now() time.Time                                    { return time.Now() }
func (noRun) After(string, time.Duration, queue.Policy)         {}
func (noRun) Cancel(string)                                     {}
func (noRun) Poll(time.Duration)                                {}
func (noRun) Hold(time.Duration)                                {}
func (noRun) PauseGroup(time.Duration)                          {}
func (noRun) Remove()                                           {}
func (noRun) Interruptible(ctx context.Context) context.Context { return ctx }
func (noRun) Causes() []Cause                                   { return nil }
func (noRun) Unchanged() bool                                   { return false }
func (noRun) Waited() time.Duration                             { return 0 }
func (noRun) Acquire(...slots.Slot) (bool, error)               { return true, nil }
func (noRun) Restore(...slots.Slot) error                       { return nil }
func (noRun) Release()                                          {}

func (noRun) WakeOn(context.Context, client.Object, ...predicate.Predicate) error { return nil }
