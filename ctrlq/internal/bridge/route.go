package bridge

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A Route is what a controller of the kit runs on: an Assembly or a Passthrough.
type Route[K comparable] interface {
	// NewQueue is the controller's. It is called once.
	NewQueue(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K]
	// Reconcile calls r with the Run of key in its context, and applies the Result. If no
	// worker has been given key for that, it calls stray instead.
	Reconcile(ctx context.Context, key K, r, stray reconcile.TypedReconciler[K]) (reconcile.Result, error)
	// Handler returns the view of the controller's queue q for a source whose adds have this name, or none.
	Handler(q workqueue.TypedRateLimitingInterface[K], name string) workqueue.TypedRateLimitingInterface[K]
	// Hear tells of an event of key's own object. It reports whether the caller has yet to add key.
	Hear(key K, e loop.Event, wanted bool, priority int) (add bool)
}

// Noting is what an Assembly's Handler returns: a queue that keeps the causes of adds.
type Noting[K comparable] interface {
	AddFor(o priorityqueue.AddOpts, key K, why loop.Why)
}

// Managed is the reconciler of a controller that the kit has put on a Route.
type Managed interface{ ManagedByKit() }

// A Run is one call of a reconciler, whatever its type of key. Package kit documents the methods.
type Run interface {
	Why() (reason queue.Reason, hot bool)
	Now() time.Time
	After(name string, d time.Duration, policy queue.Policy)
	Cancel(name string)
	Poll(period time.Duration)
	Hold(d time.Duration)
	PauseGroup(d time.Duration)
	Remove()
	Interruptible(ctx context.Context) context.Context
	Causes() []loop.Cause
	Unchanged() bool
	Waited() time.Duration

	WakeOn(ctx context.Context, object client.Object) error
	Acquire(wanted ...slots.Slot) (bool, error)
	Restore(held ...slots.Slot) error
	Release()
}

// The keys of a context's values.
type (
	runKey  struct{}
	workKey struct{}
	testKey struct{}
)

// RunFrom returns the Run that a Route has put into ctx, or nil.
func RunFrom(ctx context.Context) Run {
	r, _ := ctx.Value(runKey{}).(Run)
	return r
}

// WithRun returns a context from which RunFrom returns r.
func WithRun(ctx context.Context, r Run) context.Context { return context.WithValue(ctx, runKey{}, r) }

// WorkFrom returns the Work that an Assembly has put into ctx, or the zero Work.
func WorkFrom[K comparable](ctx context.Context) queue.Work[K] {
	w, _ := ctx.Value(workKey{}).(queue.Work[K])
	return w
}

// InTest marks ctx as a unit test's, in which an Adapter's queue is not expected to be running.
func InTest(ctx context.Context) context.Context { return context.WithValue(ctx, testKey{}, true) }

// IsInTest reports whether InTest has marked ctx.
func IsInTest(ctx context.Context) bool { return ctx.Value(testKey{}) != nil }

var (
	panicked    = loop.Result{Outcome: loop.Failed, Err: errors.New("the reconciler panicked")}
	errRequeue  = errors.New("the reconciler returned Requeue")
	anyTerminal = reconcile.TerminalError(nil)
)

// resultOf reads what a reconciler has returned as controller-runtime's worker does.
func resultOf(result reconcile.Result, err error) loop.Result {
	r := loop.Result{Err: err, After: result.RequeueAfter, Priority: stock.Priority(result)}
	switch {
	case err != nil && errors.Is(err, anyTerminal):
		r.Outcome = loop.GaveUp
	case err != nil:
		r.Outcome = loop.Failed
	case result.RequeueAfter <= 0 && result.Requeue: //nolint:staticcheck // reconcilers still return it
		r.Outcome, r.Err = loop.Failed, errRequeue
	}
	return r
}

// NoRun is a Run whose methods do nothing, and that gets every slot.
var NoRun Run = noRun{}

type noRun struct{ noPlan }

func (noRun) Remove()                                     {}
func (noRun) WakeOn(context.Context, client.Object) error { return nil }
func (noRun) Acquire(...slots.Slot) (bool, error)         { return true, nil }
func (noRun) Restore(...slots.Slot) error                 { return nil }
func (noRun) Release()                                    {}

// A noPlan is the part of a Run that only wakeq's queue can do.
type noPlan struct{}

func (noPlan) Why() (reason queue.Reason, hot bool)              { return reason, false }
func (noPlan) Now() time.Time                                    { return time.Now() }
func (noPlan) After(string, time.Duration, queue.Policy)         {}
func (noPlan) Cancel(string)                                     {}
func (noPlan) Poll(time.Duration)                                {}
func (noPlan) Hold(time.Duration)                                {}
func (noPlan) PauseGroup(time.Duration)                          {}
func (noPlan) Interruptible(ctx context.Context) context.Context { return ctx }
func (noPlan) Causes() []loop.Cause                              { return nil }
func (noPlan) Unchanged() bool                                   { return false }
func (noPlan) Waited() time.Duration                             { return 0 }
