package debug

import (
	"cmp"
	"math"
	"slices"

	"github.com/wakeq/wakeq/internal/hook"
)

// topRows is how long the overview's lists are.
const topRows = 10

// A ranking counts keys, and keeps those of the highest rank.
type ranking[K comparable] struct {
	top[found[K]]
	total int
}

func newRanking[K comparable]() *ranking[K] {
	return &ranking[K]{top: top[found[K]]{limit: topRows, compare: func(a, b found[K]) int { return cmp.Compare(b.rank, a.rank) }}}
}

func (r *ranking[K]) add(key K, rank int64) {
	r.total++
	r.offer(found[K]{key: key, rank: rank})
}

// ranked returns the entries of r's keys as they are now, which may be a scan later.
func (s *scan[K]) ranked(r *ranking[K]) []entry {
	keys := r.sorted()
	for i := range keys {
		keys[i].status = s.q.Explain(keys[i].key)
	}
	return s.entries(keys)
}

// overview visits every key and group once, and keeps a few.
func (s *scan[K]) overview() *overview {
	o := &overview{Stats: s.stats, Since: s.since}
	o.Runs, o.LastStart = s.byReason()
	o.Groups = s.worstGroups(&o.Totals)
	busy, hot, failing, long := newRanking[K](), newRanking[K](), newRanking[K](), newRanking[K]()

	// A busy, hot or failed key may be Idle, and so missing from All.
	counted := map[K]bool{}
	for _, c := range s.counted() {
		recent := int64(s.recentRuns(&c))
		if recent >= minBusyRuns {
			busy.add(c.key, recent)
		}
		if s.isHot(&c) {
			hot.add(c.key, recent<<31+int64(min(c.hotRuns, math.MaxInt32)))
			counted[c.key] = true
		}
	}
	failed := s.failedKeys()
	for key := range failed {
		failing.add(key, int64(s.q.NumRequeues(key)))
	}

	timers := tallies[K]{}
	for key, status := range s.q.All() {
		if s.ctx.Err() != nil {
			break
		}
		for _, t := range status.Timers {
			timers.add(key, t, s.now)
		}
		if status.Hot && !counted[key] {
			hot.add(key, 0)
		}
		if status.Failures > 0 && failed[key] == nil {
			failing.add(key, int64(status.Failures))
		}
	}
	for _, r := range hook.Of[K](s.q).Runs() {
		long.add(r.Key, int64(s.now.Sub(r.Start)))
	}

	s.now = s.q.Now()
	o.Timeline = timers.timelines(s.format)
	o.Busy, o.Hot, o.Failing, o.Running = s.ranked(busy), s.ranked(hot), s.ranked(failing), s.ranked(long)
	o.Totals.Busy, o.Totals.Hot, o.Totals.Failing, o.Totals.Running = busy.total, hot.total, failing.total, long.total

	// Some of those runs may have ended since, and some of their keys be running again.
	o.Running = slices.DeleteFunc(o.Running, func(e entry) bool { return e.RunningSince.IsZero() })
	slices.SortStableFunc(o.Running, func(a, b entry) int { return a.RunningSince.Compare(b.RunningSince) })
	return o
}
