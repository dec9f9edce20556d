package queue

import (
	"math"
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/limit"
	"github.com/wakeq/wakeq/internal/machine"
)

// This file has the methods of hook.View, which documents them.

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

func (in inside[K]) Gated() []string           { return slices.Clone(in.q.cfg.GatedTimers) }
func (in inside[K]) Outcome() hook.Outcome     { return in.q.outcome }
func (in inside[K]) Slot() int32               { return in.q.slot }
func (in inside[K]) SincePause() time.Duration { return in.q.sincePause }

func (in inside[K]) Slow() (time.Duration, int) { return in.q.cfg.Slow.After, in.q.cfg.Slow.Running }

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

func (in inside[K]) PaceRate() float64 {
	if in.q.cfg.Pace == nil {
		return 0
	}
	return float64(in.q.cfg.Pace.Limit())
}

func (in inside[K]) SinceSpare() time.Duration {
	in.q.lock()
	defer in.q.unlock()
	return in.q.sinceSpare(in.q.clock.read(), 0)
}

func (in inside[K]) Crowded() time.Duration { return in.q.sinceSpare(in.q.m.Now(), 1) }

// hasRoom reports whether a blocked worker could take any key, once some more runs have
// started. The further workers of Config.Slow are mostly blocked however long the line is.
func (q *core[K]) hasRoom(starting int) bool {
	return q.cfg.Slow.After == 0 || q.m.Runs()+starting < q.cfg.Slow.Running
}

func (q *core[K]) sinceSpare(now machine.Time, starting int) time.Duration {
	switch blocked := q.idle.len > 0 || q.watch != nil && q.watch != q.timekeeper; {
	case blocked && q.hasRoom(starting):
		return 0
	case q.woke == machine.Unread:
		return math.MaxInt64
	}
	return now.Since(q.woke)
}

func (in inside[K]) AfterShutDown(fn func()) {
	in.q.locked(func() { in.q.afterShutDown = append(in.q.afterShutDown, fn) })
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
