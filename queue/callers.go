package queue

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/internal/caller"
	"github.com/wakeq/wakeq/internal/machine"
)

// calls are what the page learns from client-go's methods, beyond their effects: who has asked
// for each run, and whether a run that ends in Done has called Forget.
type calls[K comparable] struct {
	watched atomic.Bool // the queue is on a page
	noted   atomic.Bool // and some caller has been noted, which a queue that is used through Triggers never pays for

	book     *caller.Book[K] // nil until then
	blamers  []*func(K)      // one for each call of WatchCalls
	served   caller.Notes    // of the hand-out that is being reported
	timerBuf []machine.Timer
}

// caller returns the stack of the call in progress, or 0 if nobody wants it. It needs no lock.
func (c *calls[K]) caller() caller.ID {
	if c.watched.Load() {
		return caller.Here()
	}
	return 0
}

// mayNote reports whether a call for key belongs in the book, which it opens if need be.
func (q *core[K]) mayNote(key K) bool {
	if len(q.calls.blamers) == 0 || !q.counts(key) {
		return false
	}
	if q.calls.book == nil {
		q.calls.book = caller.NewBook[K]()
		q.calls.noted.Store(true)
	}
	return true
}

func (q *core[K]) noteEvent(key K, by caller.ID, t machine.TriggerID) {
	if q.mayNote(key) {
		q.calls.book.Event(key, caller.Note{By: by, Trigger: uint8(t)})
	}
}

// noteTimer follows a call that has asked for a deadline d from now.
func (q *core[K]) noteTimer(now machine.Time, key K, by caller.ID, t machine.TriggerID, d time.Duration) {
	if !q.mayNote(key) {
		return
	}
	q.calls.book.Timer(key, caller.Note{By: by, Trigger: uint8(t)}, now, now.Add(max(d, 0)), q.callerFacts(now, key))
	if t == machine.OnRetry && q.calls.book.Retry(key, now) {
		for _, blame := range q.calls.blamers {
			(*blame)(key)
		}
	}
}

// noteMove follows a Trigger's call for a timer, which may have taken the place of one that has a caller.
func (q *core[K]) noteMove(key K, t machine.TriggerID) {
	if q.calls.book != nil && isNoted(t) {
		q.calls.book.Revise(key, q.m.Now(), q.callerFacts(q.m.Now(), key))
	}
}

// isNoted reports whether a trigger's timer can have a caller.
func isNoted(t machine.TriggerID) bool { return t == machine.OnAfter || t == machine.OnRetry }

func (q *core[K]) callerFacts(now machine.Time, key K) caller.Facts {
	s := q.m.Explain(now, key, q.calls.timerBuf[:0])
	q.calls.timerBuf = s.Timers
	f := caller.Facts{Pending: uint32(s.Pending), Armed: [2]machine.Time{machine.Unread, machine.Unread}}
	for _, t := range s.Timers {
		if isNoted(t.Trigger) {
			f.Armed[caller.TimerIndex(uint8(t.Trigger))] = t.When
		}
	}
	return f
}

// noteForget needs the lock.
func (q *core[K]) noteForget(key K) {
	if q.calls.book != nil {
		q.calls.book.Forget(key)
	}
}

func (q *core[K]) noteHandOut(c *machine.Change, w *machine.Work[K]) {
	first := machine.Never
	if c.Fired {
		first = c.Deadline
	}
	q.calls.served = q.calls.book.Start(w.Key, uint32(w.Reason), first, c.At)
}

// noteChange settles the outcome of a run that ends. AddRateLimited is often a handler's
// event, so only the worker's Forget tells a success from a failure.
func (q *core[K]) noteChange(c *machine.KeyChange[K]) {
	book := q.calls.book
	if c.EndsRun() && c.Err == nil && c.Outcome != machine.Interrupted {
		if book.Forgot(c.Key) {
			c.Outcome = machine.Succeeded
		} else if c.Outcome == machine.Succeeded {
			book.Done(c.Key, c.At)
		}
	}
	if c.To == machine.Idle {
		book.Drop(c.Key)
	}
}

// These are methods of hook.View, which documents them.

func (in inside[K]) WatchCalls(blame func(K)) (stop func()) {
	q, c := in.q, &in.q.calls
	q.locked(func() {
		c.blamers = append(c.blamers, &blame)
		c.watched.Store(true)
	})
	return func() {
		q.locked(func() {
			c.blamers = slices.DeleteFunc(c.blamers, func(other *func(K)) bool { return other == &blame })
			if len(c.blamers) == 0 {
				c.watched.Store(false)
				c.noted.Store(false)
				c.book, c.served = nil, caller.Notes{}
			}
		})
	}
}

func (in inside[K]) NoteCaller(key K, trigger string) {
	q := in.q
	if by := q.calls.caller(); by != 0 {
		q.locked(func() {
			if t, ok := q.names.register(trigger); ok {
				q.noteEvent(key, by, t)
			}
		})
	}
}

func (in inside[K]) Callers(key K) (due, timers caller.Notes) {
	q := in.q
	q.lock()
	defer q.unlock()
	if q.calls.book == nil {
		return due, timers
	}
	now := q.clock.read()
	return q.calls.book.Revise(key, now, q.callerFacts(now, key))
}

func (in inside[K]) Served() caller.Notes { return in.q.calls.served }
