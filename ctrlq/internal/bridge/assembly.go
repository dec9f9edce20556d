package bridge

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/ctrlq/internal/wait"
	"github.com/wakeq/wakeq/queue"
)

// These are the keys under which a run's logger may have its Reason. Many reconcilers log a
// "reason" of their own.
const (
	ReasonKey       = "reason"
	UniqueReasonKey = "wakeqReason"
)

// causesKey is that of the other objects that have caused it, if there are any.
const causesKey = "wakeqCauses"

// An Assembly is one controller's wakeq queue, and the parts that fit it to that controller.
type Assembly[K comparable] struct {
	Loop  *loop.Queue[K]
	Waits *wait.Waits[K] // nil for an Adapter
	Kind  string         // of the keys' own objects, if there is a lifecycle

	reasonKey string
	loggerKey any
}

// Assemble returns an Assembly that has no goroutine until NewQueue. It panics if cfg.Queue is invalid.
func Assemble[K comparable](cfg loop.Config[K], reasonKey string) *Assembly[K] {
	return &Assembly[K]{Loop: loop.New(cfg), reasonKey: reasonKey, loggerKey: stock.LoggerKey()}
}

// NewQueue implements Route. It panics if it has been called before.
func (a *Assembly[K]) NewQueue(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	if !a.Loop.Start(limiter, metricsFor(name, a.Loop.FIFO())) {
		panic(fmt.Sprintf("ctrlq: controller %q was given an Adapter that is in use: call New once for each controller", name))
	}
	return &view[K]{Queue: a.Loop, source: a.Loop.Handlers(), workers: true}
}

// Handler implements Route.
func (a *Assembly[K]) Handler(_ workqueue.TypedRateLimitingInterface[K], name string) workqueue.TypedRateLimitingInterface[K] {
	source := a.Loop.Handlers()
	if name != "" {
		source = a.Loop.Named(name)(source)
	}
	return &view[K]{Queue: a.Loop, source: source}
}

// Hear implements Route.
func (a *Assembly[K]) Hear(key K, e loop.Event, wanted bool, priority int) (add bool) {
	a.Loop.Hear(key, e, wanted, priority)
	return false
}

// Reconcile implements Route.
func (a *Assembly[K]) Reconcile(ctx context.Context, key K, r, stray reconcile.TypedReconciler[K]) (result reconcile.Result, err error) {
	c := &runContext[K]{run: assembledRun[K]{assembly: a}}
	plan := &c.run.Plan
	if !a.Loop.Reconciling(key, plan) {
		return stray.Reconcile(ctx, key)
	}
	c.Context = plan.Context(ctx)
	a.Waits.Begin(key, &c.run.Run)

	told := panicked
	defer func() {
		c.run.End(told.Outcome)
		result.RequeueAfter = a.Loop.Returned(key, told)
	}()
	result, err = r.Reconcile(c, key)
	if err != nil && plan.Interrupted(err) {
		told = loop.Result{Outcome: loop.Interrupted, Err: queue.ErrInterrupted}
		return reconcile.Result{}, nil
	}
	told = resultOf(result, err)
	return result, err
}

// An assembledRun is the Run of an Assembly.
type assembledRun[K comparable] struct {
	loop.Plan[K]
	wait.Run[K]
	assembly *Assembly[K]
}

func (r *assembledRun[K]) Remove() {
	r.Plan.Remove()
	r.Run.Remove()
}

// Causes puts the key's own object first.
func (r *assembledRun[K]) Causes() []loop.Cause {
	others, own := r.Plan.Causes()
	req, named := any(r.Work.Key).(reconcile.Request)
	self := loop.Cause{Kind: r.assembly.Kind, NamespacedName: req.NamespacedName}
	if !own || !named || self.Kind == "" || slices.Contains(others, self) {
		return others
	}
	return append([]loop.Cause{self}, others...)
}

// A runContext is all that a run allocates, unless it logs.
type runContext[K comparable] struct {
	context.Context
	run assembledRun[K]

	logs   sync.Once
	logger *logr.Logger
}

func (c *runContext[K]) Value(key any) any {
	switch key {
	case runKey{}:
		return &c.run
	case workKey{}:
		return c.run.Work
	case c.run.assembly.loggerKey:
		c.logs.Do(c.makeLogger)
		return *c.logger
	}
	return c.Context.Value(key)
}

func (c *runContext[K]) makeLogger() {
	fields := []any{c.run.assembly.reasonKey, c.run.Work.Reason.String()}
	if others, _ := c.run.Plan.Causes(); others != nil {
		fields = append(fields, causesKey, slices.Collect(Names(others)))
	}
	logger := log.FromContext(c.Context, fields...)
	c.logger = &logger
}

// Names yields each cause as its kind and name.
func Names(causes []loop.Cause) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range causes {
			if !yield(c.String()) {
				return
			}
		}
	}
}
