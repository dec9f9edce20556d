package loop

// This file has the calls that a controller's worker makes. A handler that was given the
// controller's own view of the queue makes some of them too.

// Get is GetWithPriority without the priority. A controller calls it when a wrapper
// has hidden the priorities, and its workers' adds then have none.
func (q *Queue[K]) Get() (key K, shutdown bool) {
	if !q.plain.Load() {
		q.plain.Store(true)
	}
	key, _, shutdown = q.GetWithPriority()
	return key, shutdown
}

// GetWithPriority blocks until it can hand out a key, or the queue has shut down.
func (q *Queue[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	q.first.Do(q.startWork)
	w, err := q.Native.Next(q.ctx)
	if err != nil {
		return key, 0, true
	}
	q.mu.Lock()
	q.runs.begin(&w)
	q.mu.Unlock()
	return w.Key, inherited(w.Priority), false
}

func (q *Queue[K]) startWork() {
	if q.cfg.Kit {
		q.Native.Resume()
	}
	close(q.working)
}

// Forget clears key's failure count, unless the worker only thinks that the run has succeeded.
func (q *Queue[K]) Forget(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch r := q.runs.find(key); {
	case r == nil:
	case r.result.Outcome == Interrupted:
		return
	case r.phase == unknown:
		q.inferSuccess(r)
	}
	q.limiter.Forget(key)
}

// Enqueue is an add that may be a handler's or a worker's. A worker's always has one
// key, either a delay or a rate limit, and a priority unless the worker calls Get.
func (q *Queue[K]) Enqueue(a Add, keys ...K) {
	maybe := (a.RateLimited && a.After == 0 || !a.RateLimited && a.After > 0) &&
		len(keys) == 1 && (a.HasPriority || q.plain.Load())
	if !maybe || !q.asWorker(a, keys[0]) {
		q.handlers.Enqueue(a, keys...)
	}
}

// asWorker takes a as the worker's add for key's run, and reports false if it cannot be.
func (q *Queue[K]) asWorker(a Add, key K) bool {
	if q.ctx.Err() != nil {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	switch {
	case r == nil || r.phase == reconciling:
		return false
	case r.phase == returned:
		return q.isEcho(r, a)
	}
	return q.inferFrom(r, a)
}

// Done ends key's run. It does nothing to a key that is not running.
//
// The lock makes the run's record and the run end together: before the key is handed
// out again, and with no event of the lifecycle or handler's retry in between.
func (q *Queue[K]) Done(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	r := q.runs.find(key)
	if r == nil {
		return
	}
	defer q.runs.end(r)
	if r.phase == unknown {
		q.endInferred(r)
	} else {
		q.apply(r)
	}
}
