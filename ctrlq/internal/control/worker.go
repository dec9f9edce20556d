package control

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/shadow"
	"github.com/wakeq/wakeq/queue"
)

// This file has the calls that a controller's worker makes. A handler that has been given the
// controller's own view of the queue makes some of them too.

// A runState is what is known of a run, from its hand-out until Done.
type runState[K comparable] struct {
	queue.Work[K]
	handle *Run[K] // from when its reconciler starts, if that is wrapped
	result result

	returned bool // the result is known
	passedOn bool // and the worker has made the add that passes it on

	set hook.Set // the deadlines that the reconciler has set

	retryAsked bool // a rate-limited add has been made
	asked      bool // the reconciler has asked for a later run
	polled     bool // and for a poll
	waited     bool // and for an object or a slot, though it is stale
	removed    bool // what it has not asked for since goes, however it ends
	edited     bool // the key's object has been edited
	stale      bool // the key's object has gone or come
	unheard    bool // and no run is to follow for that, as a predicate has refused the event

	inference

	// The reconciler's calls, on the stock queue, and when it made each.
	calls []shadow.Call
	made  []time.Time
}

// Get is GetWithPriority without the priority. A controller calls it when a wrapper
// has hidden the priorities, and its workers' adds then have none.
func (c *Controller[K]) Get() (key K, shutdown bool) {
	if !c.plain.Load() {
		c.plain.Store(true)
	}
	key, _, shutdown = c.GetWithPriority()
	return key, shutdown
}

// GetWithPriority blocks until it can hand out a key, or the queue has shut down.
func (c *Controller[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	c.first.Do(c.startWork)
	w, ok := c.engine.Next()
	if !ok {
		return key, 0, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r, run := c.need(w.Key), c.spareRun
	if run == nil {
		run = new(runState[K])
	}
	run.Work, c.latest, c.spareRun = w, r, nil
	c.setRun(r, run)
	if needed := c.engine.Begin(r); r.echoes != nil && needed {
		c.serveEchoes(r)
	}
	return w.Key, w.Priority, false
}

func (c *Controller[K]) setRun(r *record[K], run *runState[K]) {
	if c.peeked {
		c.peek.Lock()
		defer c.peek.Unlock()
	}
	r.run = run
}

func (c *Controller[K]) startWork() {
	if c.cfg.Begins != nil {
		c.beginOpening()
	}
	if c.told {
		c.hook.StandBy(false)
	}
	close(c.working)
}

// Forget clears key's failure count, unless the worker only thinks that the run has succeeded.
func (c *Controller[K]) Forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := c.running(key); {
	case r == nil:
	case r.run.result.interrupted():
		return
	case !c.told:
		r.run.inferSuccess()
	}
	c.limiter.Forget(key)
}

// Add is a handler's.
func (c *Controller[K]) Add(key K) { c.AddWithOpts(priorityqueue.AddOpts{}, key) }

// AddAfter is a handler's, or that of a worker behind a wrapper.
func (c *Controller[K]) AddAfter(key K, d time.Duration) { c.AddWithOpts(c.delayed(d), key) }

// AddRateLimited is a handler's, or that of a worker behind a wrapper.
func (c *Controller[K]) AddRateLimited(key K) {
	c.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

// AddWithOpts may be a handler's or a worker's. A worker's always has one key, either a delay or
// a rate limit, and a priority unless the worker calls Get.
func (c *Controller[K]) AddWithOpts(o priorityqueue.AddOpts, keys ...K) {
	maybe := (o.RateLimited && o.After == 0 || !o.RateLimited && o.After > 0) && len(keys) == 1 && (o.Priority != nil || c.plain.Load())
	if !maybe || !c.asWorker(o, keys[0]) {
		c.unnamed.AddWithOpts(o, keys...)
	}
}

// asWorker takes o as the worker's add for key's run, and reports false if it cannot be.
func (c *Controller[K]) asWorker(o priorityqueue.AddOpts, key K) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.running(key)
	if r == nil {
		return false
	}
	if !c.told {
		return !c.ShuttingDown() && c.infer(r, o)
	}
	// If a handler's add is just like the worker's and comes first, the worker's takes its place.
	run, result := r.run, &r.run.result
	same := o.RateLimited == result.Retry && (o.RateLimited || result.Err == nil && o.After == result.After) && !result.interrupted()
	if !run.returned || run.passedOn || !same || o.Priority != nil && c.rank(*o.Priority) != c.priorityAfter(run) {
		return false
	}
	run.passedOn = true
	return true
}

// priorityAfter returns the priority of the retry or RequeueAfter that follows a run.
func (c *Controller[K]) priorityAfter(run *runState[K]) int {
	if p := run.result.Priority; p != nil {
		return c.rank(*p)
	}
	return c.rank(run.Priority)
}

// Done ends key's run, and nothing else does. It does nothing to a key that is not running.
//
// The lock makes the run's record and the run end together: before the key is handed out
// again, and with no event of its object or handler's retry in between.
func (c *Controller[K]) Done(key K) {
	c.mu.Lock()
	defer c.unlock()
	r := c.running(key)
	if r == nil {
		return
	}
	run := r.run
	defer c.release(r)
	if !c.told {
		run.result = run.inferred()
	}
	wrote := r.echoes != nil && c.endEchoes(r)
	if r.waits != nil {
		c.endWaits(r)
	}
	if c.opening != nil {
		c.countRun(r)
	}
	c.endLifecycle(r, wrote)
	more := c.engine.End(r)
	c.endCauses(r)
	if r.gone && !more && r.waits == nil {
		c.bury(r)
	}
}

// release takes a run that has ended off its record.
func (c *Controller[K]) release(r *record[K]) {
	run := r.run
	if h := run.handle; h != nil {
		h.record, h.stale = nil, run.stale
	}
	c.setRun(r, nil)
	*run, c.spareRun = runState[K]{}, run
	c.tidy(r)
}
