package debug

import (
	"cmp"
	"slices"
	"time"
)

// longTime is how long a run or a wait lasts before it needs a look. A shorter one is ordinary work.
const longTime = time.Minute

// A finding is one thing that needs a look. A queue with none is well.
type finding struct {
	Kind  string    `json:"kind"`           // one of kinds
	Count int       `json:"count,omitzero"` // of keys, or of a loop's recent runs
	Key   string    `json:"key,omitzero"`   // the worst of them
	Since time.Time `json:"since,omitzero"` // when that key's trouble began

	Groups     int       `json:"groups,omitzero"`     // that are blocked
	Group      *group    `json:"group,omitzero"`      // the worst of those
	Error      string    `json:"error,omitzero"`      // a failing key's latest
	QuietSince time.Time `json:"quietSince,omitzero"` // of a stalled queue: no run has started since
	NextToken  time.Time `json:"nextToken,omitzero"`  // of the queue's pace
	Partial    bool      `json:"partial,omitzero"`    // the truth may be worse

	// Of a loop.
	Reason   []string `json:"reason,omitzero"`  // of its last run
	Callers  []asker  `json:"callers,omitzero"` // of that run
	Restless *streak  `json:"restless,omitzero"`
	Loop     *Loop    `json:"loop,omitzero"`

	// If slow runs have the workers.
	Culprits []culprit `json:"culprits,omitzero"` // the slowest few
	SlowKeys int       `json:"slowKeys,omitzero"` // how many there are
	Waited   float64   `json:"waitedSeconds,omitzero"`
}

// kinds are those of findings, the worst first.
var kinds = []string{
	"shutdown", "stalled", "backlog", "pace", "workers", "stuck", "failing", "interrupted", "loop", "loops",
	"blocked", "slow", "slots", "hot", "paused",
}

// compareFindings puts first the queue that has the worse findings.
func compareFindings(a, b []finding) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(len(b), len(a))
	}
	return cmp.Or(cmp.Compare(slices.Index(kinds, a[0].Kind), slices.Index(kinds, b[0].Kind)), cmp.Compare(b[0].Count, a[0].Count))
}

func (s *scan[K]) lasted(since time.Time) bool {
	return !since.IsZero() && s.now.Sub(since) >= longTime
}

// findings is the one verdict on a queue, for the first screen, the overview and the JSON. They are in the order of kinds.
func (s *scan[K]) findings(v *survey[K]) []finding {
	all := []finding{}
	add := func(kind string, w wait[K]) *finding {
		all = append(all, finding{Kind: kind, Count: w.count, Since: w.since})
		if !w.since.IsZero() {
			all[len(all)-1].Key = s.format(w.key)
		}
		return &all[len(all)-1]
	}

	if s.shutDown {
		add("shutdown", v.ready.all)
	}
	culprits, slowKeys, crowded := s.crowding(v)
	free, quiet := v.ready.free, cmp.Or(s.latestStart(), s.since)
	switch {
	case s.lasted(free.since) && s.paced:
		add("pace", free).NextToken = s.token
	case s.lasted(free.since) && s.lasted(quiet):
		add("stalled", free).QuietSince = quiet
	case s.lasted(free.since):
		f := add("backlog", free)
		f.Culprits, f.SlowKeys = culprits, slowKeys
	case crowded.waited >= crowdedWait:
		f := add("workers", wait[K]{count: free.count})
		f.Culprits, f.SlowKeys, f.Key, f.Waited = culprits, slowKeys, s.format(crowded.waiter), crowded.waited.Seconds()
	}
	if v.stuck.count > 0 {
		add("stuck", v.stuck)
	}
	if v.failing.total > 0 {
		f := add("failing", wait[K]{count: v.failing.total})
		if worst := s.worst(v.failing); len(worst) > 0 && worst[0].Failing != nil {
			e := worst[0]
			f.Key, f.Since, f.Error, f.Partial = e.Key, e.Failing.Since, e.Failing.Error, e.Failing.Partial
		}
	}
	if v.interrupted.count > 0 {
		add("interrupted", v.interrupted)
	}
	for _, e := range s.worst(v.loops) {
		all = append(all, finding{
			Kind: "loop", Count: e.RecentRuns, Key: e.Key, Partial: e.RecentRunsPartial,
			Reason: e.LastReason.Names(), Callers: e.LastCallers, Restless: e.Restless, Loop: e.Loop,
		})
	}
	if v.loops.total > topRows {
		add("loops", wait[K]{count: v.loops.total - topRows})
	}
	if v.lastingGroups > 0 {
		f := add("blocked", v.blocked)
		f.Groups, f.Group = v.lastingGroups, &s.withTokens([]group{v.worstLasting})[0]
	}
	if s.lasted(v.ready.slow.since) {
		add("slow", v.ready.slow)
	}
	if w := s.slotWaiters(); s.lasted(w.since) {
		add("slots", w)
	}
	if hot := max(v.hot.total, s.stats.Hot); hot > 0 {
		add("hot", wait[K]{count: hot})
	}
	if s.stats.Paused {
		add("paused", v.ready.all)
	}
	return all
}

// worst returns what is remembered of a ranking's keys.
func (s *scan[K]) worst(r *ranking[K]) []entry {
	entries := make([]entry, len(r.sorted()))
	for i, f := range r.sorted() {
		s.remembered(f.key, s.q.Explain(f.key), &entries[i])
	}
	return entries
}
