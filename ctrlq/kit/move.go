package kit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/stock"
)

// Adopt moves a controller that the manager's Add never sees as one: it is in a named field of a wrapper,
// is added as manager.RunnableFunc(c.Start), or is started by your own code. c is the controller, or embeds
// it. Call Adopt before it starts. It then gets all that [NewManager] gives, in the manager's Mode.
//
// The error says why c cannot be moved. To adopt a controller that the kit has already does nothing.
func Adopt(mgr manager.Manager, c any) error {
	if mgr == nil {
		return errors.New("kit: the manager is nil")
	}
	h := homeOf(mgr)
	_, err := h.move(mgr, c)
	if left := (*leftAlone)(nil); errors.As(err, &left) && probe().controllers != nil {
		err = h.leaveAlone(mgr, left)
	}
	if err != nil {
		return fmt.Errorf("kit: Adopt: %w", err)
	}
	return nil
}

// A leftAlone is why a controller cannot be moved.
type leftAlone struct {
	controller string
	why        error
}

func (e *leftAlone) Error() string {
	return fmt.Sprintf("%s cannot be moved, as %v", e.controller, e.why)
}
func (e *leftAlone) Unwrap() error { return e.why }

var (
	errOtherKey = errors.New("its requests are of a type that no kit.WithKeyType names")
	errStarted  = errors.New("it has started")
	errOwnQueue = errors.New("it has a NewQueue of its own")
	errHidden   = errors.New("it is inside a runnable, unless kit.Adopt has been given it")
)

// A newcomer is a unit that has just been made of a controller.
type newcomer interface {
	// watched reports whether the controller has any source yet, or will never show one.
	watched() bool
	// survey takes the sources that it has by now for all that it starts with.
	survey()
}

// A keyType moves a controller with that type of key. Its error wraps errOtherKey for one with another.
type keyType func(h *home, mgr manager.Manager, c any) (newcomer, error)

// move returns nil for a controller that the kit has already.
func (h *home) move(mgr manager.Manager, c any) (n newcomer, err error) {
	if m, ok := stock.Reconciler(c).(member); ok {
		return nil, m.moveTo(h)
	}
	for _, move := range h.keyTypes {
		if n, err = move(h, mgr, c); !errors.Is(err, errOtherKey) {
			break
		}
	}
	return n, err
}

func moveKeyed[K comparable](h *home, mgr manager.Manager, v any) (newcomer, error) {
	c, err := open[K](v)
	if err != nil {
		return nil, err
	}
	u := newUnit(c, mgr, spec[K]{})
	return u, u.moveTo(h)
}

// open's error is a *leftAlone.
func open[K comparable](v any) (stock.Controller[K], error) {
	c, err := stock.Open[K](v)
	switch {
	case probe().controllers != nil && !errors.Is(err, stock.ErrNoController):
		err = probe().controllers
	case errors.Is(err, stock.ErrOtherKey):
		err = errOtherKey
	case err != nil:
		c.Name = fmt.Sprintf("%T", v)
	case c.Started:
		err = errStarted
	case c.HasOwnQueue() || c.Do == nil:
		err = errOwnQueue
	default:
		return c, nil
	}
	return c, &leftAlone{c.Name, err}
}

// leaveAlone logs why a controller is not moved. It returns an error if the fault is not that controller's, but
// Off is the way back, and must work whatever has changed.
func (h *home) leaveAlone(mgr manager.Manager, left *leftAlone) error {
	why := left.why
	if changed := probe().controllers; changed != nil {
		if h.mode != Off {
			return changed
		}
		why = changed
	}
	mgr.GetLogger().Info("wakeq leaves this controller as it is, as "+why.Error(), "controller", left.controller)
	return nil
}

// takeOver moves r if it is a controller, and returns what the manager is to run for it.
func (m *kitManager) takeOver(r manager.Runnable) (manager.Runnable, error) {
	n, err := m.home.move(m, r)
	if left := (*leftAlone)(nil); errors.As(err, &left) {
		if errors.Is(err, stock.ErrNoController) {
			if slices.ContainsFunc(stock.Hidden(r), func(do any) bool { _, ours := do.(member); return !ours }) {
				left.why = errHidden
			} else if !looksLikeController(r) {
				return r, nil
			}
		}
		return r, m.home.leaveAlone(m, left)
	}
	if err != nil || n == nil || !m.running.Load() {
		return r, err
	}
	// A running manager starts r at once, in a race with whoever is about to give it its watches. A builder always
	// gives it one, so that is waited for. Otherwise only those count that it has now.
	if c, ok := r.(eager); ok && stock.InBuilder() {
		return &building{c, n}, nil
	}
	n.survey()
	return r, nil
}

func looksLikeController(r manager.Runnable) bool {
	_, logs := r.(interface{ GetLogger() logr.Logger })
	_, isManager := r.(manager.Manager)
	return logs && !isManager && stock.Hidden(r) == nil
}

// starting is what a manager looks for in a controller, beyond its interface.
type starting interface {
	manager.LeaderElectionRunnable
	Warmup(context.Context) error
}

type eager interface {
	manager.Runnable
	starting
}

// A building is a controller that does not start until its builder has given it its watches.
type building struct {
	eager
	unit newcomer
}

// builderPatience is ample for a builder, which does not block, to go from one watch to its last.
const builderPatience = 50 * time.Millisecond

func (b *building) Start(ctx context.Context) error  { return b.eager.Start(b.await(ctx)) }
func (b *building) Warmup(ctx context.Context) error { return b.eager.Warmup(b.await(ctx)) }

// await waits for the first watch, which is that of For and so decides the lifecycle, and then for the others.
// If Build has failed none ever comes, so it looks ever less often.
func (b *building) await(ctx context.Context) context.Context {
	for pause, watched := builderPatience, false; !watched && ctx.Err() == nil; pause = min(2*pause, time.Hour) {
		watched = b.unit.watched()
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx
}

// A finding is what the kit cannot reach in this version of controller-runtime. Each error is nil if it can.
type finding struct{ controllers, watches error }

// probe tries the kit's reflection on a controller with no options.
var probe = sync.OnceValue(func() finding {
	skip := true
	c, err := controller.NewUnmanaged("default", controller.Options{SkipNameValidation: &skip, Reconciler: reconcile.Func(nil)})
	if err != nil {
		return finding{err, err}
	}
	return finding{stock.CheckDefault[reconcile.Request](c), stock.CheckWatches(c)}
})
