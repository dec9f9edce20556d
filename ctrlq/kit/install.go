package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/debug"
)

// Install serves the debug page at /debug/wakeq on the manager's metrics server. Call it once, before the
// manager starts. Like /metrics, the page covers the whole process: it has every running controller of
// the kit. Without Install nothing is recorded for it.
//
// The page shows keys and the text of errors. So it is behind the metrics server's filter, and if that has
// no FilterProvider it answers only 127.0.0.1 and ::1, which is where kubectl port-forward comes from.
// If an error may hold a secret, use [InstallWithFormatError].
func Install(mgr manager.Manager, with ...PageOption) error {
	return InstallWithFormatError(mgr, nil, with...)
}

// A PageOption changes what [Install] does.
type PageOption struct{ open bool }

// WithOpenPage shows the page to whoever can reach the metrics server, with or without a filter.
func WithOpenPage() PageOption { return PageOption{open: true} }

// InstallWithFormatError is Install, and from then on the page shows what formatError returns for
// a run's error, on the terms of [debug.Options]. Nil changes nothing.
func InstallWithFormatError(mgr manager.Manager, formatError func(error) string, with ...PageOption) error {
	if mgr == nil {
		return errors.New("kit: the manager is nil")
	}
	var handler http.Handler = &page.Handler
	if !slices.Contains(with, WithOpenPage()) && !stock.HasMetricsFilter(cmp.Or(homeOf(mgr).manager, mgr)) {
		handler = onlyLocal(handler)
	}
	for _, path := range []string{"/debug/wakeq/", "/debug/wakeq"} {
		if err := mgr.AddMetricsServerExtraHandler(path, handler); err != nil {
			return fmt.Errorf("kit: serving the debug page: %w", err)
		}
	}
	if formatError != nil {
		page.formatError.Store(&formatError)
	}
	page.change(func() { page.installs++ })
	return mgr.Add(installation{})
}

const refusal403 = `This page shows keys and errors, and the metrics server has no FilterProvider, so it answers only its own host.
Reach it with: kubectl port-forward POD PORT, where PORT is that of the metrics server.
To open it, give the metrics server a FilterProvider, or give kit.Install the option kit.WithOpenPage().`

// onlyLocal goes by the connection, and by no header. The rest of 127.0.0.0/8 is not local enough, as a mesh's
// sidecar passes on other pods' requests from 127.0.0.6.
func onlyLocal(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if host, _, _ := net.SplitHostPort(req.RemoteAddr); host != "127.0.0.1" && host != "::1" {
			http.Error(w, refusal403, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, req)
	})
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
