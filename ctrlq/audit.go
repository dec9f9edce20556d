package ctrlq

import (
	"errors"
	"fmt"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/internal/shadow"
)

// Audit tells report what wakeq would change for a controller, and changes nothing. The
// controller keeps the queue that it would have had: the priority queue or client-go's,
// as its options, its manager and the version of controller-runtime decide.
//
// It compares that queue with [NewQueue]. To compare it with the kit, use kit.NewManager.
//
// controller is the result of the builder's Build or of controller.New, or embeds one. Call
// Audit once for it, before it or its manager starts. The error names a mistake in set-up.
func Audit[K comparable](report *audit.Report, controller reconcile.TypedReconciler[K]) error {
	if report == nil {
		return errors.New("ctrlq: Audit's report is nil")
	}
	// Options.NewQueue would replace the stock queue's constructor, and nothing else says which that is.
	c, err := stock.Open[K](controller)
	if err != nil {
		return fmt.Errorf("ctrlq: Audit needs a controller from the builder's Build or from controller.New, not %T: %w", controller, err)
	}
	if _, ofKit := stock.Reconciler(controller).(bridge.Managed); ofKit {
		return errors.New("ctrlq: the kit has this controller: audit it with kit.NewManager and the Mode Audit")
	}
	if c.Started {
		return errors.New("ctrlq: the controller has made its queue already: call Audit before it starts")
	}
	*c.NewQueue = audited((*shadow.Set)(report), *c.NewQueue)
	return nil
}

// audited returns a constructor of the same queues as newQueue's, with a Tracker on each.
func audited[K comparable](set *shadow.Set, newQueue stock.QueueMaker[K]) stock.QueueMaker[K] {
	return func(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
		watched := &shadow.Limiter[K]{TypedRateLimiter: limiter}
		q := newQueue(name, watched)
		track := func(kind shadow.Stock) *shadow.Tracker[K] {
			t := shadow.NewTracker[K](name, kind, nil)
			watched.Tracker.Store(t)
			set.Add(t)
			return t
		}
		if pq, ok := q.(priorityqueue.PriorityQueue[K]); ok {
			return &auditedQueue[K]{shadow.Queue[K]{TypedRateLimitingInterface: pq, Tracker: track(shadow.PriorityQueue)}, pq}
		}
		return shadow.Watch(q, track(shadow.ClientGo))
	}
}

// An auditedQueue adds the two methods of a priority queue to a [shadow.Queue].
type auditedQueue[K comparable] struct {
	shadow.Queue[K]
	stock priorityqueue.PriorityQueue[K]
}

func (q *auditedQueue[K]) AddWithOpts(o priorityqueue.AddOpts, keys ...K) {
	for _, key := range keys {
		switch {
		case o.RateLimited:
			q.Tracker.RateLimited(key)
			// The shorter of the two delays counts. The limiter will tell of the other.
			if o.After != 0 {
				q.Tracker.Retry(key, o.After)
			}
		case len(keys) == 1 && o.Priority != nil:
			q.Tracker.MaybeRequeue(key, o.After)
		default:
			q.Tracker.AddAfter(key, o.After)
		}
	}
	q.stock.AddWithOpts(o, keys...)
}

func (q *auditedQueue[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	if key, priority, shutdown = q.stock.GetWithPriority(); !shutdown {
		q.Tracker.Started(key)
	}
	return key, priority, shutdown
}
