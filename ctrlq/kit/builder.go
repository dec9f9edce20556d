package kit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/queue"
)

// A Builder is controller-runtime's builder, which it uses underneath, with settings for one controller.
// Complete and Build report any mistake in the calls before them.
//
// Under a manager from [NewManager], or any wrapper of one, it follows that manager's options.
// Under another it is always on, and sees no run's writes.
type Builder[K comparable] struct {
	spec[K]
	mgr     manager.Manager
	stock   *builder.TypedBuilder[K]
	options controller.TypedOptions[K]

	patience        time.Duration // of the readiness check, or 0 for none
	object, primary client.Object // of For and of Primary
	watches         []func() error
	err             error
}

// NewControllerManagedBy takes the place of ctrl.NewControllerManagedBy.
func NewControllerManagedBy(mgr manager.Manager) *Builder[reconcile.Request] {
	return TypedControllerManagedBy[reconcile.Request](mgr)
}

// ControllerManagedBy takes the place of builder.ControllerManagedBy.
func ControllerManagedBy(mgr manager.Manager) *Builder[reconcile.Request] {
	return NewControllerManagedBy(mgr)
}

// TypedControllerManagedBy takes the place of builder.TypedControllerManagedBy. For works
// only with reconcile.Request, so with another type nothing tells the queue of a deletion:
// call [Run.Remove] when the object is gone.
func TypedControllerManagedBy[K comparable](mgr manager.Manager) *Builder[K] {
	return &Builder[K]{mgr: mgr, stock: builder.TypedControllerManagedBy[K](standIn{mgr})}
}

// For sets the kind that the controller reconciles. Its events have these Reasons:
//
//	list      it was there when the controller started; low priority
//	resync    the informer's periodic resync; low priority
//	create    it is new, also if the informer reports an update with a new UID
//	edit      its generation has changed
//	update    anything else has changed, such as its status or labels
//	echo      a run of the key has made that edit or update itself
//	deleting  it has been deleted, and finalizers hold it
//	delete    it has left the cache: it is gone, or no longer matches the cache's selector
//
// An edit and deleting pass every gate and clear the failure count. A deletion or a new UID
// drops all that the key's runs have asked for, and all that a run in progress goes on to ask
// for, but nothing that a handler has. It does that even if a predicate refuses the event; one
// run then takes the place of any that it has dropped.
func (b *Builder[K]) For(object client.Object, opts ...builder.ForOption) *Builder[K] {
	if b.object != nil {
		b.err = errors.New("For was called twice: a controller reconciles one kind")
	}
	if b.object = object; slices.Contains(opts, nil) {
		b.err = errNilOption
	} else {
		b.stock.For(object, opts...)
	}
	return b
}

// Primary names the kind that the controller reconciles, in place of For, where a watch of your own
// has that kind: one of Watches, or a source.Kind. The first such watch then does all that For
// does, and its handler's add of the object's own key has the Reasons that For lists.
func (b *Builder[K]) Primary(object client.Object) *Builder[K] {
	if object == nil {
		b.err = errors.New("the object of Primary is nil")
	}
	b.primary = object
	return b
}

// WithEdits makes each update that p passes an edit, as a changed generation is. That is for a kind
// with no generation, such as ConfigMap, or for an annotation that means "run now".
func (b *Builder[K]) WithEdits(p predicate.Predicate) *Builder[K] {
	if p == nil {
		b.err = errors.New("the predicate of WithEdits is nil")
	}
	b.edits = p
	return b
}

// Owns runs an object's owner on its events, with its kind as the Reason.
func (b *Builder[K]) Owns(object client.Object, opts ...builder.OwnsOption) *Builder[K] {
	return b.watch(func() error { return b.owns(object, opts) })
}

// Watches runs the keys that h adds, with the object's kind, such as "Secret", as the Reason.
func (b *Builder[K]) Watches(object client.Object, h handler.TypedEventHandler[client.Object, K], opts ...builder.WatchesOption) *Builder[K] {
	return b.watch(func() error { return b.watchKind(object, h, opts) })
}

// WatchesMetadata is Watches with builder.OnlyMetadata.
func (b *Builder[K]) WatchesMetadata(object client.Object, h handler.TypedEventHandler[client.Object, K], opts ...builder.WatchesOption) *Builder[K] {
	return b.Watches(object, h, append(slices.Clip(opts), builder.OnlyMetadata)...)
}

// WatchesRawSource runs the keys that src adds. The Reason is the kind of a source.Kind
// that the manager's scheme knows, and otherwise "add".
func (b *Builder[K]) WatchesRawSource(src source.TypedSource[K]) *Builder[K] {
	return b.watch(func() error { return b.watchSource("", src) })
}

// WatchesNamedSource is WatchesRawSource with name as the Reason, whatever src and its
// handler do to the keys.
func (b *Builder[K]) WatchesNamedSource(name string, src source.TypedSource[K]) *Builder[K] {
	return b.watch(func() error {
		if err := checkName(name); err != nil {
			return fmt.Errorf("WatchesNamedSource: %w", err)
		}
		return b.watchSource(name, src)
	})
}

func (b *Builder[K]) watch(add func() error) *Builder[K] {
	b.watches = append(b.watches, add)
	return b
}

// WithEventFilter filters the events of For, Owns and Watches.
func (b *Builder[K]) WithEventFilter(p predicate.Predicate) *Builder[K] {
	b.stock.WithEventFilter(p)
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
	b.stock.Named(name)
	return b
}

// WithQueueConfig gives the queue tenants, limits, gates or interrupts, in place of any Config that
// the manager has for it. RetryPolicy is ignored, as retries are as on the stock queue. Polls are
// gated timers. RequeueAfters are too, but wait for a retry only if GatedTimers has "requeue". A nil
// Limiter is the controller's RateLimiter.
//
// An interrupt cancels the reconcile's context. If the reconciler then returns the
// context's error, that is neither logged nor counted as a failure.
func (b *Builder[K]) WithQueueConfig(config queue.Config[K]) *Builder[K] {
	b.config = &config
	return b
}

// WithTenant puts each key in the group that its object names, such as a store or an account, in place
// of any Config.Group. It is called for each event of For's or
// Primary's kind, with no lock held. A key is in the group "" until its object has been heard of.
func (b *Builder[K]) WithTenant(tenant func(client.Object) string) *Builder[K] {
	if tenant == nil {
		b.err = errors.New("the function of WithTenant is nil")
	}
	b.tenant = tenant
	return b
}

// WithPollsFrom is the option [WithPollsFrom] for this controller, in place of its manager's.
func (b *Builder[K]) WithPollsFrom(d time.Duration) *Builder[K] {
	b.err = cmp.Or(b.err, positive("WithPollsFrom", d))
	b.pollsFrom = d
	return b
}

// WithReadyzCheckWithin gives the manager a readiness check, named "wakeq-" and the controller's
// name, that passes once every key of the initial list has had a run that succeeded or ended in a
// terminal error, or else once the workers have had this long. The limit is for runs that need a
// ready replica, as a call of the operator's own webhook does.
//
// It also passes while the replica waits to be elected, or a rolling update would never end.
// In Audit and Off it passes once the controller has started.
func (b *Builder[K]) WithReadyzCheckWithin(patience time.Duration) *Builder[K] {
	b.err = cmp.Or(b.err, positive("WithReadyzCheckWithin", patience))
	b.patience = patience
	return b
}

// WithReadyzCheck is WithReadyzCheckWithin five minutes.
func (b *Builder[K]) WithReadyzCheck() *Builder[K] { return b.WithReadyzCheckWithin(5 * time.Minute) }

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
