package kit

import (
	"context"
	"fmt"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wakeq/wakeq/ctrlq/internal/echo"
	"github.com/wakeq/wakeq/debug"
)

// NewManager takes the place of ctrl.NewManager. Its Add moves each controller to the queue that the
// [Mode] names, whoever has built it. Such a controller has Reasons, Causes, the lifecycle, the wakeq_*
// series, a place on the page and [RunFrom]. Unless the Mode is Off, the manager has a copy of config
// whose clients show the kit each run's writes.
//
// A controller that has a NewQueue of its own is left as it is, and so is one whose requests are of
// another type than reconcile.Request, unless [WithKeyType] names that. One that a runnable hides from Add
// needs [Adopt]. The log says so wherever the kit can tell. If controller-runtime has changed so that no
// controller can be moved, Add returns an error, except in Off.
func NewManager(config *rest.Config, options manager.Options, with ...Option) (manager.Manager, error) {
	s := defaults()
	for _, set := range with {
		if set == nil {
			continue
		}
		if err := set(&s); err != nil {
			return nil, fmt.Errorf("kit: %w", err)
		}
	}
	if config != nil && s.mode != Off {
		config = rest.CopyConfig(config)
		config.Wrap(echo.Transport)
	}
	inner, err := manager.New(config, options)
	if err != nil {
		return nil, err
	}
	m := &kitManager{Manager: inner, home: homeOf(inner)}
	m.home.settings, m.home.manager, m.home.caching = s, inner, cachingIn(&options)
	return m, nil
}

type kitManager struct {
	manager.Manager
	home    *home
	running atomic.Bool
}

func (m *kitManager) Add(r manager.Runnable) error {
	r, err := m.takeOver(r)
	if err != nil {
		return fmt.Errorf("kit: %w", err)
	}
	return m.Manager.Add(r)
}

const auditTitle = "What wakeq would change"

// Start also shows the audit's report, while the manager runs and when it has stopped.
func (m *kitManager) Start(ctx context.Context) error {
	m.running.Store(true)
	m.GetLogger().Info("Starting wakeq", "mode", m.home.mode.String())
	if report := m.home.report; m.home.mode == Audit {
		defer page.remove(page.add(auditTitle, func(name string) func() { return debug.RegisterReport(&page.Handler, name, report) }))
		defer func() { m.GetLogger().Info("What wakeq would have changed", "audit", report.String()) }()
	}
	return m.Manager.Start(ctx)
}
