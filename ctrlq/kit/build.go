package kit

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// A standIn is the manager that controller-runtime's builder gets, so that it does not yet add the controller.
type standIn struct{ manager.Manager }

func (standIn) Add(manager.Runnable) error { return nil }

// build does all that can fail before it adds the controller, as that may start it.
func (b *Builder[K]) build(r reconcile.TypedReconciler[K]) (controller.TypedController[K], error) {
	if err := b.check(r); err != nil {
		return nil, err
	}
	for _, watch := range b.watches {
		if err := watch(); err != nil {
			return nil, err
		}
	}
	inner, err := b.stock.WithOptions(b.options).Build(r)
	if err != nil {
		return nil, err
	}
	h := homeOf(b.mgr)
	c, err := open[K](inner)
	switch {
	case err != nil && h.mode == Off:
		return inner, b.mgr.Add(inner) // which logs why it stays as it is
	case err != nil:
		return nil, err
	}
	u := newUnit(c, b.mgr, b.spec)
	u.survey()
	switch {
	case slices.ContainsFunc(u.watches, func(w *watch[K]) bool { return w.NilPredicate }):
		return nil, errors.New("a predicate is nil")
	case b.primary != nil && u.primary == nil && u.reachable():
		return nil, fmt.Errorf("Primary names %s, but there is no Watches and no source.Kind of it", u.own.Kind)
	}
	if err := u.moveTo(h); err != nil {
		return nil, err
	}
	if b.patience > 0 {
		err = addReadiness(u, b.options.NeedLeaderElection, b.patience)
	}
	if err == nil {
		err = b.mgr.Add(inner)
	}
	if err != nil {
		u.leave()
		return nil, err
	}
	return &built[K]{inner, inner.(starting), u}, nil
}

// check also finds the own kind.
func (b *Builder[K]) check(r reconcile.TypedReconciler[K]) error {
	own := cmp.Or(b.object, b.primary)
	switch {
	case b.err != nil:
		return b.err
	case b.mgr == nil:
		return errors.New("the manager is nil")
	case r == nil:
		return errors.New("the reconciler is nil")
	case b.options.NewQueue != nil:
		return errors.New("the Options have a NewQueue, but the kit makes the queue: use WithQueueConfig")
	case own == nil && b.edits != nil:
		return errors.New("WithEdits needs For or Primary")
	case own == nil && b.tenant != nil:
		return errors.New("WithTenant needs For or Primary")
	case b.tenant != nil && b.config != nil && b.config.Group != nil:
		return errors.New("WithTenant takes the place of Config.Group: leave one of them out")
	case own == nil:
		return nil
	case b.object != nil && b.primary != nil:
		return errors.New("Primary is for a controller without For")
	case reflect.TypeFor[K]() != reflect.TypeFor[reconcile.Request]():
		return fmt.Errorf("For needs reconcile.Request, not %v, and so does Primary: use Watches", reflect.TypeFor[K]())
	}
	gvk, err := apiutil.GVKForObject(own, b.mgr.GetScheme())
	b.own = gvk.GroupKind()
	return err
}

var errNilOption = errors.New("an option of a watch is nil")

// owns is that of controller-runtime's builder, which would refuse it without For.
func (b *Builder[K]) owns(object client.Object, opts []builder.OwnsOption) error {
	if b.own.Empty() {
		return errors.New("Owns needs For, or Primary")
	}
	ownerOpts := []handler.OwnerOption{handler.OnlyControllerOwner()}
	var watchOpts []builder.WatchesOption
	for _, opt := range opts {
		switch shared, known := opt.(builder.WatchesOption); {
		case known || opt == nil:
			watchOpts = append(watchOpts, shared)
		case opt == builder.OwnsOption(builder.MatchEveryOwner):
			ownerOpts = nil
		default:
			return fmt.Errorf("Owns has an option of the unknown type %T: use Watches with handler.EnqueueRequestForOwner", opt)
		}
	}
	h := handler.EnqueueRequestForOwner(b.mgr.GetScheme(), b.mgr.GetRESTMapper(), cmp.Or(b.object, b.primary), ownerOpts...)
	return b.watchKind(object, any(h).(handler.TypedEventHandler[client.Object, K]), watchOpts) // check has seen K
}

func (b *Builder[K]) watchKind(object client.Object, h handler.TypedEventHandler[client.Object, K], opts []builder.WatchesOption) error {
	if object == nil {
		return errors.New("the object to watch is nil")
	}
	gvk, err := apiutil.GVKForObject(object, b.mgr.GetScheme())
	switch {
	case err != nil:
		return err
	case h == nil:
		return fmt.Errorf("the handler that watches %s is nil", gvk.Kind)
	case slices.Contains(opts, nil):
		return errNilOption
	}
	b.stock.Watches(object, h, opts...)
	return nil
}

var errNilSource = errors.New("the source to watch is nil")

func (b *Builder[K]) watchSource(name string, src source.TypedSource[K]) error {
	if src == nil {
		return errNilSource
	}
	b.stock.WatchesRawSource(&watch[K]{inner: src, name: name})
	return nil
}

// A built is a Builder's controller, as its user has it.
type built[K comparable] struct {
	controller.TypedController[K]
	starting
	unit *unit[K]
}

// Watch treats src as WatchesRawSource does, also on a controller that has started.
func (c *built[K]) Watch(src source.TypedSource[K]) error {
	if src == nil {
		return fmt.Errorf("kit: %w", errNilSource)
	}
	w := c.unit.watchOf(src)
	w.bind()
	return c.TypedController.Watch(w)
}
