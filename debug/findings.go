package debug

import (
	"cmp"
	"slices"
	"time"
)

// What needs a look, besides failing and hot keys.
const (
	longTime     = time.Minute // for a run or a wait; a shorter one is ordinary work
	spinningRuns = 30          // recent runs of one key
)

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
	Reason     []string  `json:"reason,omitzero"`     // of a loop's last run
	Partial    bool      `json:"partial,omitzero"`    // the truth may be worse
}

// kinds are those of findings, the worst first.
var kinds = []string{"shutdown", "stalled", "backlog", "pace", "stuck", "failing", "loop", "loops", "blocked", "slow", "slots", "hot", "paused"}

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

// findings judges a queue, for its overview and for the index. They are in the order of kinds.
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
	if free := v.ready.free; s.lasted(free.since) {
		token, paced := s.queuePace()
		quiet := cmp.Or(s.latestStart(), s.since)
		switch {
		case paced:
			add("pace", free).NextToken = token
		case s.lasted(quiet):
			add("stalled", free).QuietSince = quiet
		default:
			add("backlog", free)
		}
	}
	if v.stuck.count > 0 {
		add("stuck", v.stuck)
	}
	if v.failing.total > 0 {
		f := add("failing", wait[K]{count: v.failing.total})
		if e := s.entryOf(v.failing.sorted()[0].key); e.Failing != nil {
			f.Key, f.Since, f.Error, f.Partial = e.Key, e.Failing.Since, e.Failing.Error, e.Failing.Partial
		}
	}
	loops := v.busy.sorted()[:min(v.loops, topRows)]
	for _, loop := range loops {
		e := s.entryOf(loop.key)
		all = append(all, finding{Kind: "loop", Count: int(loop.rank), Key: e.Key, Reason: e.LastReason.Names(), Partial: e.RecentRunsPartial})
	}
	if v.loops > len(loops) {
		add("loops", wait[K]{count: v.loops - len(loops)})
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

// entryOf returns what the recorder knows of a key.
func (s *scan[K]) entryOf(key K) entry {
	e := entry{Key: s.format(key), Status: s.q.Explain(key)}
	s.recall(key, s.now, &e)
	return e
}
