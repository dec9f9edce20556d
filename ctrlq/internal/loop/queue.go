package loop

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
)

// Config sets up a Queue.
type Config[K comparable] struct {
	Queue         queue.Config[K]
	Requeue       queue.Policy // how a RequeueAfter meets the pending one
	CancelOnEmpty bool         // an empty Result cancels the pending RequeueAfter
	AlwaysRequeue bool         // a RequeueAfter counts even if it is negative or comes with an error
	FIFO          bool         // every priority is 0

	// Kit gives the queue the rules that keep it in step with the stock one, in place of Requeue
	// and the RetryPolicy. Every reconciler must then be wrapped.
	Kit        bool
	Lifecycle  bool // Hear may be called
	LoosePolls bool // a poll lasts only while each of its runs asks for it again
	Tenants    bool // SetTenant says which group a key is in, in place of Queue.Group

	PollsFrom time.Duration // a RequeueAfter that is this long has low priority and jitter; 0 for none
}

// A Queue is a wakeq queue, and what is known of the runs that it has handed out.
type Queue[K comparable] struct {
	Native *queue.Queue[K]

	cfg                   Config[K]
	hook                  hook.Queue[K]
	handlers              Source[K]
	after, retry, requeue queue.Trigger[K]
	reschedule            func(key K, d time.Duration, priority int) // Replace on requeue, lowering no priority
	lifecycle             lifecycle[K]
	tenants               *tenants[K] // or nil
	causes                causes[K]
	retries, noDeadlines  hook.Set // the retry's trigger, and all whose firings are no deadlines

	// Start sets these two before any worker or handler has the queue.
	limiter ratelimit.Limiter[K]
	sink    *sink // or nil

	started atomic.Bool
	plain   atomic.Bool // a worker has called Get
	first   sync.Once   // closes working
	working chan struct{}

	ctx  context.Context // ends at ShutDown
	stop context.CancelFunc

	mu         sync.Mutex // taken before Native's lock
	runs       runs[K]
	named      map[string]bool // the triggers that handlers' delayed adds may be on
	ofHandlers hook.Set        // those, and "add"
}

// Importers can inline calls into generic code only if this package has instantiated it too.
var _ *Queue[int]

// New returns a Queue that has no goroutine yet. It panics if cfg.Queue is invalid.
func New[K comparable](cfg Config[K]) *Queue[K] {
	requeueWaits := slices.Contains(cfg.Queue.GatedTimers, "requeue")
	if cfg.Kit {
		cfg.Queue.RetryPolicy, cfg.Requeue = queue.Replace, queue.Replace
		cfg.Queue.GatedTimers = slices.Concat(cfg.Queue.GatedTimers, []string{"poll", "requeue"})
		if cfg.FIFO {
			cfg.Requeue = queue.Earliest
		}
	}
	var groups *tenants[K]
	if cfg.Tenants {
		groups = new(tenants[K])
		cfg.Queue.Group = groups.of
	}
	native := queue.New(cfg.Queue)
	q := &Queue[K]{
		Native: native, cfg: cfg, hook: hook.Of(native), tenants: groups,
		after: native.Trigger("after"), retry: native.Trigger("retry"), requeue: native.Trigger("requeue"),
		limiter: cfg.Queue.Limiter,
		working: make(chan struct{}),
		runs:    runs[K]{earlier: map[K]*run[K]{}},
		named:   map[string]bool{"after": true},
	}
	q.reschedule = q.hook.Rescheduler("requeue")
	q.handlers = Source[K]{q: q, events: native.Trigger("add"), timers: q.after, eventSet: q.hook.Set("add"), timerSet: q.hook.Set("after")}
	q.retries, q.noDeadlines, q.ofHandlers = q.hook.Set("retry"), q.hook.Set("retry"), q.hook.Set("add", "after")
	q.ctx, q.stop = context.WithCancel(context.Background())
	if !cfg.Kit {
		return q
	}
	var prompt, eventful hook.Set
	if !requeueWaits {
		prompt = q.hook.Set("requeue")
	}
	if cfg.Lifecycle {
		eventful = q.registerLifecycle()
		q.noDeadlines |= eventful
	}
	q.hook.Classify(prompt, eventful)
	// A replica that warms up has keys for as long as it stands by, and they are neither stalled nor late.
	native.Pause()
	return q
}

// Start brings in what only the controller has: its limiter, which yields to that of
// the Config, and its metrics. Either may be nil. It reports false, and does nothing,
// if it has been called before. Workers and handlers must wait for it.
func (q *Queue[K]) Start(l ratelimit.Limiter[K], m *Metrics) bool {
	if q.started.Swap(true) {
		return false
	}
	if q.limiter == nil {
		if q.limiter = l; l == nil {
			q.limiter = ratelimit.Exponential[K](5*time.Millisecond, 1000*time.Second, 0)
		}
		q.hook.AdoptLimiter(q.limiter)
	}
	if m != nil {
		q.sink = &sink{Metrics: m}
		q.hook.Report(q.sink)
	}
	return true
}

// Working returns a channel that is closed when a worker first asks for a key.
func (q *Queue[K]) Working() <-chan struct{} { return q.working }

// FIFO reports whether the queue ignores priorities.
func (q *Queue[K]) FIFO() bool { return q.cfg.FIFO }

// Pause stops the handing out of keys until Resume.
func (q *Queue[K]) Pause() { q.Native.Pause() }

// Resume ends a Pause.
func (q *Queue[K]) Resume() { q.Native.Resume() }

// AfterShutDown has fn called, on a goroutine of its own, after ShutDown.
func (q *Queue[K]) AfterShutDown(fn func()) { context.AfterFunc(q.ctx, fn) }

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
