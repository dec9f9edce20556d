package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/debug"
)

// NewManager takes the place of ctrl.NewManager. Its Add moves each controller to the queue that
// the [Mode] names, whoever has built it. Such a controller has the wakeq_* series, a place on the
// page and [RunFrom]. Only a [Builder] adds the lifecycle, which names events and hears of deletions.
//
// A controller that has a NewQueue of its own is left as it is, and so is one whose requests are
// of another type than reconcile.Request, unless [WithKeyType] names that. The log says so. If
// controller-runtime has changed so that no controller can be moved, Add returns an error.
func NewManager(config *rest.Config, options manager.Options, with ...Option) (manager.Manager, error) {
	s := settings{ofManager: true, keyTypes: []keyType{move[reconcile.Request]}}
	for _, set := range with {
		if set == nil {
			continue
		}
		if err := set(&s); err != nil {
			return nil, fmt.Errorf("kit: %w", err)
		}
	}
	s.report = cmp.Or(s.report, new(audit.Report))
	m, base := &kitManager{settings: s}, options.BaseContext
	if base == nil {
		base = context.Background
	}
	options.BaseContext = func() context.Context { return context.WithValue(base(), managerKey{}, m) }
	var err error
	if m.Manager, err = manager.New(config, options); err != nil {
		return nil, err
	}
	return m, nil
}

// managerKey is that of the *kitManager in the context of each of its runnables.
type managerKey struct{}

type kitManager struct {
	manager.Manager
	settings

	mu      sync.Mutex
	audited []*bridge.Passthrough[reconcile.Request]
}

// A keyType moves a controller with that type of key to m's settings. Its error may be one of stock.Open.
type keyType func(m *kitManager, r manager.Runnable) (name string, err error)

// An adoptee is a controller of a Builder, which has yet to learn its manager's settings.
type adoptee interface{ adopt(m *kitManager) error }

func (m *kitManager) Add(r manager.Runnable) error {
	if err := m.takeOver(r); err != nil {
		return fmt.Errorf("kit: %w", err)
	}
	return m.Manager.Add(r)
}

func (m *kitManager) takeOver(r manager.Runnable) error {
	if a, ok := stock.Reconciler(r).(adoptee); ok {
		return a.adopt(m)
	}
	var name string
	var err error
	for _, move := range m.keyTypes {
		if name, err = move(m, r); !errors.Is(err, stock.ErrOtherKey) {
			break
		}
	}
	switch _, isController := r.(interface{ GetLogger() logr.Logger }); {
	case errors.Is(err, stock.ErrOtherKey):
		return m.leaveAlone(name, "its requests are of a type that no kit.WithKeyType names")
	case !errors.Is(err, stock.ErrNoController):
		return err
	case isController && !isManager(r):
		return m.leaveAlone(fmt.Sprintf("%T", r), "it is not one of controller-runtime's, and embeds none")
	}
	return nil
}

func isManager(r manager.Runnable) bool {
	_, ok := r.(manager.Manager)
	return ok
}

// leaveAlone logs why a controller is not moved, or returns an error if the fault is not that controller's.
func (m *kitManager) leaveAlone(controller, why string) error {
	if err := checkControllers(); err != nil {
		return err
	}
	m.GetLogger().Info("wakeq leaves this controller as it is, as "+why, "controller", controller)
	return nil
}

func move[K comparable](m *kitManager, r manager.Runnable) (name string, err error) {
	c, err := stock.Open[K](r)
	switch {
	case err != nil:
	case c.Started:
		err = m.leaveAlone(c.Name, "it has started")
	case c.HasOwnQueue() || c.Do == nil:
		err = m.leaveAlone(c.Name, "it has a NewQueue of its own")
	default:
		u := newUnit(c, m.Manager, nil)
		u.moved = true
		if err = u.adopt(m); err == nil {
			u.install(c)
		}
	}
	return c.Name, err
}

// checkControllers returns an error if even a controller with no options could not be moved.
var checkControllers = sync.OnceValue(func() error {
	skip := true
	c, err := controller.NewUnmanaged("default", controller.Options{SkipNameValidation: &skip, Reconciler: reconcile.Func(nil)})
	if err != nil {
		return err
	}
	return stock.CheckDefault[reconcile.Request](c)
})

const auditTitle = "What wakeq would change"

// Start also shows the audit's report, while the manager runs and when it has stopped.
func (m *kitManager) Start(ctx context.Context) error {
	if m.mode == Audit {
		defer page.remove(page.add(auditTitle, func(name string) func() { return debug.RegisterReport(&page.Handler, name, m.report) }))
		defer func() { m.GetLogger().Info("What wakeq would have changed", "audit", m.report.String()) }()
	}
	return m.Manager.Start(ctx)
}

// GetCache lets an audit hear of deletions, which a controller without a lifecycle never tells its queue.
func (m *kitManager) GetCache() cache.Cache {
	if m.mode != Audit {
		return m.Manager.GetCache()
	}
	return stock.WrapInformers(m.Manager.GetCache(), (&tap{around: m.suspect}).wrap)
}

func (m *kitManager) suspect(c change, deliver func()) {
	if c.before == nil || c.after == nil {
		m.mu.Lock()
		audited := m.audited
		m.mu.Unlock()
		for _, p := range audited {
			p.Suspect(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c.object())}, c.after == nil)
		}
	}
	deliver()
}
