package kit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/queue"
)

// A Builder has the methods of controller-runtime's builder, which it uses underneath,
// and three more: WithQueueConfig, WithReadyzCheck and WatchesNamedSource. Complete and
// Build report any mistake in the calls before them.
type Builder[K comparable] struct {
	mgr     manager.Manager
	name    string
	options controller.TypedOptions[K]
	config  queue.Config[K]
	readyz  bool

	object  client.Object // of For
	forOpts []builder.ForOption
	filters []predicate.Predicate
	watches []func(*assembly[K]) error
	err     error
}

// NewControllerManagedBy takes the place of ctrl.NewControllerManagedBy.
func NewControllerManagedBy(mgr manager.Manager) *Builder[reconcile.Request] {
	return TypedControllerManagedBy[reconcile.Request](mgr)
}

// TypedControllerManagedBy takes the place of builder.TypedControllerManagedBy. For works
// only with reconcile.Request, so with another type nothing tells the queue of a deletion:
// call [Run.Remove] when the object is gone.
func TypedControllerManagedBy[K comparable](mgr manager.Manager) *Builder[K] {
	return &Builder[K]{mgr: mgr}
}

// For sets the kind that the controller reconciles. Its events have these Reasons:
//
//	list      it was there when the controller started; low priority
//	resync    the informer's periodic resync; low priority
//	create    it is new, also if the informer reports an update with a new UID
//	edit      its generation has changed
//	update    anything else has changed, such as its status or labels
//	deleting  it has been deleted, and finalizers hold it
//	delete    it is gone
//
// An edit and deleting pass every gate and clear the failure count. So do create and
// delete, which also drop the key's timers, and all that a run in progress goes on to ask
// for. They do that even if a predicate refuses the event; one run then takes the place of
// any that was pending.
func (b *Builder[K]) For(object client.Object, opts ...builder.ForOption) *Builder[K] {
	if b.object != nil {
		b.err = errors.New("For was called twice: a controller reconciles one kind")
	}
	b.object, b.forOpts = object, opts
	return b
}

// Owns runs an object's owner on its events, with its kind as the Reason.
func (b *Builder[K]) Owns(object client.Object, opts ...builder.OwnsOption) *Builder[K] {
	return b.watch(func(a *assembly[K]) error { return a.owns(object, opts) })
}

// Watches runs the keys that h adds, with the object's kind, such as "Secret", as the Reason.
func (b *Builder[K]) Watches(object client.Object, h handler.TypedEventHandler[client.Object, K], opts ...builder.WatchesOption) *Builder[K] {
	return b.watch(func(a *assembly[K]) error { return a.watchKind(object, h, opts) })
}

// WatchesMetadata is Watches with builder.OnlyMetadata.
func (b *Builder[K]) WatchesMetadata(object client.Object, h handler.TypedEventHandler[client.Object, K], opts ...builder.WatchesOption) *Builder[K] {
	return b.Watches(object, h, append(slices.Clip(opts), builder.OnlyMetadata)...)
}

// WatchesRawSource runs the keys that src adds. The Reason is the kind of a source.Kind
// that the manager's scheme knows, and otherwise "add".
func (b *Builder[K]) WatchesRawSource(src source.TypedSource[K]) *Builder[K] {
	return b.watch(func(a *assembly[K]) error { return a.watchSource(a.kindOfSource(src), src) })
}

// WatchesNamedSource is WatchesRawSource with name as the Reason, whatever src and its
// handler do to the keys.
func (b *Builder[K]) WatchesNamedSource(name string, src source.TypedSource[K]) *Builder[K] {
	return b.watch(func(a *assembly[K]) error {
		if err := checkName(name); err != nil {
			return fmt.Errorf("WatchesNamedSource: %w", err)
		}
		return a.watchSource(name, src)
	})
}

func (b *Builder[K]) watch(add func(*assembly[K]) error) *Builder[K] {
	b.watches = append(b.watches, add)
	return b
}

// WithEventFilter filters the events of For, Owns and Watches.
func (b *Builder[K]) WithEventFilter(p predicate.Predicate) *Builder[K] {
	b.filters = append(b.filters, p)
	return b
}

// WithOptions replaces the controller's options, which must have no NewQueue. Where the
// priority queue is off, by these options, the manager's or controller-runtime v0.22's
// default, the queue is first in, first out, and the nearer of two RequeueAfters wins.
func (b *Builder[K]) WithOptions(options controller.TypedOptions[K]) *Builder[K] {
	b.options = options
	return b
}

// WithLogConstructor sets the options' LogConstructor.
func (b *Builder[K]) WithLogConstructor(newLogger func(*K) logr.Logger) *Builder[K] {
	b.options.LogConstructor = newLogger
	return b
}

// Named names the controller, its series and its queue on the debug page.
func (b *Builder[K]) Named(name string) *Builder[K] {
	b.name = name
	return b
}

// WithQueueConfig gives the queue tenants, limits, gates or interrupts. RetryPolicy is
// always Replace, and "poll" and "requeue" are added to GatedTimers. A nil Limiter is the
// controller's RateLimiter.
//
// An interrupt cancels the reconcile's context. If the reconciler then returns the
// context's error, that is neither logged nor counted as a failure.
func (b *Builder[K]) WithQueueConfig(config queue.Config[K]) *Builder[K] {
	b.config = config
	return b
}

// WithReadyzCheck gives the manager a readiness check, named "wakeq-" and the controller's
// name, that passes once every key of the initial list has had a run that succeeded or
// ended in a terminal error. One key that keeps failing, or is held or paused, holds it up.
//
// It also passes while the replica waits to be elected, or a rolling update would never end.
func (b *Builder[K]) WithReadyzCheck() *Builder[K] {
	b.readyz = true
	return b
}

// Complete is Build without the controller.
func (b *Builder[K]) Complete(r reconcile.TypedReconciler[K]) error {
	_, err := b.Build(r)
	return err
}

// Build makes the controller and adds it to the manager. From its start until it stops,
// its queue has wakeq_* series in controller-runtime's registry, and is on the debug page.
func (b *Builder[K]) Build(r reconcile.TypedReconciler[K]) (controller.TypedController[K], error) {
	c, err := b.build(r)
	if err != nil {
		return nil, fmt.Errorf("kit: %w", err)
	}
	return c, nil
}

func (b *Builder[K]) build(r reconcile.TypedReconciler[K]) (controller.TypedController[K], error) {
	switch {
	case b.err != nil:
		return nil, b.err
	case b.mgr == nil:
		return nil, errors.New("the manager is nil")
	case r == nil:
		return nil, errors.New("the reconciler is nil")
	case b.options.NewQueue != nil:
		return nil, errors.New("the Options have a NewQueue, but the kit makes the queue: use WithQueueConfig")
	}
	a, err := assemble(b)
	if err != nil {
		return nil, err
	}
	options := b.options
	options.NewQueue = func(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
		view := bridge.Start(a.queue, name, limiter)
		publish(name, a.queue, a.mgr.GetLogger())
		return view
	}
	c, err := a.stock.Named(b.name).WithOptions(options).Build(bridge.Wrap(a.queue, r))
	if err == nil && a.readiness != nil {
		err = a.readiness.addTo(b.mgr, a.controllerName())
	}
	return c, err
}
