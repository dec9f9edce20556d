package debug

import (
	"cmp"
	"math"
	"slices"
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

// A survey is what can be learnt of a queue without explaining each of its keys.
type survey[K comparable] struct {
	busy, hot, failing, long *ranking[K]
	failed                   map[K]int  // the keys in failing
	hotKeys                  map[K]bool // the keys in hot
	loops                    int        // the first of busy
	stuck                    wait[K]    // the runs that have lasted
	ready                    *backlog[K]
	groupSurvey[K]
}

func (s *scan[K]) survey() *survey[K] {
	v := &survey[K]{
		busy: newRanking[K](), hot: newRanking[K](), failing: newRanking[K](), long: newRanking[K](),
		failed: s.failedKeys(), hotKeys: map[K]bool{}, ready: s.backlog(), groupSurvey: s.surveyGroups(),
	}
	for _, c := range s.busyKeys(s.now) {
		if c.recent >= minBusyRuns {
			v.busy.add(c.key, int64(c.recent))
		}
		if c.recent >= spinningRuns {
			v.loops++
		}
		if s.isHot(c) {
			v.hot.add(c.key, int64(c.recent)<<31+int64(min(c.hotRuns, math.MaxInt32)))
			v.hotKeys[c.key] = true
		}
	}
	for key, runs := range v.failed {
		v.failing.add(key, int64(runs))
	}
	for _, r := range s.inside.Runs() {
		start := s.sinceRegister(r.Start)
		v.long.add(r.Key, int64(s.now.Sub(start)))
		if s.lasted(start) {
			v.stuck.add(wait[K]{1, r.Key, start})
		}
	}
	return v
}

// summary is the queue's row of the index.
func (s *scan[K]) summary(name string) summary {
	v := s.survey()
	return summary{Name: name, Stats: s.stats, Failed: len(v.failed), Findings: s.findings(v), Now: s.now}
}

// overview visits every key and group, and keeps a few.
func (s *scan[K]) overview() *overview {
	v, timers := s.survey(), tallies[K]{}
	for key, status := range s.q.All() {
		if s.ctx.Err() != nil {
			break
		}
		for _, t := range status.Timers {
			timers.add(key, t, s.now)
		}
		if status.Hot && !v.hotKeys[key] {
			v.hot.add(key, 0)
		}
		if status.Failures > 0 && v.failed[key] == 0 {
			v.failing.add(key, int64(status.Failures))
		}
	}
	waiting := newRanking[K]()
	for key := range s.waitingKeys() {
		waiting.add(key, 0)
	}

	o := &overview{
		Stats: s.stats, Since: s.since, Runs: s.byReason(), LastStart: s.latestStart(), Findings: s.findings(v),
		ReadySince: v.ready.all.since, Groups: s.withTokens(v.worstGroups), Timeline: timers.timelines(s.format),
		Totals: totals{
			Busy: v.busy.total, Hot: v.hot.total, Failing: v.failing.total, Running: v.long.total,
			Groups: v.groups, BlockedGroups: v.blockedGroups, Waits: waiting.total,
		},
	}
	s.now = s.q.Now()
	o.Busy, o.Hot, o.Failing, o.Running, o.Waits = s.ranked(v.busy), s.ranked(v.hot), s.ranked(v.failing), s.ranked(v.long), s.ranked(waiting)

	// Some of those runs may have ended since, and some of their keys be running again.
	o.Running = slices.DeleteFunc(o.Running, func(e entry) bool { return e.RunningSince.IsZero() })
	slices.SortStableFunc(o.Running, func(a, b entry) int { return a.RunningSince.Compare(b.RunningSince) })
	return o
}
