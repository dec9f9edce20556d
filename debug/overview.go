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

// A survey is all that a verdict is made from. It explains few keys, so the first screen can afford one for each queue.
type survey[K comparable] struct {
	counted []countedKey[K]
	runs    []hook.Run[K] // in progress
	ready   *backlog[K]
	groupSurvey[K]

	failing, loops, hot *ranking[K]
	hotKeys             map[K]bool // the keys in hot
	stuck               wait[K]    // the runs that have lasted
	interrupted         wait[K]    // the keys whose runs all are
}

func (s *scan[K]) survey() *survey[K] {
	v := &survey[K]{
		counted: s.countedKeys(s.now), runs: s.runs(), ready: s.backlog(), groupSurvey: s.surveyGroups(),
		failing: newRanking[K](), loops: newRanking[K](), hot: newRanking[K](), hotKeys: map[K]bool{},
	}
	for _, c := range v.counted {
		if s.isHot(c) {
			v.hot.add(c.key, int64(c.recent)<<31+int64(min(c.hotRuns, math.MaxInt32)))
			v.hotKeys[c.key] = true
		}
		if runs := s.lasting(c.interrupted, interruptedRuns); runs != nil {
			v.interrupted.add(wait[K]{1, c.key, runs.Since})
		}
	}
	for key, rank := range s.looping(v.counted) {
		v.loops.add(key, rank)
	}
	failed, total := s.failedKeys()
	for key, runs := range failed {
		v.failing.add(key, int64(runs))
	}
	v.failing.total = total
	for _, r := range v.runs {
		if s.lasted(r.Start) {
			v.stuck.add(wait[K]{1, r.Key, r.Start})
		}
	}
	return v
}

// runs returns those in progress now.
func (s *scan[K]) runs() []hook.Run[K] {
	runs := s.q.Runs()
	for i := range runs {
		runs[i].Start = s.sinceRegister(runs[i].Start)
	}
	return runs
}

// summary is the queue's row of the index.
func (s *scan[K]) summary(name string) summary {
	v := s.survey()
	return summary{Name: name, Stats: s.stats, Failed: v.failing.total, Findings: s.findings(v), Now: s.now}
}

// overview visits every key and group, and keeps a few. Its verdict comes before that, and so is the index's.
func (s *scan[K]) overview() *overview {
	v := s.survey()
	o := &overview{
		Stats: s.stats, Since: s.since, Runs: s.byReason(), Callers: s.runsByCaller(), LastStart: s.latestStart(),
		Findings: s.findings(v), ReadySince: v.ready.all.since, Groups: s.withTokens(v.worstGroups),
	}
	busy, slow, long, waiting := newRanking[K](), newRanking[K](), newRanking[K](), newRanking[K]()
	slowKeys, timers := map[K]bool{}, tallies[K]{}
	for _, c := range v.counted {
		if c.recent >= minBusyRuns {
			busy.add(c.key, int64(c.recent))
		}
		if c.ran >= s.slowAfter {
			slow.add(c.key, int64(c.ran))
			slowKeys[c.key] = true
		}
	}
	for _, r := range v.runs {
		long.add(r.Key, int64(s.now.Sub(r.Start)))
	}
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
		if status.Slow && !slowKeys[key] {
			slow.add(key, 0)
		}
	}
	for key := range s.waitingKeys() {
		waiting.add(key, 0)
	}
	o.Timeline = timers.timelines(s.format)
	o.Totals = totals{
		Busy: busy.total, Hot: v.hot.total, Failing: v.failing.total, Running: long.total, Slow: slow.total,
		Groups: v.groups, BlockedGroups: v.blockedGroups, Waits: waiting.total,
	}
	s.now = s.q.Now()
	o.Busy, o.Hot, o.Failing, o.Slow = s.ranked(busy), s.ranked(v.hot), s.ranked(v.failing), s.ranked(slow)
	o.Running, o.Waits = s.ranked(long), s.ranked(waiting)

	// Some of those runs may have ended since, and some of their keys be running again.
	o.Running = slices.DeleteFunc(o.Running, func(e entry) bool { return e.RunningSince.IsZero() })
	slices.SortStableFunc(o.Running, func(a, b entry) int { return a.RunningSince.Compare(b.RunningSince) })
	return o
}
