package kit

import (
	"cmp"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/queue"
)

// defaultSlowAfter is what an audit takes for slow, if nothing says.
const defaultSlowAfter = 5 * time.Second

// loopConfig returns what u's builder and its manager have asked for. The builder comes first.
func (u *unit[K]) loopConfig(s *settings) loop.Config[K] {
	cfg := loop.Config[K]{
		Kit: true, FIFO: u.fifo, LoosePolls: u.moved, PollsFrom: cmp.Or(u.pollsFrom, s.pollsFrom),
		Lifecycle: u.lifecycle != nil, Tenants: u.lifecycle != nil && u.lifecycle.tenant != nil,
	}
	if u.config != nil {
		cfg.Queue = *u.config
	} else if ofManager, ok := any(s.config).(func(string) queue.Config[K]); ok && ofManager != nil {
		cfg.Queue = ofManager(u.name)
	}
	if s.slowAfter > 0 {
		u.isolate(&cfg.Queue, s.slowAfter)
	}
	return cfg
}

func (u *unit[K]) isolate(cfg *queue.Config[K], slowAfter time.Duration) {
	if cfg.Group == nil {
		cfg.Group, _ = any(func(req reconcile.Request) string { return req.Namespace }).(func(K) string)
	}
	switch {
	case cfg.Slow != queue.Slow{}:
	case u.workers > 1:
		cfg.Slow = queue.Slow{After: slowAfter, Running: u.workers - max(u.workers/8, 1)}
	default:
		u.log.Info("wakeq can keep no worker for quick work, as this controller has only one: raise MaxConcurrentReconciles")
	}
}
