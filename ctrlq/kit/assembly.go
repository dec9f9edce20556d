package kit

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/queue"
)

// An assembly turns a Builder's calls into a queue, and into calls on controller-runtime's builder.
type assembly[K comparable] struct {
	*Builder[K]
	stock     *builder.TypedBuilder[K]
	queue     *loop.Queue[K]
	readiness *readiness // or nil
	kind      string     // of For
	watched   []string   // the watches' names
}

// maxWatchNames leaves the reconciler 6 of a queue's 32 names, beside the 12 that are built in.
const maxWatchNames = 14

func assemble[K comparable](b *Builder[K]) (a *assembly[K], err error) {
	// Package queue panics with a message on a bad Config, and on too many names.
	defer func() {
		if p := recover(); p != nil {
			message, ok := p.(string)
			if !ok {
				panic(p)
			}
			a, err = nil, errors.New(message)
		}
	}()
	options := b.options
	options.DefaultFromConfig(b.mgr.GetControllerOptions())
	cfg := loop.Config[K]{Queue: b.config, Requeue: queue.Replace, FIFO: !usesPriorityQueue(options.UsePriorityQueue)}
	if cfg.FIFO {
		cfg.Requeue = queue.Earliest
	}
	// Under these two a failing key runs when it would on the stock queue, which has one timer.
	cfg.Queue.RetryPolicy = queue.Replace
	cfg.Queue.GatedTimers = slices.Concat(cfg.Queue.GatedTimers, []string{"poll", "requeue"})
	a = &assembly[K]{Builder: b, queue: loop.New(cfg)}

	mgr := b.mgr
	if b.readyz {
		a.readiness = newReadiness(a.queue, options.NeedLeaderElection)
		mgr = a.readiness.tracking(mgr)
	}
	a.stock = builder.TypedControllerManagedBy[K](mgr)
	if err := a.watchObject(); err != nil {
		return nil, err
	}
	for _, add := range b.watches {
		if err := add(a); err != nil {
			return nil, err
		}
	}
	known := slices.Concat(builtIn, a.watched)
	for _, name := range b.config.Interrupts {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("Config.Interrupts has %q, which no event has: the names are %s", name, strings.Join(known, ", "))
		}
	}
	return a, nil
}

func (a *assembly[K]) controllerName() string { return cmp.Or(a.name, strings.ToLower(a.kind)) }

func (a *assembly[K]) kindOf(object client.Object) (string, error) {
	if object == nil {
		return "", errors.New("the object to watch is nil")
	}
	gvk, err := apiutil.GVKForObject(object, a.mgr.GetScheme())
	return gvk.Kind, err
}

// watchObject makes the call of For.
func (a *assembly[K]) watchObject() (err error) {
	if a.object == nil {
		return nil
	}
	q, ok := any(a.queue).(*loop.Queue[reconcile.Request])
	if !ok {
		return fmt.Errorf("For needs reconcile.Request, not %v: use Watches", reflect.TypeFor[K]())
	}
	if a.kind, err = a.kindOf(a.object); err != nil {
		return err
	}
	var input builder.ForInput
	for _, opt := range a.forOpts {
		opt.ApplyToFor(&input)
	}
	own, err := predicatesIn(&input)
	if err != nil {
		return err
	}
	events := newLifecycle(q, predicate.And(slices.Concat(a.filters, own)...))
	a.stock.For(a.object, append(slices.Clip(a.forOpts), builder.WithPredicates(events))...)
	return nil
}

// owns is the stock builder's Owns, whose handler cannot be wrapped, as a call of Watches.
func (a *assembly[K]) owns(object client.Object, opts []builder.OwnsOption) error {
	if a.object == nil {
		return errors.New("Owns needs For")
	}
	var watchOpts []builder.WatchesOption
	ownerOpts := []handler.OwnerOption{handler.OnlyControllerOwner()}
	for _, opt := range opts {
		switch o, ok := opt.(builder.WatchesOption); {
		case ok:
			watchOpts = append(watchOpts, o)
		case opt == builder.OwnsOption(builder.MatchEveryOwner):
			ownerOpts = nil
		default:
			return fmt.Errorf("Owns has an option of the unknown type %T: use Watches with handler.EnqueueRequestForOwner", opt)
		}
	}
	h := handler.EnqueueRequestForOwner(a.mgr.GetScheme(), a.mgr.GetRESTMapper(), a.object, ownerOpts...)
	return a.watchKind(object, any(h).(handler.TypedEventHandler[client.Object, K]), watchOpts) // For has checked K
}

func (a *assembly[K]) watchKind(object client.Object, h handler.TypedEventHandler[client.Object, K], opts []builder.WatchesOption) error {
	kind, err := a.kindOf(object)
	if err != nil {
		return err
	}
	if h == nil {
		return fmt.Errorf("the handler that watches %s is nil", kind)
	}
	// The stock builder gets no event filters, as it would put them ahead of For's lifecycle.
	var input builder.WatchesInput[K]
	for _, opt := range opts {
		opt.ApplyToWatches(&input)
	}
	own, err := predicatesIn(&input)
	if err != nil {
		return err
	}
	if name := a.ifRoom(kind); name != "" {
		h = bridge.Watch(a.queue, a.named(name), predicate.Funcs{}, h)
	}
	a.stock.Watches(object, h, append(slices.Clip(opts), builder.WithPredicates(slices.Concat(a.filters, own)...))...)
	return nil
}

// kindOfSource returns the name for the events of a source.Kind, and otherwise "".
func (a *assembly[K]) kindOfSource(src source.TypedSource[K]) string {
	kind, err := a.kindOf(objectOf(src))
	if err != nil {
		return ""
	}
	return a.ifRoom(kind)
}

func (a *assembly[K]) watchSource(name string, src source.TypedSource[K]) error {
	if src == nil {
		return errors.New("the source to watch is nil")
	}
	if name != "" {
		src = &namedSource[K]{src, a.named(name)}
	}
	a.stock.WatchesRawSource(src)
	return nil
}

// ifRoom returns kind, or "" if too many watches have names already.
func (a *assembly[K]) ifRoom(kind string) string {
	if len(a.watched) >= maxWatchNames && !slices.Contains(a.watched, kind) {
		return ""
	}
	return kind
}

func (a *assembly[K]) named(name string) loop.Change[K] {
	if !slices.Contains(a.watched, name) {
		a.watched = append(a.watched, name)
	}
	return a.queue.Named(name)
}
