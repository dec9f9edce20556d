package kit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/metrics"
)

// Install serves the debug page at /debug/wakeq on the manager's metrics server, behind
// the same filter as /metrics. Call it once, before the manager starts. Like /metrics, the
// page covers the whole process: it has every running controller of the kit. Without
// Install nothing is recorded for it.
//
// The page shows keys and the text of errors to whoever may read it. If an error may hold
// a secret, use [InstallWithFormatError].
func Install(mgr manager.Manager) error { return InstallWithFormatError(mgr, nil) }

// InstallWithFormatError is Install, and from then on the page shows what formatError returns for
// a run's error, on the terms of [debug.Options]. Nil changes nothing.
func InstallWithFormatError(mgr manager.Manager, formatError func(error) string) error {
	if mgr == nil {
		return errors.New("kit: the manager is nil")
	}
	for _, path := range []string{"/debug/wakeq/", "/debug/wakeq"} {
		if err := mgr.AddMetricsServerExtraHandler(path, &page.Handler); err != nil {
			return fmt.Errorf("kit: serving the debug page: %w", err)
		}
	}
	if formatError != nil {
		page.formatError.Store(&formatError)
	}
	page.change(func() { page.installs++ })
	return mgr.Add(installation{})
}

// An installation lasts as long as its manager.
type installation struct{}

func (installation) NeedLeaderElection() bool { return false }

func (installation) Start(ctx context.Context) error {
	<-ctx.Done()
	page.change(func() { page.installs-- })
	return nil
}

// history is for how many keys of each controller the page remembers the last runs.
const history = 1000

// page is the process's.
var page = exhibition{exhibits: map[string]*exhibit{}}

// An exhibition has its exhibits on the page while some manager serves that.
type exhibition struct {
	debug.Handler
	formatError atomic.Pointer[func(error) string]

	mu       sync.Mutex
	installs int
	exhibits map[string]*exhibit
}

type exhibit struct {
	register   func(name string) (unregister func())
	unregister func() // nil while it is not on the page
}

func (p *exhibition) change(fn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fn()
	for name, e := range p.exhibits {
		if p.installs > 0 && e.unregister == nil {
			e.unregister = e.register(name)
		} else if p.installs == 0 {
			e.hide()
		}
	}
}

func (e *exhibit) hide() {
	if e.unregister != nil {
		e.unregister()
		e.unregister = nil
	}
}

// add returns a name that no other exhibit has. Under SkipNameValidation controllers may
// share one, and the second "app" is then "app#2".
func (p *exhibition) add(wanted string, register func(name string) (unregister func())) (name string) {
	p.change(func() {
		name = wanted
		for n := 2; p.exhibits[name] != nil; n++ {
			name = fmt.Sprint(wanted, "#", n)
		}
		p.exhibits[name] = &exhibit{register: register}
	})
	return name
}

func (p *exhibition) remove(name string) {
	p.change(func() {
		p.exhibits[name].hide()
		delete(p.exhibits, name)
	})
}

func (p *exhibition) textOf(err error) string {
	if format := p.formatError.Load(); format != nil {
		return (*format)(err)
	}
	return fmt.Sprint(err)
}

// publish gives u's queue its series and its place on the page, until it shuts down.
func publish[K comparable](u *unit[K]) {
	name := page.add(u.name, func(name string) func() {
		causesOf := u.loop.ShowCauses()
		return debug.Register(&page.Handler, name, u.loop.Native, debug.Options[K]{
			History: history, FormatError: page.textOf, Slots: u.waits.Holders, Waits: u.waits.All,
			Causes: func(key K) iter.Seq[string] {
				if causes := causesOf(key); causes != nil {
					return bridge.Names(causes)
				}
				return nil
			},
		})
	})
	registry, collector := ctrlmetrics.Registry, metrics.NewCollector(name, u.loop.Native)
	err := registry.Register(collector)
	if err != nil {
		collector.Stop()
		u.log.Error(err, "The controller has no wakeq series")
	}
	u.loop.AfterShutDown(func() {
		if err == nil {
			registry.Unregister(collector)
		}
		page.remove(name)
	})
}
