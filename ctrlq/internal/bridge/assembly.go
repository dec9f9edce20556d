package bridge

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/queue"
)

// These are the keys under which a run's logger may have its Reason. Many reconcilers log a
// "reason" of their own.
const (
	ReasonKey       = "reason"
	UniqueReasonKey = "wakeqReason"
)

// An Assembly is one controller's wakeq queue, and the parts that fit it to that controller.
type Assembly[K comparable] struct {
	Loop *loop.Queue[K]

	reasonKey string
	loggerKey any
}

// Assemble returns an Assembly that has no goroutine until NewQueue. It panics if cfg.Queue is invalid.
func Assemble[K comparable](cfg loop.Config[K], reasonKey string) *Assembly[K] {
	return &Assembly[K]{loop.New(cfg), reasonKey, stock.LoggerKey()}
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
	run := &runContext[K]{assembly: a}
	if !a.Loop.Reconciling(key, &run.plan) {
		return stray.Reconcile(ctx, key)
	}
	run.Context = run.plan.Context(ctx)

	told := panicked
	defer func() { result.RequeueAfter = a.Loop.Returned(key, told) }()
	result, err = r.Reconcile(run, key)
	if err != nil && run.plan.Interrupted(err) {
		told = loop.Result{Outcome: loop.Interrupted, Err: queue.ErrInterrupted}
		return reconcile.Result{}, nil
	}
	told = resultOf(result, err)
	return result, err
}

// A runContext is all that a run allocates, unless it logs.
type runContext[K comparable] struct {
	context.Context
	assembly *Assembly[K]
	plan     loop.Plan[K]

	logs   sync.Once
	logger *logr.Logger
}

func (c *runContext[K]) Value(key any) any {
	switch key {
	case runKey{}:
		return &c.plan
	case workKey{}:
		return c.plan.Work
	case c.assembly.loggerKey:
		c.logs.Do(c.makeLogger)
		return *c.logger
	}
	return c.Context.Value(key)
}

func (c *runContext[K]) makeLogger() {
	logger := log.FromContext(c.Context, c.assembly.reasonKey, c.plan.Work.Reason.String())
	c.logger = &logger
}
