package queue

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/machine"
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

func (in inside[K]) Retry(key K, d time.Duration) { in.q.retry(key, d) }

func (in inside[K]) Rescheduler(trigger string) func(K, time.Duration, int) {
	t := in.q.Trigger(trigger)
	return func(key K, d time.Duration, priority int) {
		in.q.after(key, t.WithPriority(priority).cause, d, machine.Reschedule)
	}
}

func (in inside[K]) Runs() []hook.Run[K] {
	q := in.q
	q.lock()
	defer q.unlock()
	now, origin := q.clock.readOrigin()
	q.m.Expire(now)
	runs := make([]hook.Run[K], q.m.Runs())
	for i := range runs {
		key, reason, start, slow := q.m.RunAt(i)
		runs[i] = hook.Run[K]{Key: key, Start: origin.Add(time.Duration(start)), Reason: q.names.reason(reason).Names(), Slow: slow}
	}
	return runs
}

func (in inside[K]) Triggers() []string {
	in.q.lock()
	defer in.q.unlock()
	return slices.DeleteFunc(slices.Clone(in.q.names[:]), func(name string) bool { return name == "" })
}

func (in inside[K]) Succeed(key K) { in.GiveUp(key, nil) }

func (in inside[K]) GiveUp(key K, err error) {
	q := in.q
	q.lock()
	defer q.unlock()
	if run, ok := q.m.FindRun(q.now(), key); ok {
		q.m.Succeed(run, err)
	}
}

func (in inside[K]) Abandon(key K, err error) {
	in.q.locked(func() { in.q.m.Done(in.q.now(), key, err) })
}

func (in inside[K]) Gated() []string           { return slices.Clone(in.q.cfg.GatedTimers) }
func (in inside[K]) Outcome() hook.Outcome     { return hook.Outcome(in.q.outcome) }
func (in inside[K]) Slot() int32               { return in.q.slot }
func (in inside[K]) SincePause() time.Duration { return in.q.sincePause }

func (inside[K]) RetryAfterIn(err error) time.Duration { return retryAfterIn(err) }

func (in inside[K]) Slow() (time.Duration, int) { return in.q.cfg.Slow.After, in.q.cfg.Slow.Running }

func (in inside[K]) Set(names ...string) (set hook.Set) {
	for _, name := range names {
		set |= 1 << in.q.Trigger(name).cause.Trigger
	}
	return set
}

func (in inside[K]) Classify(prompt, eventful hook.Set) {
	in.q.locked(func() { in.q.m.Classify(machine.Set(prompt), machine.Set(eventful)) })
}

func (in inside[K]) Facts(key K) hook.Facts {
	q := in.q
	q.lock()
	defer q.unlock()
	f := q.m.Facts(q.now(), key)
	return hook.Facts{
		Pending: hook.Set(f.Pending), Armed: hook.Set(f.Armed),
		Running: f.Running, Events: hook.Set(f.Events), Firings: hook.Set(f.Firings), Waited: f.Waited,
	}
}

func (in inside[K]) Reset(key K, drop, then hook.Set, always bool) (fired bool) {
	q := in.q
	q.lock()
	defer q.unlock()
	return q.m.Reset(q.clock.read(), key, machine.Set(drop), machine.Set(then), always)
}

func (in inside[K]) NextTokens(group string) (queuePace, groupPace time.Time) {
	q := in.q
	q.lock()
	defer q.unlock()
	_, origin := q.clock.readOrigin()
	next := func(p *limit.Pace) time.Time {
		if p != nil {
			if r := q.paces.Peek(p); !r.Unlimited {
				return origin.Add(time.Duration(r.Next))
			}
		}
		return time.Time{}
	}
	whole, own := q.m.Limits().Paces(group)
	return next(whole), next(own)
}

func (in inside[K]) GroupOf(key K) (group string) {
	if in.q.cfg.Group != nil {
		defer func() { _ = recover() }() // the key would join the group ""
		in.q.locked(func() { group = in.q.cfg.Group(key) })
	}
	return group
}

func (in inside[K]) Regroup(key K) {
	q := in.q
	q.lock()
	defer q.unlock()
	q.m.Regroup(q.now(), key)
}

func (in inside[K]) Idle() int {
	q := in.q
	q.lock()
	defer q.unlock()
	if q.watch != nil && q.watch != q.timekeeper {
		return q.idle.len + 1
	}
	return q.idle.len
}

func (in inside[K]) ReadySince(key K) time.Time {
	q := in.q
	q.lock()
	defer q.unlock()
	now, origin := q.clock.readOrigin()
	if s := q.m.Explain(now, key, nil); s.State == machine.Ready {
		return origin.Add(time.Duration(s.Since))
	}
	return time.Time{}
}

func (in inside[K]) Ready(yield func(key K, since time.Time, group, blocked string) bool) {
	type ready struct {
		since          time.Time
		group, blocked string
	}
	q := in.q
	var buf [4]machine.Timer
	var found pairs[K, ready]
	q.walk(0, q.m.Slots, func(slot int32, origin time.Time) {
		if key, s := q.m.Visit(slot, buf[:0]); s.State == machine.Ready {
			found.add(key, ready{origin.Add(time.Duration(s.Since)), s.Group, q.blocked(s)})
		}
	}, func() bool {
		return found.flush(func(key K, r ready) bool { return yield(key, r.since, r.group, r.blocked) })
	})
}
