package ctrlq

import (
	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/ctrlq/internal/bridge"
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/queue"
)

// NewQueue is a value for controller.Options.NewQueue. The queue is a
// priorityqueue.PriorityQueue, takes the delays of retries from limiter (nil is 5ms
// doubling to 1000s), and, unless name is empty, reports the workqueue_* series to
// controller-runtime's registry from one goroutine that ends at shutdown.
//
// As with controller-runtime's own queue, Get reports shutdown at once, Len counts
// running keys that must run again, and ShutDownWithDrain does not wait. It also has
// the Pause and Resume of client-go's workqueue.Pausable.
func NewQueue[K comparable](name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	return New(queue.Config[K]{}).NewQueue(name, limiter)
}

// An Adapter is the queue of one controller, made before the controller starts so
// that the reconciler and the watches can use it.
type Adapter[K comparable] struct {
	assembly *bridge.Assembly[K]
}

// An Option changes what a reconciler's Result means. Nil changes nothing.
type Option func(*options)

type options struct {
	earliest, cancelOnEmpty, always bool
}

// EarliestRequeue keeps a pending RequeueAfter that is nearer than the new one,
// which would otherwise replace it. Events then cannot put a poll off.
func EarliestRequeue() Option { return func(o *options) { o.earliest = true } }

// EmptyResultCancels makes an empty Result cancel the pending RequeueAfter, which
// would otherwise stay.
func EmptyResultCancels() Option { return func(o *options) { o.cancelOnEmpty = true } }

// AlwaysRequeue honours the two kinds of RequeueAfter that controller-runtime
// discards: one that comes with an error, terminal or not, and a negative one, which
// runs the key again at once. It needs [Adapter.Reconciler].
func AlwaysRequeue() Option { return func(o *options) { o.always = true } }

// New returns an Adapter, which starts no goroutine until its controller starts.
// It panics if cfg is invalid, naming the field.
//
// If cfg.Limiter is nil, retries follow the controller's RateLimiter. cfg.Policy
// applies to the delayed adds of handlers.
func New[K comparable](cfg queue.Config[K], opts ...Option) *Adapter[K] {
	var o options
	for _, set := range opts {
		if set != nil {
			set(&o)
		}
	}
	requeue := queue.Replace
	if o.earliest {
		requeue = queue.Earliest
	}
	rules := loop.Config[K]{Queue: cfg, Requeue: requeue, CancelOnEmpty: o.cancelOnEmpty, AlwaysRequeue: o.always}
	return &Adapter[K]{bridge.Assemble(rules, bridge.ReasonKey)}
}

// Queue returns the queue itself, for Trigger, Hold, Remove and Explain, and for
// packages metrics and debug. Leave taking keys, ending runs and shutting down to
// the controller.
func (a *Adapter[K]) Queue() *queue.Queue[K] { return a.assembly.Loop.Native }

// NewQueue is the value for controller.Options.NewQueue; see the function [NewQueue].
// It panics if called twice, since two controllers would take each other's keys.
func (a *Adapter[K]) NewQueue(name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	return a.assembly.NewQueue(name, limiter)
}
