package control

import (
	"cmp"
	"math"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// onWakeq is the engine of the mode on. Its rules keep the queue in step with the stock one.
type onWakeq[K comparable] struct {
	*Controller[K]
	sink *sink // or nil

	// Under the Controller's lock:
	delays bool // some handler has made a delayed add
	polls  bool // some run has asked for a poll
}

func (e *onWakeq[K]) Open(name string) {
	if e.cfg.Queue.Limiter != nil {
		e.limiter = e.cfg.Queue.Limiter
	}
	e.hook.AdoptLimiter(e.limiter)
	if e.sink = sinkFor(name, e.cfg.FIFO); e.sink != nil {
		e.hook.Report(e.sink)
	}
}

func (e *onWakeq[K]) Close()                 { e.Native.ShutDown() }
func (e *onWakeq[K]) Facts(key K) hook.Facts { return e.hook.Facts(key) }
func (e *onWakeq[K]) Afresh(key K)           { e.Native.Forget(key) }
func (e *onWakeq[K]) Retract(key K)          { e.names.echo.Cancel(key) }

// Due counts the running keys that must run again, as the priority queue does.
func (e *onWakeq[K]) Due() int {
	s := e.Native.Stats()
	if e.cfg.FIFO {
		return s.Ready
	}
	return s.Ready + s.Dirty
}

func (e *onWakeq[K]) Next() (queue.Work[K], bool) {
	w, err := e.Native.Next(e.ctx)
	return w, err == nil
}

func (e *onWakeq[K]) Event(key K, t *trigger[K], priority int, urgent bool) {
	if urgent {
		t.WithPriority(e.rank(priority)).After(key, 0, queue.Earliest)
	} else {
		t.WithPriority(e.rank(priority)).Add(key)
	}
}

func (e *onWakeq[K]) Postpone(key K, d time.Duration, priority int) {
	e.names.echo.WithPriority(e.rank(priority)).After(key, d, queue.Earliest)
}

func (e *onWakeq[K]) Delay(r *record[K], s *Source[K], o priorityqueue.AddOpts) *trigger[K] {
	priority := e.rank(priorityOf(o))
	if o.RateLimited {
		// Of a delay and a rate limit the priority queue takes the shorter, and client-go's the rate limit.
		if d := e.limiter.When(r.key); o.After == 0 || d < o.After || e.cfg.FIFO {
			e.askRetry(r, d, priority)
			r.limited = e.lifecycle
			return &e.names.retry
		}
	}
	e.sink.Retried(o.After)
	if o.After <= 0 {
		s.events.WithPriority(priority).Add(r.key)
		return &s.events
	}
	policy := queue.Earliest
	if e.cfg.Queue.Policy != nil {
		policy = e.cfg.Queue.Policy(r.key)
	} else if r.kept&s.timers.set != 0 {
		e.makeWay(r, &s.timers, o.After, priority)
	}
	e.delays = true
	s.timers.WithPriority(priority).After(r.key, o.After, policy)
	return &s.timers
}

// Begin notes which delayed adds the priority queue would lose at this hand-out.
func (e *onWakeq[K]) Begin(r *record[K]) bool {
	if e.delays && !e.cfg.FIFO {
		r.kept = e.Facts(r.key).Armed & (r.kept | hook.Set(e.names.ofAdds.Load()))
	}
	return true
}

// makeWay moves a delayed add that only wakeq has kept to the timer of "add", which has no other use, if a later one
// is about to be set. That would otherwise merge into it, and miss the run that stock makes.
func (e *onWakeq[K]) makeWay(r *record[K], t *trigger[K], d time.Duration, priority int) {
	r.kept &^= t.set
	for _, timer := range e.Native.Explain(r.key).Timers {
		if timer.Trigger == t.name && timer.When.Sub(e.Native.Now()) < d {
			e.names.add.WithPriority(priority).At(r.key, timer.When, queue.Earliest)
			t.WithPriority(priority).After(r.key, d, queue.Replace)
		}
	}
}

func (e *onWakeq[K]) Drop(r *record[K], t *trigger[K], priority int, always bool) (fired bool) {
	keep := hook.Set(e.names.ofAdds.Load())
	if r.limited {
		keep |= e.names.retry.set
	}
	e.Native.Forget(r.key)
	fired = e.hook.Reset(r.key, ^keep, t.set, always)
	// A run that the reset has started may have no record yet, and must not be given a second.
	if e.rank(priority) > 0 && e.Facts(r.key).Pending&t.set != 0 {
		e.Event(r.key, t, priority, true)
	}
	return fired
}

func (e *onWakeq[K]) Plan(r *record[K], w *queue.Work[K], c call) {
	switch {
	case c.Name == "":
		// The queue would keep the run's own deadlines, as it cannot tell them from a handler's.
		if r != nil && r.run.set != 0 {
			e.hook.Reset(w.Key, r.run.set, 0, false)
		}
		e.Native.Remove(w.Key)
	case c.Period > 0:
		e.polls = true
		e.hook.ShareTurns()
		e.names.poll.WithPriority(e.rank(Low)).Every(w.Key, c.Period)
	case c.Set:
		e.Native.Trigger(c.Name).WithPriority(e.rank(w.Priority)).After(w.Key, c.Left, c.policy)
		if r != nil {
			r.run.set |= e.hook.Set(c.Name)
		}
	default:
		e.Native.Trigger(c.Name).Cancel(w.Key)
	}
}

func (e *onWakeq[K]) End(r *record[K]) (more bool) {
	run := r.run
	r.limited = r.limited && run.retryAsked
	if r.kept != 0 {
		r.kept &= e.Facts(r.key).Armed
	}
	switch {
	case run.stale:
		e.hook.Abandon(r.key, run.result.Err)
	case run.result.Retry:
		priority := e.priorityAfter(run)
		if e.told && !run.handle.interrupted() && e.hook.RetryAfterIn(run.result.Err) <= 0 {
			e.retryFailure(r, priority)
		}
		e.Native.FinishWithPriority(r.key, run.result.Err, priority)
	default:
		e.conclude(r)
	}
	return r.gone && e.Facts(r.key) != hook.Facts{}
}

// conclude ends a run that needs no retry: it has succeeded, or given up.
func (e *onWakeq[K]) conclude(r *record[K]) {
	run := r.run
	if run.result.Err == nil && run.result.After > 0 {
		e.requeue(r.key, run.result.After, e.priorityAfter(run), run.result.Priority != nil)
	}
	// No deletion is going to end such a poll, so it lasts only while each of its runs asks for it.
	if (r.gone || !e.lifecycle) && run.handle != nil && !run.polled && run.Reason.Has("poll") {
		e.names.poll.Cancel(r.key)
	}
	// client-go's queue cannot take a retry back, and so still makes that run. It would hold up a poll or a gate, which stock lacks.
	keeps := e.cfg.FIFO && !e.cfg.Shares && !e.polls
	switch {
	case run.result.Err == nil && keeps:
		e.hook.Abandon(r.key, nil)
		return
	case run.result.Err == nil || run.retryAsked:
	case !keeps:
		e.names.retry.Cancel(r.key) // also one that the reconciler has set on the native queue
	default:
		if f := e.Facts(r.key); (f.Armed|f.Pending)&e.names.retry.set != 0 {
			e.keepRetry(r, f, 0)
		}
	}
	e.hook.GiveUp(r.key, run.result.Err)
}

// pollJitter is the most of a RequeueAfter that is taken off it when it counts as a poll, unless the Config has a Jitter.
const pollJitter = 0.1

// requeue sets a RequeueAfter. The priority queue has dropped the pending one, and client-go's keeps the nearer.
func (e *onWakeq[K]) requeue(key K, d time.Duration, priority int, explicit bool) {
	e.sink.Retried(d)
	if e.cfg.PollsFrom > 0 && d >= e.cfg.PollsFrom && !explicit {
		d, priority = hook.Early(d, cmp.Or(e.cfg.Queue.Jitter, pollJitter)), Low
	}
	policy := queue.Replace
	if e.cfg.FIFO {
		policy = queue.Earliest
	}
	e.names.requeue.WithPriority(priority).After(key, d, policy)
}

// retryFailure sets the retry of a run that has failed. The stock queue might not have made a run
// that only deadlines have caused, so its failure leaves a pending retry and the count alone.
func (e *onWakeq[K]) retryFailure(r *record[K], priority int) {
	if f := e.Facts(r.key); e.forDeadlines(f) && (f.Armed|f.Pending)&e.names.retry.set != 0 {
		e.keepRetry(r, f, priority)
	} else {
		e.askRetry(r, e.limiter.When(r.key), priority)
	}
}

// keepRetry makes a running key's pending retry outlast the run, by asking for it again in a way that moves nothing.
// Under Earliest an armed timer is nearer than the end of time, and a deadline of now merges with a firing.
func (e *onWakeq[K]) keepRetry(r *record[K], f hook.Facts, priority int) {
	d := time.Duration(0)
	if f.Armed&e.names.retry.set != 0 {
		d = math.MaxInt64
	}
	r.run.retryAsked = true
	e.names.retry.WithPriority(priority).After(r.key, d, queue.Earliest)
}

// askRetry makes a rate-limited add, which no outcome of a run in progress cancels.
func (e *onWakeq[K]) askRetry(r *record[K], d time.Duration, priority int) {
	policy := queue.Earliest
	if run := r.run; run != nil {
		if !e.cfg.FIFO && !run.retryAsked && !e.forDeadlines(e.Facts(r.key)) {
			policy = queue.Replace // the priority queue has dropped any earlier retry at the hand-out
		}
		run.retryAsked = true
	}
	e.sink.Retried(d)
	e.names.retry.WithPriority(priority).After(r.key, d, policy)
}

// forDeadlines reports whether only deadlines have caused the run in progress.
func (e *onWakeq[K]) forDeadlines(f hook.Facts) bool {
	return f.Events == 0 && f.Firings&(e.names.eventful|e.names.retry.set) == 0
}
