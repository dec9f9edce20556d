package kit

import (
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/metrics"
)

// Install serves the debug page at /debug/wakeq on the manager's metrics server, behind
// the same filter as /metrics. Call it once, before the manager starts. Like /metrics, the
// page covers the whole process: it has every running controller that a [Builder] made.
//
// The page shows keys and the text of errors to whoever may read it. If an error may hold
// a secret, redact it before Reconcile returns it, or leave Install out.
func Install(mgr manager.Manager) error {
	if mgr == nil {
		return errors.New("kit: the manager is nil")
	}
	if err := mgr.AddMetricsServerExtraHandler("/debug/wakeq", &page); err != nil {
		return fmt.Errorf("kit: serving the debug page: %w", err)
	}
	return nil
}

// history is for how many keys of each controller the page remembers the last runs.
const history = 1000

var (
	page  debug.Handler
	names sync.Map // of the queues on the page
)

// publish gives q its series and its place on the page, until it shuts down.
func publish[K comparable](controller string, q *loop.Queue[K], log logr.Logger) {
	name := claim(controller)
	unregister := debug.Register(&page, name, q.Native, debug.Options[K]{History: history})
	registry, collector := ctrlmetrics.Registry, metrics.NewCollector(name, q.Native)
	err := registry.Register(collector)
	if err != nil {
		collector.Stop()
		log.Error(err, "The controller has no wakeq series", "controller", controller)
	}
	q.AfterShutDown(func() {
		unregister()
		if err == nil {
			registry.Unregister(collector)
		}
		names.Delete(name)
	})
}

// claim returns a name that no other queue has. Under SkipNameValidation controllers may
// share one, and the second "app" is then "app#2".
func claim(controller string) string {
	for n, name := 2, controller; ; n, name = n+1, fmt.Sprint(controller, "#", n) {
		if _, taken := names.LoadOrStore(name, nil); !taken {
			return name
		}
	}
}
