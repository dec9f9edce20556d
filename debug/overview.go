package debug

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// topKeys is how long the overview's lists of keys are.
const topKeys = 10

// horizons end the spans of a timeline.
var horizons = [...]struct {
	name string
	d    time.Duration
}{
	{"1s", time.Second}, {"10s", 10 * time.Second}, {"1m", time.Minute}, {"5m", 5 * time.Minute},
	{"15m", 15 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", 24 * time.Hour},
	{"later", math.MaxInt64},
}

// overview visits every key once, and keeps a few.
func (in *inspector[K]) overview(ctx context.Context) *overview {
	o := &overview{Stats: in.q.Stats(), Since: in.since, Runs: in.counts()}
	newTop := func() *top[found[K]] {
		return &top[found[K]]{limit: topKeys, compare: func(a, b found[K]) int { return cmp.Compare(b.rank, a.rank) }}
	}
	hot, long, failing := newTop(), newTop(), newTop()

	seen := map[K]bool{}
	for key := range keysOf(in.recorder, in.hot) {
		if s := in.q.Explain(key); s.Hot && !seen[key] {
			n, _ := in.recall(key)
			hot.offer(found[K]{key: key, status: s, rank: int64(n)})
			seen[key] = true
		}
	}

	now, timers := in.q.Now(), tallies[K]{}
	for key, s := range in.q.All() {
		if ctx.Err() != nil {
			break
		}
		for _, t := range s.Timers {
			timers.add(key, t, now)
		}
		if s.Hot && !seen[key] {
			hot.offer(found[K]{key: key, status: s})
		}
		if running(s.State) {
			if start, ok := in.start(key); ok {
				long.offer(found[K]{key: key, status: s, rank: int64(now.Sub(start))})
			}
		}
		if s.Failures > 0 {
			failing.offer(found[K]{key: key, status: s, rank: int64(s.Failures)})
		}
	}
	o.Timeline = timers.timelines(in.format)
	o.Hot, o.Running, o.Failing = in.entries(hot.sorted()), in.entries(long.sorted()), in.entries(failing.sorted())

	// Some of those runs have ended during the scan, and some of their keys are running again.
	o.Running = slices.DeleteFunc(o.Running, func(e entry) bool { return e.RunningSince.IsZero() })
	slices.SortStableFunc(o.Running, func(a, b entry) int { return a.RunningSince.Compare(b.RunningSince) })
	return o
}

// tallies count armed timers, by trigger.
type tallies[K comparable] map[string]*tally[K]

type tally[K comparable] struct {
	nextKey K
	next    time.Time
	counts  [len(horizons)]int
}

func (all tallies[K]) add(key K, timer queue.Timer, now time.Time) {
	t := all[timer.Trigger]
	if t == nil {
		t = &tally[K]{nextKey: key, next: timer.When}
		all[timer.Trigger] = t
	} else if timer.When.Before(t.next) {
		t.nextKey, t.next = key, timer.When
	}
	i := 0
	for d := timer.When.Sub(now); d > horizons[i].d; {
		i++
	}
	t.counts[i]++
}

// timelines returns the tallies by the triggers' names.
func (all tallies[K]) timelines(format func(K) string) []timeline {
	lines := []timeline{}
	for trigger, t := range all {
		line := timeline{Trigger: trigger, NextKey: format(t.nextKey), Next: t.next}
		for i, n := range t.counts {
			line.Spans = append(line.Spans, span{horizons[i].name, n})
		}
		lines = append(lines, line)
	}
	slices.SortFunc(lines, func(a, b timeline) int { return cmp.Compare(a.Trigger, b.Trigger) })
	return lines
}
