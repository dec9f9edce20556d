package loop

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
)

// Config sets up a Queue.
type Config[K comparable] struct {
	Queue         queue.Config[K]
	Requeue       queue.Policy // how a RequeueAfter meets the pending one
	CancelOnEmpty bool         // an empty Result cancels the pending RequeueAfter
	AlwaysRequeue bool         // a RequeueAfter counts even if it is negative or comes with an error
}

// A Queue is a wakeq queue, and what is known of the runs that it has handed out.
type Queue[K comparable] struct {
	Native *queue.Queue[K]

	cfg                   Config[K]
	handlers              Source[K]
	after, retry, requeue queue.Trigger[K]
	limiter               limiter[K]
	started               atomic.Bool
	plain                 atomic.Bool // a worker has called Get
	needsOutcomes         bool        // a setting has no effect unless a worker's adds are told from handlers'
	meter                 meter[K]

	ctx  context.Context // ends at ShutDown
	stop context.CancelFunc

	mu    sync.Mutex // taken before Native's lock
	runs  runs[K]
	named map[string]bool // the triggers that handlers' delayed adds may be on
}

// Importers can inline calls into generic code only if this package has instantiated it too.
var _ *Queue[int]

// New returns a Queue that has no goroutine yet. It panics if cfg.Queue is invalid.
func New[K comparable](cfg Config[K]) *Queue[K] {
	q := &Queue[K]{cfg: cfg, runs: runs[K]{earlier: map[K]*run[K]{}}, named: map[string]bool{"after": true}}
	q.needsOutcomes = cfg.CancelOnEmpty
	q.limiter.use(cfg.Queue.Limiter, nil)
	cfg.Queue.Limiter = &q.limiter
	q.Native = queue.New(cfg.Queue)
	q.after, q.retry, q.requeue = q.Native.Trigger("after"), q.Native.Trigger("retry"), q.Native.Trigger("requeue")
	q.handlers = Source[K]{q: q, events: q.Native.Trigger("add"), timers: q.after}
	q.ctx, q.stop = context.WithCancel(context.Background())
	return q
}

// Start brings in what only the controller has: its limiter, which yields to that of
// the Config, and its metrics. Either may be nil. It reports false, and does nothing,
// if it has been called before.
func (q *Queue[K]) Start(l ratelimit.Limiter[K], m *Metrics) bool {
	if q.started.Swap(true) {
		return false
	}
	if q.cfg.Queue.Limiter != nil {
		l = q.cfg.Queue.Limiter
	}
	if m == nil {
		q.limiter.use(l, nil)
		return true
	}
	q.limiter.use(l, m.Retries)
	q.meter.Metrics, q.meter.epoch = m, q.Native.Now()
	q.Native.Measure(q.meter.record)
	go q.reportUnfinished()
	return true
}

// Started reports whether Start has been called.
func (q *Queue[K]) Started() bool { return q.started.Load() }

// Len returns the number of Ready and Dirty keys.
func (q *Queue[K]) Len() int {
	s := q.Native.Stats()
	return s.Ready + s.Dirty
}

// NumRequeues returns key's failure count.
func (q *Queue[K]) NumRequeues(key K) int { return q.Native.NumRequeues(key) }

// ShutDown shuts down, and hands out no more keys, even if some are Ready.
func (q *Queue[K]) ShutDown() {
	q.stop()
	q.Native.ShutDown()
}

// ShutDownWithDrain is ShutDown.
func (q *Queue[K]) ShutDownWithDrain() { q.ShutDown() }

// ShuttingDown reports whether the queue has shut down.
func (q *Queue[K]) ShuttingDown() bool { return q.ctx.Err() != nil || q.Native.ShuttingDown() }
