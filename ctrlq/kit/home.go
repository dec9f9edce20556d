package kit

import (
	"runtime"
	"slices"
	"sync"
	"weak"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/slots"
)

// A home is all that the controllers of one manager share. A manager that is not from NewManager has
// one too, with the default settings.
type home struct {
	settings
	slots   slots.Set
	caching control.Caching // as far as NewManager has seen it

	mu      sync.Mutex
	members []member                // the controllers that have not stopped
	checks  map[string][]*readiness // a manager has one for each name, which controllers may share
	led     bool                    // a controller has begun to work since the manager was elected
}

// A member is a unit, whatever its type of key.
type member interface {
	// moveTo gives it the settings of a home, unless it has them.
	moveTo(h *home) error
	// expect withholds new places for it, unless it has begun to work. The caller has its home's lock.
	expect()
}

// homes finds a manager's from any wrapper of it, by the one thing that they all share. Only the
// manager and its controllers keep a home alive.
var homes = struct {
	sync.Mutex
	byManager map[<-chan struct{}]weak.Pointer[home]
}{byManager: map[<-chan struct{}]weak.Pointer[home]{}}

func homeOf(mgr manager.Manager) *home {
	id := mgr.Elected()
	homes.Lock()
	defer homes.Unlock()
	h := homes.byManager[id].Value()
	if h == nil {
		h = &home{settings: defaults(), checks: map[string][]*readiness{}}
		homes.byManager[id] = weak.Make(h)
		runtime.AddCleanup(h, forgetHome, id)
	}
	return h
}

func forgetHome(id <-chan struct{}) {
	homes.Lock()
	defer homes.Unlock()
	if homes.byManager[id].Value() == nil {
		delete(homes.byManager, id)
	}
}

func (h *home) join(m member) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.members = append(h.members, m)
	m.expect()
}

func (h *home) leave(m member) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.members = slices.DeleteFunc(h.members, func(other member) bool { return other == m })
}

// QueueOf returns the queue of the manager's controller with this name, from when the kit has that until it stops.
// Use it to set a timer from outside a run, to Explain a key or to pause a tenant, and leave taking keys, ending
// runs and shutting down to the controller. A deletion drops what has been set on a trigger of your own.
//
// It reports false in Audit and Off, and if no such controller has requests of the type K. Of several it
// returns the first.
func QueueOf[K comparable](mgr manager.Manager, controller string) (*queue.Queue[K], bool) {
	if mgr == nil {
		return nil, false
	}
	h := homeOf(mgr)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range h.members {
		if u, ok := m.(*unit[K]); ok && u.name == controller && h.mode == On {
			return u.control.Native, true
		}
	}
	return nil, false
}
