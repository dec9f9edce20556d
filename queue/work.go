package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// ErrShutDown is what Next returns once the queue has shut down and no key is Ready.
var ErrShutDown = errors.New("wakeq: queue is shut down")

// Work is a key that has been handed out, and why.
type Work[K comparable] struct {
	Key      K
	Reason   Reason
	Priority int
	Hot      bool // one of this run's events found the throttle's bucket empty
}

// Get blocks until it can hand out a key, which the caller must pass to Done or
// Finish. It reports shutdown once the queue has shut down and no key is Ready.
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
	return Work[K]{Key: w.Key, Reason: q.names.reason(w.Reason), Priority: w.Priority, Hot: w.Hot}, err
}

func (q *Queue[K]) next(ctx context.Context, w *machine.Work[K]) error {
	q.lock()
	defer q.unlock()
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		now := q.now()
		slot, ok := q.m.Choose(now)
		if q.m.Untold() {
			q.tell()
		}
		if ok && q.cfg.Pace != nil {
			ok = q.charge(now)
		}
		switch {
		case ok:
			// Observers hear of it first, so that if one panics the key is still Ready.
			if q.cfg.Observe != nil || len(q.meters) > 0 {
				var c machine.Change[K]
				q.m.Preview(slot, &c)
				q.report(&c)
			}
			q.m.Take(slot, w)
			q.paid = false
			return nil
		case q.m.Behind(now):
			q.release()
			q.lock()
			q.m.Expire(q.now()) // Choose would not while Pace holds back the Ready keys
		case q.m.Closed() && q.m.Count(machine.Ready) == 0:
			return ErrShutDown
		default:
			q.sleep(now, ctx.Done())
		}
	}
}

// Done ends key's run. If the key is Dirty it joins the back of the queue. Done
// does nothing to a key that is not running.
func (q *Queue[K]) Done(key K) {
	q.lock()
	defer q.unlock()
	if run, ok := q.m.FindRun(q.now(), key); ok {
		q.m.Done(run)
	}
}

// Finish ends key's run, as Done does, and deals with its outcome. It does nothing
// to a key that is not running.
//
// Success clears the failure count, and drops the retry timer and its firing
// unless a retry was asked for during this run.
//
// Failure first drops the firing of a retry that was armed before this run. If the
// retry timer is armed, an event ran the key early: the timer stays and no failure
// is counted. Otherwise it is AddRateLimited. The run's Reason is carried into that
// of the key's next run.
func (q *Queue[K]) Finish(key K, err error) { q.finish(key, err, nil) }

// FinishWithPriority is Finish, but a retry that it arms has the given priority
// instead of the run's.
func (q *Queue[K]) FinishWithPriority(key K, err error, priority int) { q.finish(key, err, &priority) }

func (q *Queue[K]) finish(key K, err error, priority *int) {
	q.lock()
	defer q.unlock()
	if err == nil {
		if run, ok := q.m.FindRun(q.now(), key); ok {
			q.cfg.Limiter.Forget(key)
			q.m.Succeed(run)
		}
		return
	}
	run, ok := q.m.FindRun(q.clock.read(), key)
	if !ok {
		return
	}
	var d time.Duration
	if !q.m.RetryArmed(run) {
		d = q.cfg.Limiter.When(key)
		q.countRetry()
	}
	p := q.m.RunPriority(run)
	if priority != nil {
		p = *priority
	}
	q.m.Fail(run, p, d)
}

// Run calls Next, fn and Finish over and over on each of workers goroutines. It
// returns when they all have, after shutdown or the end of ctx, which does not shut
// the queue down. To give up on an error, fn returns nil.
//
// Run logs nothing and recovers no panic. If fn ends its goroutine, that worker is
// gone and the run counts as failed. Run panics if workers < 1 or fn is nil.
func (q *Queue[K]) Run(ctx context.Context, workers int, fn func(context.Context, Work[K]) error) {
	if workers < 1 {
		panic(fmt.Sprintf("wakeq: Run needs at least 1 worker, and got %d", workers))
	}
	if fn == nil {
		panic("wakeq: Run's fn is nil")
	}
	serve := func(w Work[K]) {
		err := errWorkerDied
		defer func() { q.Finish(w.Key, err) }()
		err = fn(ctx, w)
	}
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for w, err := q.Next(ctx); err == nil; w, err = q.Next(ctx) {
				serve(w)
			}
		})
	}
	wg.Wait()
}

var errWorkerDied = errors.New("wakeq: worker died")
