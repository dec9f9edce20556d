package kit

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
)

// standbyAfter is how long a manager may take to report itself elected when it has no
// leader election. Nothing else tells it from a replica that is standing by.
const standbyAfter = 2 * time.Second

var errListing = errors.New("not every object of the initial list has been reconciled")

// A readiness is one controller's check, and the manager's runnable that feeds it.
type readiness struct {
	elected   <-chan struct{}
	served    func(context.Context) bool // waits for the initial list
	onlyLeads bool                       // the controller runs only on the leader

	started atomic.Pointer[time.Time]
	done    atomic.Bool
}

func addReadiness[K comparable](u *unit[K], needsElection *bool, patience time.Duration) error {
	needsElection = cmp.Or(needsElection, u.mgr.GetControllerOptions().NeedLeaderElection)
	r := &readiness{
		elected:   u.mgr.Elected(),
		served:    func(ctx context.Context) bool { return u.awaitList(ctx, patience) },
		onlyLeads: needsElection == nil || *needsElection,
	}
	name, h := "wakeq-"+u.name, u.home
	h.mu.Lock()
	all := append(slices.Clip(h.checks[name]), r)
	h.checks[name] = all
	h.mu.Unlock()
	err := u.mgr.AddReadyzCheck(name, func(*http.Request) error {
		if slices.ContainsFunc(all, (*readiness).listing) {
			return errListing
		}
		return nil
	})
	if err != nil {
		return err
	}
	return u.mgr.Add(r)
}

func (r *readiness) listing() bool { return !r.done.Load() && !r.standingBy() }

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

func (r *readiness) Start(ctx context.Context) error {
	now := time.Now()
	r.started.Store(&now)
	r.done.Store(r.served(ctx))
	return nil
}

// awaitList waits until the initial list is in the queue, and then until it has been served or the
// workers have had patience. It reports false if ctx has ended first.
func (u *unit[K]) awaitList(ctx context.Context, patience time.Duration) bool {
	if !await(ctx, u.started) {
		return false
	}
	if u.home.mode != On {
		return true
	}
	if !await(ctx, u.control.Working()) {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Workers do not wait for a raw informer's list, nor on controller-runtime v0.22 for any handler to have seen one.
	served := toolscache.WaitForCacheSync(limited.Done(), u.listed) && u.control.Native.AwaitAll(limited) == nil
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
