package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/series"
	"github.com/wakeq/wakeq/ratelimit"
)

// inside has the methods of hook.Queue, which documents them.
type inside[K comparable] struct{ q *Queue[K] }

var _ hook.Queue[int] = inside[int]{}

func init() {
	hook.Open = func(q any) any { return q.(interface{ inside() any }).inside() }
}

func (q *Queue[K]) inside() any { return inside[K]{q} }

func (in inside[K]) Report(s series.Sink) {
	q := in.q
	q.lock()
	defer q.unlock()
	now := q.clock.read()
	q.sink, q.gauges.origin = s, now
	q.watchersChanged(now)
	if q.m.Runs() > 0 {
		q.gauges.schedule(now)
	}
}

func (in inside[K]) AdoptLimiter(l ratelimit.Limiter[K]) bool {
	old := in.q.limiter.Load()
	return old.standIn && in.q.limiter.CompareAndSwap(old, &limiter[K]{Limiter: l})
}

func (in inside[K]) WithLimiter(l ratelimit.Limiter[K]) interface{ Add(K) } {
	q := &Queue[K]{core: in.q.core}
	q.limiter.Store(&limiter[K]{Limiter: l})
	return q
}

func (in inside[K]) StandBy(on bool) { in.q.pause(&in.q.standsBy, on) }

func (in inside[K]) GiveUp(key K, err error) {
	q := in.q
	q.lock()
	defer q.unlock()
	if run, ok := q.m.FindRun(q.runTime(), key); ok {
		q.m.Succeed(run, err)
	}
}

func (in inside[K]) Abandon(key K, err error) {
	in.q.locked(func() { in.q.m.Done(in.q.runTime(), key, err) })
}

func (inside[K]) RetryAfterIn(err error) time.Duration { return retryAfterIn(err) }

func (in inside[K]) Set(names ...string) (set hook.Set) {
	for _, name := range names {
		set |= 1 << in.q.Trigger(name).cause.Trigger
	}
	return set
}

func (in inside[K]) Classify(prompt, eventful hook.Set) {
	in.q.locked(func() { in.q.m.Classify(prompt, eventful) })
}

func (in inside[K]) Facts(key K) hook.Facts {
	q := in.q
	q.lock()
	defer q.unlock()
	return q.m.Facts(q.now(), key)
}

func (in inside[K]) Reset(key K, drop, then hook.Set, always bool) (fired bool) {
	q := in.q
	q.lock()
	defer q.unlock()
	return q.m.Reset(q.clock.read(), key, drop, then, always)
}

func (in inside[K]) Regroup(key K) {
	q := in.q
	q.lock()
	defer q.unlock()
	q.m.Regroup(q.now(), key)
}

func (in inside[K]) OrderAsStock() { in.q.locked(in.q.m.OrderAsStock) }

func (in inside[K]) ShareTurns() { in.q.locked(in.q.m.ShareTurns) }
