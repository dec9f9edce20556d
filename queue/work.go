package queue

import (
	"context"
	"errors"

	"github.com/wakeq/wakeq/internal/machine"
)

// ErrShutDown is what Next returns once the queue has shut down and no key is Ready
// but behind a pause.
var ErrShutDown = errors.New("wakeq: queue is shut down")

// Work is a key that has been handed out, and why.
type Work[K comparable] struct {
	Key      K
	Reason   Reason
	Priority int
	Hot      bool // one of this run's events found the throttle's bucket empty
}

// Get blocks until it can hand out a key, which the caller must pass to Done or
// Finish. It reports shutdown once the queue has shut down and no key is Ready
// but behind a pause.
func (q *Queue[K]) Get() (key K, shutdown bool) {
	var w machine.Work[K]
	err := q.next(context.Background(), &w)
	return w.Key, err != nil
}

// Next is Get with a context and a Reason. The error is ctx.Err() or [ErrShutDown].
// If ctx has ended, it takes no key.
func (q *Queue[K]) Next(ctx context.Context) (Work[K], error) {
	var w machine.Work[K]
	err := q.next(ctx, &w)
	return q.work(&w), err
}

// TryNext is Next that never waits. It reports false if no key can be handed out now,
// whatever the cause, though every deadline that had passed at the call has fired.
// Use it in place of a loop of Len and Get, which can block.
func (q *Queue[K]) TryNext() (Work[K], bool) {
	var w machine.Work[K]
	q.lock()
	defer q.unlock()
	now := q.runTime()
	for called := now; !q.handOut(now, &w); now = q.nextBatch() {
		if !q.m.Behind(min(called, now)) && !q.m.CanStart() {
			return Work[K]{}, false
		}
	}
	return q.work(&w), true
}

func (q *core[K]) work(w *machine.Work[K]) Work[K] {
	return Work[K]{Key: w.Key, Reason: q.names.reason(w.Reason), Priority: w.Priority, Hot: w.Hot}
}

func (q *core[K]) next(ctx context.Context, w *machine.Work[K]) error {
	q.lock()
	defer q.unlock()
	for now := q.runTime(); ; {
		switch err := ctx.Err(); {
		case err != nil:
			return err
		case q.handOut(now, w):
			return nil
		case q.m.Behind(now) || q.m.CanStart():
			now = q.nextBatch()
		case q.m.Exhausted():
			q.deserted = q.m.Runs() == 0
			return ErrShutDown
		default:
			q.deserted = false
			spare := q.hasRoom(0)
			q.blockWorker(now, ctx.Done())
			now = q.runTime()
			if spare {
				q.woke = now
			}
		}
	}
}

// nextBatch lets others have the lock between two batches of work, and returns the time.
func (q *core[K]) nextBatch() machine.Time {
	q.wakeAndUnlock()
	q.lock()
	return q.runTime()
}

// handOut starts a run, if a batch of work finds a key that may start.
func (q *core[K]) handOut(now machine.Time, w *machine.Work[K]) bool {
	offer := q.m.Choose(now, w)
	if q.m.Unreported() {
		q.notifyObservers()
	}
	if offer == nil || offer.Paced() && !q.secureTokens(offer) {
		*w = machine.Work[K]{}
		q.settleLimits()
		return false
	}
	if q.m.Logging() {
		q.reportHandOut(offer, w) // first, so that if an observer panics the key is still Ready
	}
	if offer.Paced() {
		q.paces.Spend(&offer.Turn)
	}
	q.m.Take(w)
	q.deserted = false
	return true
}

func (q *core[K]) secureTokens(offer *machine.Offer) bool {
	refused, reading := q.paces.Secure(&offer.Turn)
	if refused != nil {
		q.m.Refuse(refused, reading)
	}
	return refused == nil
}

// Done ends key's run. If the key is Dirty it joins the back of the queue.
//
// Done does nothing to a key that is not running, unless the queue's last Finish was of that key. Then it
// panics: a run that is ended twice would sooner or later end another worker's.
func (q *Queue[K]) Done(key K) {
	q.lock()
	defer q.unlock()
	ended := q.m.Done(q.runTime(), key, nil)
	if !q.finished.any || q.finished.hash != q.m.Hash(key) {
		return
	}
	if !ended {
		panic("wakeq: Done was called after Finish, which has ended the run already: call only one of them")
	}
	q.finished = lastKey{}
}

// A lastKey stands for a key, if there has been any. The key itself would be kept from the collector.
type lastKey struct {
	hash uint32
	any  bool
}

// Finish ends key's run, in place of Done, and deals with its outcome. It does nothing
// to a key that is not running.
//
// Success clears the failure count, and drops the retry timer and its firing. If a
// retry was asked for during this run, all three stay, so that the key backs off.
//
// Failure first drops the firing of a retry that was armed before this run. If the
// retry timer is armed, an event ran the key early: the timer stays and no failure
// is counted. Otherwise it is AddRateLimited. The run's Reason is carried into that
// of the key's next run; it causes no run by itself, and goes if the key becomes Idle.
//
// Under a [Config.RetryPolicy] of Replace, only a retry that was asked for during this run
// stays. The error of a run that was interrupted, while the key is still Dirty, is no failure.
// An error from [RetryAfter] always is one, and sets the retry itself.
func (q *Queue[K]) Finish(key K, err error) { q.finish(key, err, nil) }

// FinishWithPriority is Finish, but a retry that it arms has the given priority
// instead of the run's.
func (q *Queue[K]) FinishWithPriority(key K, err error, priority int) { q.finish(key, err, &priority) }

// finish reports whether the key was running.
func (q *Queue[K]) finish(key K, err error, priority *int) bool {
	if err == nil {
		return q.succeed(key)
	}
	asked := retryAfterIn(err)
	q.lock()
	defer q.unlock()
	f, ok := q.m.FindFailure(q.clock.read(), key)
	if !ok {
		return false
	}
	if f.Counts || asked > 0 {
		f.Delay, f.Asked = asked, asked > 0
		if !f.Asked {
			f.Delay = q.limiter.Load().When(key)
		}
		if q.sink != nil && !q.m.Closed() {
			q.sink.Retried(f.Delay)
		}
	}
	if priority != nil {
		f.Priority = *priority
	}
	q.finished = lastKey{q.m.HashOf(f.Run), true}
	q.m.Fail(&f, err)
	return true
}

func (q *Queue[K]) succeed(key K) bool {
	q.lock()
	defer q.unlock()
	run, ok := q.m.FindRun(q.runTime(), key)
	if !ok {
		return false
	}
	if !q.m.Retrying(run) {
		q.limiter.Load().Forget(key)
	}
	q.noteForget(key)
	q.finished = lastKey{q.m.HashOf(run), true}
	q.m.Succeed(run, nil)
	return true
}
