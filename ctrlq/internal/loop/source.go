package loop

import (
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// An Add is controller-runtime's AddOpts.
type Add struct {
	After       time.Duration
	RateLimited bool
	Priority    int
	HasPriority bool
}

// urgent is the priority of urgent events. No one would choose it by accident.
const urgent = 1_000_000_001

// inherited returns the priority that a run passes on to its retry or RequeueAfter.
// Urgency ends with the run, or one edit would put a key's polls ahead of all else for ever.
func inherited(priority int) int {
	if priority == urgent {
		return 0
	}
	return priority
}

// rank returns the priority to use for one that was asked for.
func (q *Queue[K]) rank(priority int) int {
	if q.cfg.FIFO {
		return 0
	}
	return priority
}

// Low is the priority of work that no change has caused: controller-runtime's LowPriority.
const Low = -100

// A Source makes the adds of one event handler.
type Source[K comparable] struct {
	q              *Queue[K]
	events, timers queue.Trigger[K]
	eventSet       hook.Set
	timerSet       hook.Set
	urgent         *urgency[K] // or nil
}

type urgency[K comparable] struct {
	queue.Trigger[K]
	name string
}

// A Change makes one Source from another.
type Change[K comparable] func(Source[K]) Source[K]

// Handlers returns the Source of handlers that have no name.
func (q *Queue[K]) Handlers() Source[K] { return q.handlers }

// Named registers a trigger, and returns the Change that puts events and delayed adds on it.
func (q *Queue[K]) Named(name string) Change[K] {
	events, eventSet := q.Native.Trigger(name), q.hook.Set(name)
	timers, timerSet := events, eventSet
	if name == "add" || setByRuns(name) {
		timers, timerSet = q.after, q.handlers.timerSet
	} else {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.named[name] = true
		q.ofHandlers |= eventSet
	}
	return func(s Source[K]) Source[K] {
		s.events, s.timers, s.eventSet, s.timerSet = events, timers, eventSet, timerSet
		return s
	}
}

// setByRuns reports whether the end of a run may replace or cancel the trigger's timer.
func setByRuns(name string) bool { return name == "retry" || name == "requeue" }

// Urgent registers a trigger, and returns the Change that makes events its firings, which
// pass every gate, ahead of other keys. Events of a priority below 0 stay as they are.
func (q *Queue[K]) Urgent(name string) Change[K] {
	u := &urgency[K]{q.Native.Trigger(name).WithPriority(urgent), name}
	return func(s Source[K]) Source[K] {
		s.urgent = u
		return s
	}
}

// Forget clears key's failure count, and says nothing of its run.
func (s *Source[K]) Forget(key K) { s.q.limiter.Forget(key) }

// Enqueue makes the add for each key.
func (s *Source[K]) Enqueue(a Add, keys ...K) {
	for _, key := range keys {
		s.EnqueueFor(a, key, nil)
	}
}

// EnqueueFor makes the add, and unless why is nil, keeps that for the run that serves it.
func (s *Source[K]) EnqueueFor(a Add, key K, why *Why) {
	q := s.q
	if q.ctx.Err() != nil || key != key { //nolint:gocritic,staticcheck // a limiter could never forget NaN
		return
	}
	a.Priority = q.rank(a.Priority)
	if why == nil && a.After <= 0 && !a.RateLimited && s.urgent == nil {
		s.events.WithPriority(a.Priority).Add(key)
		return
	}
	var backoff time.Duration
	if a.RateLimited {
		backoff = q.limiter.When(key)
		a.RateLimited = a.After == 0 || backoff < a.After
	}
	policy := queue.Earliest
	if !a.RateLimited && a.After > 0 && q.cfg.Queue.Policy != nil {
		policy = q.cfg.Queue.Policy(key)
	}

	// The lock keeps an add from falling between urge's look at a timer and its firing, and a note with its add.
	q.mu.Lock()
	defer q.mu.Unlock()
	trigger := s.eventSet
	switch {
	case a.RateLimited:
		trigger = q.retries
		q.askRetry(key, backoff, a.Priority)
	case a.After > 0:
		trigger = s.timerSet
		q.sink.Retried(a.After)
		s.timers.WithPriority(a.Priority).After(key, a.After, policy)
	case s.urgent != nil && a.Priority >= 0:
		q.urge(s.urgent, key)
	default:
		s.events.WithPriority(a.Priority).Add(key)
	}
	if why != nil {
		q.note(key, why, trigger, a.RateLimited || a.After > 0)
	}
}

// urge makes an urgent event, which is a deadline of now. That would use up a timer
// that the trigger has armed, and a later Replace or Cancel would retract it. Where
// either can happen, the trigger gets a plain event, and "add" gets the deadline:
// nothing else sets that timer.
func (q *Queue[K]) urge(u *urgency[K], key K) {
	t := u.Trigger
	if _, armed := q.deadline(key, u.name); armed || setByRuns(u.name) || q.cfg.Queue.Policy != nil && q.named[u.name] {
		t.Add(key)
		t = q.handlers.events.WithPriority(urgent)
	}
	t.After(key, 0, queue.Earliest)
}

// askRetry makes a handler's rate-limited add. No outcome of a run in progress cancels that.
func (q *Queue[K]) askRetry(key K, d time.Duration, priority int) {
	policy := queue.Earliest
	if r := q.runs.find(key); r != nil {
		if q.cfg.Kit && !q.cfg.FIFO && !r.retryAsked && !q.isExtra(q.hook.Facts(key)) {
			policy = queue.Replace // the priority queue has dropped any earlier retry at the hand-out
		}
		r.retryAsked = true
	}
	if q.cfg.Lifecycle {
		q.lifecycle.limited.Set(key, struct{}{})
	}
	q.sink.Retried(d)
	q.retry.WithPriority(priority).After(key, d, policy)
}

// deadline returns the time of the trigger's timer for key.
func (q *Queue[K]) deadline(key K, trigger string) (when time.Time, armed bool) {
	for _, t := range q.Native.Explain(key).Timers {
		if t.Trigger == trigger {
			return t.When, true
		}
	}
	return when, false
}

// TryNamed registers a trigger as Named does, and reports false if the queue has no room for it.
func (q *Queue[K]) TryNamed(name string) (ok bool) {
	defer func() { ok = recover() == nil }()
	q.Named(name)
	return true
}
