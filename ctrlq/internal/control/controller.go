package control

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/wakeq/wakeq/ctrlq/internal/shrink"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/internal/table"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
	"github.com/wakeq/wakeq/slots"
)

// Config sets up a Controller. The zero value stands in for controller-runtime's priority queue.
type Config[K comparable] struct {
	Queue     queue.Config[K] // its RetryPolicy is ignored, as retries are stock's
	FIFO      bool            // it stands in for client-go's queue, so every priority is 0
	Shares    bool            // lower priorities get their share of the workers from the start
	PollsFrom time.Duration   // a RequeueAfter that is this long has low priority and jitter; 0 for none
	Unbraked  bool            // a loop is named, and its echoes do not wait

	Edits  predicate.Predicate        // passes the updates that are edits whatever their generation; or nil
	Tenant func(client.Object) string // takes the place of Queue.Group; or nil

	// Stock, unless it is nil, makes the queue that hands out the keys. Audit is then told of it, unless that is nil.
	Stock stock.QueueMaker[K]
	Audit func() *shadow.Tracker[K]

	Slots  *slots.Set            // or nil
	Begins func()                // is called before the first key is handed out, and must lead to AwaitFirstRuns; or nil
	Own    func(K) client.Object // returns a key's own object from the cache, or nil; it may be nil

	Cluster Cluster // or nil, and then no awaited object ever changes
	Caching Caching
	Log     logr.Logger
}

// A Controller is the queue as a controller's workers see it, and as a source does that has no [Source].
type Controller[K comparable] struct {
	// Native has the names of the Reasons in every mode, and the keys unless the Config has Stock.
	Native  *queue.Queue[K]
	Holders *slots.Holders[K]

	cfg     Config[K]
	hook    hook.Queue[K]
	engine  engine[K]
	names   names[K]
	unnamed *Source[K]
	kinds   kinds

	failures *failures[K]

	// These are set before any worker or handler has the queue.
	limiter   ratelimit.Limiter[K]
	told      bool   // every run goes through Reconcile
	lifecycle bool   // Hear is told of the keys' own objects
	kind      string // of those, if it is known

	plain   atomic.Bool   // a worker has called Get
	first   sync.Once     // closes working
	working chan struct{} // closed when a worker first asks for a key
	ctx     context.Context
	stop    context.CancelFunc // is called by ShutDown

	mu sync.Mutex // is taken before the engine's lock
	records[K]
	readers shrink.Map[object, *shrink.Map[K, struct{}]] // the keys that have a reading of each
	tenures uint64                                       // counts the claims on slots
	opening *opening[K]                                  // until the initial list has been served; or nil
	rows    atomic.Int32                                 // the records that have echoes
	after   []func()                                     // for unlock to call
}

var _ priorityqueue.PriorityQueue[int] = (*Controller[int])(nil)

// New returns a Controller that has no goroutine yet. It panics if cfg.Queue is invalid.
func New[K comparable](cfg Config[K]) *Controller[K] {
	c := &Controller[K]{working: make(chan struct{}), failures: newFailures[K]()}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.byKey = table.New[K, *record[K]]()
	if cfg.Tenant != nil {
		cfg.Queue.Group, c.peeked = c.tenantOf, true
	}
	waitForRetry := cfg.Queue.GatedTimers
	if cfg.Queue.BackoffEvents {
		waitForRetry = append(slices.Clip(waitForRetry), "echo")
	}
	cfg.Queue.RetryPolicy = queue.Replace
	cfg.Queue.GatedTimers = slices.Concat(cfg.Queue.GatedTimers, []string{"poll", "requeue", "echo"})
	c.cfg, c.Native = cfg, queue.New(cfg.Queue)
	c.hook = hook.Of(c.Native)
	c.registerNames(waitForRetry)
	c.unnamed = c.Source("", false)
	if !cfg.FIFO {
		c.hook.OrderAsStock()
	}
	if cfg.Shares {
		c.hook.ShareTurns()
	}
	c.engine = &onWakeq[K]{Controller: c}
	if cfg.Stock != nil {
		c.engine = &onStock[K]{Controller: c}
	}
	if cfg.Slots != nil {
		c.Holders = slots.NewHolders(cfg.Slots, c.slotIsFree)
	}
	return c
}

// Start brings in what only the controller has: the name of its series, or none, and its limiter,
// which may be nil. It is called once, and workers and handlers must wait for it.
func (c *Controller[K]) Start(name string, limiter workqueue.TypedRateLimiter[K]) {
	if c.limiter = limiter; limiter == nil {
		c.limiter = ratelimit.Exponential[K](5*time.Millisecond, 1000*time.Second, 0)
	}
	c.engine.Open(name)
}

// ExpectResults comes before Start, and says that each run will go through Reconcile. Otherwise
// a run's Result has to be read from its worker's calls.
//
// Such a queue is paused until its first worker comes. A replica that warms up has keys for as
// long as it stands by, and they are neither stalled nor late.
func (c *Controller[K]) ExpectResults() {
	c.told = true
	c.hook.StandBy(true)
}

// ExpectLifecycle comes before the first event, and says that Hear will be told of the keys' own
// objects. Their kind is "" if it is not known.
func (c *Controller[K]) ExpectLifecycle(kind string) { c.lifecycle, c.kind = true, kind }

// Working returns a channel that is closed when a worker first asks for a key.
func (c *Controller[K]) Working() <-chan struct{} { return c.working }

// Pause stops the handing out of keys until Resume. On the stock queue it does nothing.
func (c *Controller[K]) Pause() { c.Native.Pause() }

// Resume ends a Pause.
func (c *Controller[K]) Resume() { c.Native.Resume() }

// Len returns the number of keys that are due.
func (c *Controller[K]) Len() int { return c.engine.Due() }

// NumRequeues returns key's failure count.
func (c *Controller[K]) NumRequeues(key K) int { return c.limiter.NumRequeues(key) }

// AfterShutDown has fn called, on a goroutine of its own, after ShutDown.
func (c *Controller[K]) AfterShutDown(fn func()) { context.AfterFunc(c.ctx, fn) }

// ShuttingDown reports whether ShutDown has been called.
func (c *Controller[K]) ShuttingDown() bool { return c.ctx.Err() != nil }

// ShutDownWithDrain is ShutDown, as on controller-runtime's queue.
func (c *Controller[K]) ShutDownWithDrain() { c.ShutDown() }

// ShutDown closes the Controller for good. Keys give up their waits and slots, a running one when
// its run ends. On wakeq no more keys are handed out, even if some are Ready.
func (c *Controller[K]) ShutDown() {
	c.mu.Lock()
	defer c.unlock()
	if c.ShuttingDown() {
		return
	}
	c.stop()
	c.after = append(c.after, c.engine.Close)
	for _, r := range c.all() {
		if r.run == nil {
			c.dropWaits(r)
			c.tidy(r)
		}
	}
}

// unlock ends a call that may have left work for when the lock is free, such as a line for the user's logger.
func (c *Controller[K]) unlock() {
	after := c.after
	if after == nil {
		c.mu.Unlock()
		return
	}
	c.after = nil
	c.mu.Unlock()
	for _, fn := range after {
		fn()
	}
}

// Low is the priority of work that no change has caused: controller-runtime's LowPriority.
const Low = -100

// rank returns the priority to use for one that was asked for.
func (c *Controller[K]) rank(priority int) int {
	if c.cfg.FIFO {
		return 0
	}
	return priority
}
