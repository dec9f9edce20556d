package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
)

// A spec is what a Builder has asked for one controller, ahead of the manager's settings.
type spec[K comparable] struct {
	config    *queue.Config[K] // or nil
	pollsFrom time.Duration
	own       schema.GroupKind           // of For or Primary; or empty
	edits     predicate.Predicate        // or nil
	tenant    func(client.Object) string // or nil
}

// A unit is the kit's part of one controller. It is that controller's reconciler, and makes its queue.
type unit[K comparable] struct {
	spec[K]
	name   string
	mgr    manager.Manager
	log    logr.Logger
	fields stock.Controller[K]

	// What the controller had:
	workers    int
	reconciler reconcile.TypedReconciler[K]
	stockQueue stock.QueueMaker[K]

	home    *home
	control *control.Controller[K]
	started chan struct{} // closed once it has a queue

	watching[K]
	opening
}

func newUnit[K comparable](c stock.Controller[K], mgr manager.Manager, s spec[K]) *unit[K] {
	return &unit[K]{
		spec: s, name: c.Name, mgr: mgr, log: mgr.GetLogger().WithValues("controller", c.Name), fields: c,
		workers: *c.Workers, reconciler: *c.Do, stockQueue: *c.NewQueue, started: make(chan struct{}),
	}
}

// moveTo assembles the controller. It checks the settings in every Mode, so that a mistake shows before the flag is turned.
// After an error the controller is as it was.
func (u *unit[K]) moveTo(h *home) (err error) {
	// A wrapper with an Elected of its own hides a manager's home, until it forwards Add.
	if u.home == h || u.home != nil && u.home.manager != nil {
		return nil
	}
	// Package queue panics with a message on a bad Config, and on too many names.
	defer func() {
		if p := recover(); p != nil {
			message, ok := p.(string)
			if !ok {
				panic(p)
			}
			err = errors.New(message)
		}
		if err != nil {
			err = fmt.Errorf("controller %q: %w", u.name, err)
		}
	}()
	cfg, workers := u.configUnder(h)
	u.control = control.New(cfg)
	u.control.ExpectResults()
	u.bind()
	if err := u.checkInterrupts(); err != nil {
		return err
	}
	u.home, *u.fields.Workers, *u.fields.Do, *u.fields.NewQueue = h, workers, u, u.newQueue
	h.join(u)
	return nil
}

// leave undoes moveTo's join.
func (u *unit[K]) leave() {
	u.home.leave(u)
	u.stopWithholding()
}

// defaultSlowAfter is what an audit takes for slow, if nothing says.
const defaultSlowAfter = 5 * time.Second

// configUnder merges what the builder and the manager have asked for, and also returns the number of workers.
func (u *unit[K]) configUnder(h *home) (cfg control.Config[K], workers int) {
	cfg = control.Config[K]{
		FIFO: stock.IsFIFO(u.stockQueue), PollsFrom: cmp.Or(u.pollsFrom, h.pollsFrom), Unbraked: h.unbraked,
		Edits: u.edits, Tenant: u.tenant, Log: u.log,
		Slots: &h.slots, Begins: u.begin, Own: u.ownObject, Cluster: u.mgr, Caching: h.cachingOf(u.mgr),
	}
	if u.config != nil {
		cfg.Queue = *u.config
	} else if ofManager, ok := any(h.config).(func(string) queue.Config[K]); ok && ofManager != nil {
		cfg.Queue = ofManager(u.name)
	}
	cfg.Shares = cfg.PollsFrom > 0 || !reflect.ValueOf(cfg.Queue).IsZero()
	workers = u.workers
	if h.slowAfter > 0 {
		workers += u.isolate(&cfg.Queue, h)
	}
	if h.mode == On {
		return cfg, workers
	}
	cfg.Stock = u.stockQueue
	if h.mode == Audit {
		audited := shadow.Config{
			Name: u.name, FIFO: cfg.FIFO, Kit: true, Shares: cfg.Shares,
			Workers: u.workers, SlowAfter: cmp.Or(cfg.Queue.Slow.After, h.slowAfter, defaultSlowAfter),
		}
		cfg.Audit = func() *shadow.Tracker[K] {
			t := shadow.New[K](audited)
			(*shadow.Set)(h.report).Add(t)
			return t
		}
	}
	return cfg, u.workers
}

// isolate returns how many workers it adds.
func (u *unit[K]) isolate(cfg *queue.Config[K], h *home) (added int) {
	if cfg.GroupLimits != nil && cfg.Group == nil {
		cfg.Group, _ = any(func(req reconcile.Request) string { return req.Namespace }).(func(K) string)
	}
	if cfg.Slow != (queue.Slow{}) {
		return 0
	}
	if u.workers == 1 {
		if h.mode != Off {
			u.log.Info("wakeq adds no worker for quick work, as this controller may count on having only one: raise MaxConcurrentReconciles")
		}
		return 0
	}
	cfg.Slow = queue.Slow{After: h.slowAfter, Running: u.workers}
	return shadow.ExtraWorkers(u.workers)
}

// checkInterrupts is for a builder's Config. The manager's may be meant for all its controllers, whose watches differ.
func (u *unit[K]) checkInterrupts() error {
	if u.config == nil {
		return nil
	}
	known := slices.DeleteFunc(slices.Clone(control.BuiltIn), func(name string) bool { return name == "echo" })
	for _, w := range u.watches {
		if name := cmp.Or(w.name, w.kind.Kind); name != "" && !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	for _, name := range u.config.Interrupts {
		if !slices.Contains(known, name) {
			return fmt.Errorf("Config.Interrupts has %q, which no event that interrupts has: the names are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// newQueue is called once, under the controller's lock, just before that starts its sources.
func (u *unit[K]) newQueue(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	u.wrapWatches()
	u.logLifecycle()
	u.control.Start(name, limiter)
	u.control.AfterShutDown(u.leave)
	if u.home.mode == On {
		publish(u)
	}
	close(u.started)
	return u.control
}

// Reconcile is also called by whoever calls that of the controller, with no worker and no run.
func (u *unit[K]) Reconcile(ctx context.Context, key K) (reconcile.Result, error) {
	if controller.ReconcileIDFromContext(ctx) == "" {
		return u.reconciler.Reconcile(ctx, key)
	}
	return u.control.Reconcile(ctx, key, u.reconciler)
}
