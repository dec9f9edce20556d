package kit

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// standbyAfter is how long a manager may take to report itself elected when it has no
// leader election. Nothing else tells it from a replica that is standing by.
const standbyAfter = 2 * time.Second

var errListing = errors.New("not every object of the initial list has been reconciled")

// A readiness is one controller's check, and the manager's runnable that feeds it.
type readiness struct {
	name      checkID
	served    func(context.Context) bool // waits for the initial list
	onlyLeads bool                       // the controller runs only on the leader

	started atomic.Pointer[time.Time]
	done    atomic.Bool
}

// A checkID names a check, and its manager by the one thing that every wrapper of it shares.
type checkID struct {
	elected <-chan struct{}
	name    string
}

// A manager has one check for each name, so controllers that share a name share that.
var checks = struct {
	sync.Mutex
	byID map[checkID][]*readiness
}{byID: map[checkID][]*readiness{}}

func addReadiness[K comparable](mgr manager.Manager, w *wiring[K], patience time.Duration) error {
	needsElection := cmp.Or(w.options.NeedLeaderElection, mgr.GetControllerOptions().NeedLeaderElection)
	r := &readiness{
		name:      checkID{mgr.Elected(), "wakeq-" + w.unit.name},
		served:    func(ctx context.Context) bool { return w.awaitList(ctx, patience) },
		onlyLeads: needsElection == nil || *needsElection,
	}
	checks.Lock()
	defer checks.Unlock()
	all := append(slices.Clip(checks.byID[r.name]), r)
	err := mgr.AddReadyzCheck(r.name.name, func(*http.Request) error {
		if slices.ContainsFunc(all, (*readiness).listing) {
			return errListing
		}
		return nil
	})
	if err != nil {
		return err
	}
	checks.byID[r.name] = all
	return mgr.Add(r)
}

func (r *readiness) listing() bool { return !r.done.Load() && !r.standingBy() }

func (r *readiness) standingBy() bool {
	select {
	case <-r.name.elected:
		return false
	default:
		started := r.started.Load()
		return r.onlyLeads && started != nil && time.Since(*started) >= standbyAfter
	}
}

// NeedLeaderElection has the manager call Start on every replica.
func (*readiness) NeedLeaderElection() bool { return false }

func (r *readiness) Start(ctx context.Context) error {
	now := time.Now()
	r.started.Store(&now)
	checks.Lock()
	delete(checks.byID, r.name) // a manager that has started takes no more
	checks.Unlock()
	r.done.Store(r.served(ctx))
	return nil
}

// awaitList waits until the initial list is in the queue, and then until it has been served or the
// workers have had patience, unless that is 0. It reports false if ctx has ended first.
func (w *wiring[K]) awaitList(ctx context.Context, patience time.Duration) bool {
	if !await(ctx, w.unit.started) {
		return false
	}
	q := w.unit.loop
	if q == nil {
		return true
	}
	if !await(ctx, q.Working()) {
		return false
	}
	limited := ctx
	if patience > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	// Workers do not wait for a raw informer's list, nor on controller-runtime v0.22 for any handler to have seen one.
	served := toolscache.WaitForCacheSync(limited.Done(), w.synced.soFar()...) && q.Native.AwaitAll(limited) == nil
	return served || limited.Err() != nil && ctx.Err() == nil
}

func await(ctx context.Context, closed <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-closed:
		return true
	}
}
