package kit

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// standbyAfter is how long a manager may take to report itself elected when it has no
// leader election. Nothing else tells it from a replica that is standing by.
const standbyAfter = 2 * time.Second

var errListing = errors.New("not every object of the initial list has been reconciled")

// A readiness is one controller's check, and the manager's runnable that feeds it.
type readiness struct {
	working   <-chan struct{}
	awaitAll  func(context.Context) error
	onlyLeads bool // the controller runs only on the leader
	elected   <-chan struct{}

	started atomic.Pointer[time.Time]
	done    atomic.Bool

	mu       sync.Mutex
	handlers []toolscache.InformerSynced
}

func newReadiness[K comparable](q *loop.Queue[K], needsElection *bool) *readiness {
	return &readiness{working: q.Working(), awaitAll: q.Native.AwaitAll, onlyLeads: needsElection == nil || *needsElection}
}

func (r *readiness) addTo(mgr manager.Manager, controller string) error {
	r.elected = mgr.Elected()
	if err := mgr.AddReadyzCheck("wakeq-"+controller, r.check); err != nil {
		return err
	}
	return mgr.Add(r)
}

func (r *readiness) check(*http.Request) error {
	if r.done.Load() || r.standingBy() {
		return nil
	}
	return errListing
}

func (r *readiness) standingBy() bool {
	select {
	case <-r.elected:
		return false
	default:
		started := r.started.Load()
		return r.onlyLeads && started != nil && time.Since(*started) >= standbyAfter
	}
}

// NeedLeaderElection has the manager call Start on every replica.
func (*readiness) NeedLeaderElection() bool { return false }

// Start waits until the initial list is in the queue, and then until it has been served.
func (r *readiness) Start(ctx context.Context) error {
	now := time.Now()
	r.started.Store(&now)
	select {
	case <-ctx.Done():
		return nil
	case <-r.working:
	}
	r.mu.Lock()
	handlers := r.handlers
	r.mu.Unlock()
	r.done.Store(toolscache.WaitForCacheSync(ctx.Done(), handlers...) && r.awaitAll(ctx) == nil)
	return nil
}

// tracking returns mgr with a cache that tells r of the controller's event handlers.
// controller-runtime v0.22 starts the workers before those have seen the whole list.
func (r *readiness) tracking(mgr manager.Manager) manager.Manager { return trackingManager{mgr, r} }

type trackingManager struct {
	manager.Manager
	r *readiness
}

func (m trackingManager) GetCache() cache.Cache { return trackingCache{m.Manager.GetCache(), m.r} }

type trackingCache struct {
	cache.Cache
	r *readiness
}

func (c trackingCache) GetInformer(ctx context.Context, o client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.Cache.GetInformer(ctx, o, opts...)
	return trackingInformer{i, c.r}, err
}

type trackingInformer struct {
	cache.Informer
	r *readiness
}

func (i trackingInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, o toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(h, o)
	if registration != nil {
		i.r.mu.Lock()
		defer i.r.mu.Unlock()
		i.r.handlers = append(i.r.handlers, registration.HasSynced)
	}
	return registration, err
}
