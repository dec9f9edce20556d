package kit

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/internal/stock"
)

// A wiring turns a Builder's calls into calls on controller-runtime's builder, which gets For and raw sources.
type wiring[K comparable] struct {
	*Builder[K]
	stock     *builder.TypedBuilder[K]
	unit      *unit[K]
	lifecycle *lifecycle // or nil
	synced    *syncs     // nil without a readiness check
	names     *names

	mu     sync.Mutex       // as a source may be added while the controller runs
	wanted schema.GroupKind // that of Primary, until a watch has it
}

func wire[K comparable](b *Builder[K]) (*wiring[K], error) {
	if err := stock.CheckSources(); err != nil {
		return nil, err
	}
	w := &wiring[K]{Builder: b, names: new(names)}
	if b.readyz {
		w.synced = new(syncs)
	}
	w.stock = builder.TypedControllerManagedBy[K](standIn{b.mgr, &tap{synced: w.synced}})
	if err := w.watchObject(); err != nil {
		return nil, err
	}
	for _, add := range b.watches {
		if err := add(w); err != nil {
			return nil, err
		}
	}
	if !w.wanted.Empty() {
		return nil, fmt.Errorf("Primary names %s, but there is no Watches and no source.Kind of it", w.wanted.Kind)
	}
	return w, nil
}

// A standIn is the manager that controller-runtime's builder gets, so that it does not yet add the controller.
type standIn struct {
	manager.Manager
	tap *tap
}

func (standIn) Add(manager.Runnable) error { return nil }

func (m standIn) GetCache() cache.Cache { return stock.WrapInformers(m.Manager.GetCache(), m.tap.wrap) }

// build returns the controller as it is under a manager that has no settings for it.
func (w *wiring[K]) build(r reconcile.TypedReconciler[K]) (controller.TypedController[K], error) {
	inner, err := w.stock.Named(w.name).WithOptions(w.options).Build(r)
	if err != nil {
		return nil, err
	}
	c, err := stock.Open[K](inner)
	if err = cmp.Or(checkControllers(), err); err != nil {
		return nil, err
	}
	u := newUnit(c, w.mgr, w.lifecycle)
	u.config, u.pollsFrom, u.names = w.config, w.pollsFrom, w.names
	w.unit = u
	if w.lifecycle != nil {
		w.lifecycle.unit = any(u).(*unit[reconcile.Request]) // watchObject has checked K
	}
	u.install(c)
	return &built[K]{inner, w}, u.assemble(&settings{})
}

func (w *wiring[K]) kindOf(object client.Object) (schema.GroupVersionKind, error) {
	if object == nil {
		return schema.GroupVersionKind{}, errors.New("the object to watch is nil")
	}
	return apiutil.GVKForObject(object, w.mgr.GetScheme())
}

// watchObject makes the lifecycle, and the call of For.
func (w *wiring[K]) watchObject() error {
	switch {
	case w.object == nil && w.primary == nil && w.edits != nil:
		return errors.New("WithEdits needs For or Primary")
	case w.object == nil && w.primary == nil && w.tenant != nil:
		return errors.New("WithTenant needs For or Primary")
	case w.tenant != nil && w.config != nil && w.config.Group != nil:
		return errors.New("WithTenant takes the place of Config.Group: leave one of them out")
	case w.object == nil && w.primary == nil:
		return nil
	case w.object != nil && w.primary != nil:
		return errors.New("Primary is for a controller without For")
	case reflect.TypeFor[K]() != reflect.TypeFor[reconcile.Request]():
		return fmt.Errorf("For needs reconcile.Request, not %v, and so does Primary: use Watches", reflect.TypeFor[K]())
	}
	gvk, err := w.kindOf(cmp.Or(w.object, w.primary))
	if err != nil {
		return err
	}
	w.lifecycle = &lifecycle{kind: gvk.Kind, edits: w.edits, tenant: w.tenant}
	if w.primary != nil {
		w.wanted = gvk.GroupKind()
		return nil
	}
	input, err := readOptions(w.filters, w.forOpts, builder.ForOption.ApplyToFor)
	if err != nil {
		return err
	}
	w.stock.For(w.object, append(slices.Clip(w.forOpts), builder.WithPredicates(forFilter{w.lifecycle, predicate.And(input.Predicates...)}))...)
	return nil
}

