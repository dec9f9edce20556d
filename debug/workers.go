package debug

import (
	"cmp"
	"time"

	"github.com/wakeq/wakeq/queue"
)

const (
	// slowRun is the length from which a run is slow, unless Config.Slow has a shorter one.
	slowRun = 5 * time.Second
	// crowdedWait is the wait for a worker that needs a look, if slow runs have the workers.
	crowdedWait = 15 * time.Second
	// maxCulprits is how many of those runs' keys a finding names.
	maxCulprits = 5
)

// A load is what the workers have done in one tick.
type load[K comparable] struct {
	tick        int64
	spent, slow time.Duration // by the runs that have ended, and by the slow ones of those
	waited      time.Duration // the longest that a key which was handed out had waited for a worker
	waiter      K
}

// loadAt needs mu.
func (r *recorder[K]) loadAt(at time.Duration) *load[K] {
	tick := max(tickOf(at), 0) // a fake clock may have gone back
	l := &r.loads[tick%recentTicks]
	if l.tick != tick {
		*l = load[K]{tick: tick}
	}
	return l
}

// countWait notes how long a key that is handed out has waited with no worker to spare.
func (r *recorder[K]) countWait(s *queue.Sample[K], at time.Duration) {
	waited := min(s.Waited, r.inside.Crowded(), r.inside.SincePause(), s.At.Sub(r.firstStart))
	if l := r.loadAt(at); waited > l.waited {
		l.waited, l.waiter = waited, s.Key
	}
}

// recentLoad sums up the last minute, and returns when the first run began.
func (r *recorder[K]) recentLoad(now time.Time) (sum load[K], firstStart time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.loads {
		if tickOf(now.Sub(r.since))-l.tick < recentTicks {
			sum.spent, sum.slow = sum.spent+l.spent, sum.slow+l.slow
			if l.waited > sum.waited {
				sum.waited, sum.waiter = l.waited, l.waiter
			}
		}
	}
	return sum, r.firstStart
}

// A culprit is a key whose run has had a worker for long.
type culprit struct {
	Key     string  `json:"key"`
	Seconds float64 `json:"seconds"`
}

// crowding says whether slow runs have had most of the workers' time in the last minute. If so it
// returns their keys, and the longest that a key has waited for a worker meanwhile.
func (s *scan[K]) crowding(v *survey[K]) (culprits []culprit, count int, longest load[K]) {
	sum, firstStart := s.recentLoad(s.now)
	took := map[K]time.Duration{}
	for _, c := range v.counted {
		if c.ran >= s.slowAfter && !s.lasted(s.since.Add(c.ended)) {
			took[c.key] = c.ran
		}
	}
	for _, r := range v.runs {
		d := s.now.Sub(r.Start)
		sum.spent += d
		if d >= s.slowAfter {
			sum.slow, took[r.Key] = sum.slow+d, max(took[r.Key], d)
		}
	}
	if 2*sum.slow < sum.spent || len(took) == 0 {
		return nil, 0, longest
	}
	if free := v.ready.free; free.count > 0 && len(v.runs) > 0 && !s.paced {
		if waited := min(s.now.Sub(free.since), s.sinceSpare, s.now.Sub(cmp.Or(firstStart, s.since))); waited > sum.waited {
			sum.waited, sum.waiter = waited, free.key
		}
	}
	worst := top[culprit]{limit: maxCulprits, compare: func(a, b culprit) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Key, b.Key))
	}}
	for key, d := range took {
		worst.offer(culprit{s.format(key), d.Seconds()})
	}
	return worst.sorted(), len(took), sum
}
