package loop

import (
	"time"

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

// A Source makes the adds of one event handler.
type Source[K comparable] struct {
	q              *Queue[K]
	events, timers queue.Trigger[K]
	urgent         *queue.Trigger[K] // or nil
}

// Handlers returns the Source of handlers that have no name.
func (q *Queue[K]) Handlers() Source[K] { return q.handlers }

// Named returns s with its events and delayed adds on the trigger t.
func (s Source[K]) Named(t queue.Trigger[K]) Source[K] {
	s.events, s.timers = t, t
	return s
}

// Urgent returns s with its events as firings of the trigger t, which pass every gate,
// ahead of other keys. Events of a priority below 0 stay as they are.
func (s Source[K]) Urgent(t *queue.Trigger[K]) Source[K] {
	s.urgent = t
	return s
}

// Enqueue makes the add for each key.
func (s *Source[K]) Enqueue(a Add, keys ...K) {
	if s.q.ctx.Err() != nil {
		return
	}
	for _, key := range keys {
		if key == key { //nolint:gocritic,staticcheck // a limiter could never forget NaN
			s.enqueue(a, key)
		}
	}
}

func (s *Source[K]) enqueue(a Add, key K) {
	q := s.q
	if a.RateLimited {
		if d := q.limiter.Load().When(key); a.After == 0 || d < a.After {
			q.askRetry(key, d, a.Priority)
			return
		}
	}
	switch {
	case a.After > 0:
		policy := queue.Earliest
		if q.cfg.Queue.Policy != nil {
			policy = q.cfg.Queue.Policy(key)
		}
		q.limiter.count(a.After)
		s.timers.WithPriority(a.Priority).After(key, a.After, policy)
	case s.urgent != nil && a.Priority >= 0:
		s.urgent.WithPriority(urgent).After(key, 0, queue.Earliest)
	default:
		s.events.WithPriority(a.Priority).Add(key)
	}
}

// askRetry sets the retry timer for a handler. No outcome of a run in progress cancels that.
func (q *Queue[K]) askRetry(key K, d time.Duration, priority int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r := q.runs.find(key); r != nil {
		r.retryAsked = true
	}
	q.limiter.count(d)
	q.retry.WithPriority(priority).After(key, d, queue.Earliest)
}