// readOptions returns what opts ask for, with the event filters ahead of their predicates.
func readOptions[O comparable, T any](filters []predicate.Predicate, opts []O, apply func(O, *T)) (stock.Input, error) {
	var applied T
	var none O
	for _, opt := range opts {
		if opt == none {
			return stock.Input{}, errors.New("an option of a watch is nil")
		}
		apply(opt, &applied)
	}
	input, err := stock.ReadInput(&applied)
	if input.Predicates = slices.Concat(filters, input.Predicates); slices.Contains(input.Predicates, nil) {
		return input, errors.New("a predicate is nil")
	}
	return input, err
}

func (w *wiring[K]) owns(object client.Object, opts []builder.OwnsOption) error {
	if w.lifecycle == nil {
		return errors.New("Owns needs For, or Primary")
	}
	for _, opt := range opts {
		if _, known := opt.(builder.WatchesOption); !known && opt != nil && opt != builder.OwnsOption(builder.MatchEveryOwner) {
			return fmt.Errorf("Owns has an option of the unknown type %T: use Watches with handler.EnqueueRequestForOwner", opt)
		}
	}
	input, err := readOptions(w.filters, opts, builder.OwnsOption.ApplyToOwns)
	if err != nil {
		return err
	}
	var ownerOpts []handler.OwnerOption
	if !input.EveryOwner {
		ownerOpts = append(ownerOpts, handler.OnlyControllerOwner())
	}
	h := handler.EnqueueRequestForOwner(w.mgr.GetScheme(), w.mgr.GetRESTMapper(), cmp.Or(w.object, w.primary), ownerOpts...)
	return w.watchInput(object, any(h).(handler.TypedEventHandler[client.Object, K]), input) // watchObject has checked K
}

func (w *wiring[K]) watchKind(object client.Object, h handler.TypedEventHandler[client.Object, K], opts []builder.WatchesOption) error {
	input, err := readOptions(w.filters, opts, func(o builder.WatchesOption, in *builder.WatchesInput[K]) { o.ApplyToWatches(in) })
	if err != nil {
		return err
	}
	return w.watchInput(object, h, input)
}

func (w *wiring[K]) watchInput(object client.Object, h handler.TypedEventHandler[client.Object, K], input stock.Input) error {
	gvk, err := w.kindOf(object)
	if err != nil {
		return err
	}
	if h == nil {
		return fmt.Errorf("the handler that watches %s is nil", gvk.Kind)
	}
	if input.OnlyMetadata {
		object = &metav1.PartialObjectMetadata{}
		object.GetObjectKind().SetGroupVersionKind(gvk)
	}
	return w.watchSource("", source.TypedKind(w.mgr.GetCache(), object, h, input.Predicates...))
}

func (w *wiring[K]) watchSource(name string, src source.TypedSource[K]) error {
	named, err := w.newWatch(name, src)
	if err == nil {
		w.stock.WatchesRawSource(named)
	}
	return err
}

// newWatch gives src the name, or else that of its kind if it has one and there is room.
func (w *wiring[K]) newWatch(name string, src source.TypedSource[K]) (*watch[K], error) {
	if src == nil {
		return nil, errors.New("the source to watch is nil")
	}
	named := &watch[K]{wiring: w, inner: src, name: name}
	rewired := stock.Rewire(src, (&tap{around: named.around, synced: w.synced}).wrap)
	if rewired != nil {
		named.inner = rewired
	}
	gvk, _ := w.kindOf(stock.Watched(src)) // a source need not have one

	w.mu.Lock()
	defer w.mu.Unlock()
	if rewired != nil && !w.wanted.Empty() && gvk.GroupKind() == w.wanted {
		named.lifecycle, w.wanted = w.lifecycle, schema.GroupKind{}
	}
	named.kind = gvk.Kind
	if name == "" {
		named.name = w.names.offer(gvk.Kind)
	} else {
		w.names.insist(name)
	}
	return named, nil
}
