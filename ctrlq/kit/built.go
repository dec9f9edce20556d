package kit

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// A built is a Builder's controller.
type built[K comparable] struct {
	controller.TypedController[K]
	wiring *wiring[K]
}

// Watch treats src as WatchesRawSource does.
func (c *built[K]) Watch(src source.TypedSource[K]) error {
	named, err := c.wiring.newWatch("", src)
	if err != nil {
		return fmt.Errorf("kit: %w", err)
	}
	return c.TypedController.Watch(named)
}

// A runnable has what a manager looks for in a controller, beyond its interface.
type runnable interface {
	manager.LeaderElectionRunnable
	Warmup(context.Context) error
}

func (c *built[K]) NeedLeaderElection() bool {
	return c.TypedController.(runnable).NeedLeaderElection()
}

func (c *built[K]) Warmup(ctx context.Context) error {
	if err := c.findManager(ctx); err != nil {
		return err
	}
	return c.TypedController.(runnable).Warmup(ctx)
}

func (c *built[K]) Start(ctx context.Context) error {
	if err := c.findManager(ctx); err != nil {
		return err
	}
	err := c.TypedController.Start(ctx)
	if ctx.Err() != nil { // or it has refused to start twice
		c.wiring.unit.waits.Close()
	}
	return err
}

// findManager is for a controller that a wrapper has hidden from its manager's Add, in a runnable of its own.
func (c *built[K]) findManager(ctx context.Context) error {
	m, ok := ctx.Value(managerKey{}).(*kitManager)
	if !ok {
		return nil
	}
	c.wiring.mu.Lock()
	defer c.wiring.mu.Unlock()
	if err := c.wiring.unit.adopt(m); err != nil {
		return fmt.Errorf("kit: %w", err)
	}
	return nil
}
