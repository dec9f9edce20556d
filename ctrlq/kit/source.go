package kit

import (
	"context"
	"fmt"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// A namedSource shows its source a view of the queue whose adds have a name. The name
// is so put on last, after any wrapper has rewritten the key.
type namedSource[K comparable] struct {
	inner source.TypedSource[K]
	named loop.Change[K]
}

func (s *namedSource[K]) Start(ctx context.Context, q workqueue.TypedRateLimitingInterface[K]) error {
	return s.inner.Start(ctx, bridge.Changed(q, s.named))
}

func (s *namedSource[K]) WaitForSync(ctx context.Context) error {
	if syncing, ok := s.inner.(source.TypedSyncingSource[K]); ok {
		return syncing.WaitForSync(ctx)
	}
	return nil
}

// String is what the controller would log of the source itself.
func (s *namedSource[K]) String() string {
	if described, ok := s.inner.(fmt.Stringer); ok {
		return described.String()
	}
	return fmt.Sprintf("%T", s.inner)
}
