package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/forecast"
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/ctrlq/internal/wait"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
)

// A unit is the kit's part of one controller. It is that controller's reconciler and makes its queue.
type unit[K comparable] struct {
	name       string
	workers    int
	fifo       bool
	stockQueue stock.QueueMaker[K]
	reconciler reconcile.TypedReconciler[K]
	log        logr.Logger

	// How the controller was built:
	moved     bool             // by something else than a Builder
	lifecycle *lifecycle       // nil without For or Primary
	config    *queue.Config[K] // or nil
	pollsFrom time.Duration
	names     *names

	waits   *wait.Waits[K]
	queue   workqueue.TypedRateLimitingInterface[K] // the controller's, once it has started
	adopted bool
	route   bridge.Route[K]
	loop    *loop.Queue[K] // nil unless the Mode is On
	started chan struct{}  // closed once it has a queue, and its route is final
}

var _ bridge.Managed = (*unit[int])(nil)

func (*unit[K]) ManagedByKit() {}

func newUnit[K comparable](c stock.Controller[K], mgr manager.Manager, l *lifecycle) *unit[K] {
	u := &unit[K]{
		name: c.Name, workers: c.Workers, fifo: stock.IsFIFO(*c.NewQueue),
		stockQueue: *c.NewQueue, reconciler: *c.Do, log: mgr.GetLogger().WithValues("controller", c.Name),
		lifecycle: l, names: new(names), started: make(chan struct{}),
	}
	u.waits = wait.New(wait.Config[K]{Set: slotsOf(mgr), Source: mgr, Lifecycle: l != nil, Wake: u.wake})
	return u
}

func (u *unit[K]) install(c stock.Controller[K]) { *c.Do, *c.NewQueue = u, u.newQueue }

// adopt gives u the settings of its manager, unless it has some.
func (u *unit[K]) adopt(m *kitManager) error {
	if u.adopted {
		return nil
	}
	if err := u.assemble(&m.settings); err != nil {
		return fmt.Errorf("controller %q: %w", u.name, err)
	}
	u.adopted = true
	if p, ok := any(u.route).(*bridge.Passthrough[reconcile.Request]); ok && m.mode == Audit && u.lifecycle == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.audited = append(m.audited, p)
	}
	return nil
}

// assemble chooses u's route. It makes wakeq's in every Mode, so that a mistake shows before the flag is turned.
func (u *unit[K]) assemble(s *settings) error {
	cfg := u.loopConfig(s)
	a, err := u.assembleOn(cfg, s)
	if err != nil {
		return err
	}
	if s.mode == On {
		u.route, u.loop = a, a.Loop
		return nil
	}
	p := &bridge.Passthrough[K]{Stock: u.stockQueue, Waits: u.waits, Config: forecast.Config{
		Name: u.name, FIFO: u.fifo, Lifecycle: u.lifecycle != nil,
		Workers: u.workers, SlowAfter: cmp.Or(cfg.Queue.Slow.After, s.slowAfter, defaultSlowAfter),
	}}
	if s.mode == Audit {
		p.Report = (*shadow.Set)(s.report)
	}
	u.route, u.loop = p, nil
	return nil
}

func (u *unit[K]) assembleOn(cfg loop.Config[K], s *settings) (a *bridge.Assembly[K], err error) {
	// One Config may be meant for all of a manager's controllers, whose watches differ.
	watches := u.names.soFar()
	known := slices.Concat(builtIn, watches)
	for _, name := range cfg.Queue.Interrupts {
		if u.config != nil && !slices.Contains(known, name) {
			return nil, fmt.Errorf("Config.Interrupts has %q, which no event has: the names are %s", name, strings.Join(known, ", "))
		}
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
	}()
	reasonKey := bridge.ReasonKey
	if s.ofManager {
		reasonKey = bridge.UniqueReasonKey
	}
	a = bridge.Assemble(cfg, reasonKey)
	a.Waits = u.waits
	if u.lifecycle != nil {
		a.Kind = u.lifecycle.kind
	}
	for _, name := range watches {
		a.Loop.Named(name)
	}
	return a, nil
}

func (u *unit[K]) newQueue(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	q := u.route.NewQueue(name, limiter)
	u.queue = q
	if u.loop != nil {
		u.names.registerWith(u.loop.TryNamed)
		publish(u)
	}
	close(u.started)
	return q
}

// Reconcile is also called by whoever calls that of the controller, with no worker and no run.
func (u *unit[K]) Reconcile(ctx context.Context, key K) (reconcile.Result, error) {
	if controller.ReconcileIDFromContext(ctx) == "" {
		return (*direct[K])(u).Reconcile(ctx, key)
	}
	return u.route.Reconcile(ctx, key, u.reconciler, (*direct[K])(u))
}

// A direct is a unit's reconciler for a call that no worker of its own has made.
type direct[K comparable] unit[K]

func (d *direct[K]) Reconcile(ctx context.Context, key K) (reconcile.Result, error) {
	if !bridge.IsInTest(ctx) {
		ctx = bridge.WithRun(ctx, bridge.NoRun)
	}
	return d.reconciler.Reconcile(ctx, key)
}
