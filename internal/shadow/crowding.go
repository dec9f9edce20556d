package shadow

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"
)

// crowding finds the times at which every worker was in a slow run while other keys waited.
// Both are known only afterwards: that a run is slow, and since when a key has been waiting.
type crowding[K comparable] struct {
	workers int
	after   time.Duration

	running map[K]instant // since when
	spans   []span        // in order; one that a quick run has had a part in is taken out again
	slow    []slowRun[K]  // in the order of their ends
	earlier time.Duration // what has counted of the spans for which there is no more room
}

// A span is a time for which the same runs had every worker.
type span struct {
	from, to instant // to is never while it lasts
	waited   instant // since when a key has waited, or never; as no run starts, it waits to the end
}

type slowRun[K comparable] struct {
	key      K
	from, to instant
}

const (
	maxSpans    = 4096 // and as many slow runs
	maxSlowKeys = 5
)

func (c *crowding[K]) start(key K, now instant) {
	if c.workers == 0 {
		return
	}
	c.running[key] = now
	if len(c.running) != c.workers {
		return
	}
	if len(c.spans) == maxSpans {
		for _, s := range c.spans[:maxSpans/2] {
			c.earlier += s.counted(0, now)
		}
		c.spans = slices.Delete(c.spans, 0, maxSpans/2)
	}
	c.spans = append(c.spans, span{now, never, never})
}

// end reports whether the run was slow.
func (c *crowding[K]) end(key K, now instant) bool {
	from, ok := c.running[key]
	if !ok {
		return false
	}
	delete(c.running, key)
	if n := len(c.spans); n > 0 {
		c.spans[n-1].to = min(c.spans[n-1].to, now)
	}
	if now-from < c.after {
		c.spans = c.spans[:c.firstEndingAfter(from)]
		return false
	}
	if len(c.slow) == maxSpans {
		c.slow = slices.Delete(c.slow, 0, maxSpans/2)
	}
	c.slow = append(c.slow, slowRun[K]{key, from, now})
	return true
}

func (c *crowding[K]) firstEndingAfter(t instant) int {
	return sort.Search(len(c.spans), func(i int) bool { return c.spans[i].to > t })
}

// waited notes that a key which is not slow has been waiting until now.
func (c *crowding[K]) waited(since instant) {
	for i := c.firstEndingAfter(since); i < len(c.spans); i++ {
		c.spans[i].waited = min(c.spans[i].waited, since)
	}
}

// counted returns for how long keys have waited during s, between two times.
func (s span) counted(from, to instant) time.Duration {
	return max(min(s.to, to)-max(s.from, s.waited, from), 0)
}

// snapshot returns a copy as of now, without the spans of runs that may yet turn out quick.
func (c *crowding[K]) snapshot(now instant) crowding[K] {
	s := crowding[K]{earlier: c.earlier, spans: slices.Clone(c.spans), slow: slices.Clone(c.slow)}
	for key, from := range c.running {
		if now-from < c.after {
			s.spans = s.spans[:s.firstEndingAfter(from)]
		} else {
			s.slow = append(s.slow, slowRun[K]{key, from, now})
		}
	}
	return s
}

// summary prints keys, and a key's String method is the user's code, so call it on a snapshot with no lock held.
func (c *crowding[K]) summary(now instant) Crowding {
	sum := Crowding{For: c.earlier}
	for _, s := range c.spans {
		sum.For += s.counted(0, now)
	}
	held := map[K]SlowKey{}
	for _, run := range c.slow {
		var d time.Duration
		for i := c.firstEndingAfter(run.from); i < len(c.spans) && c.spans[i].from < run.to; i++ {
			d += c.spans[i].counted(run.from, run.to)
		}
		if old := held[run.key]; d > 0 {
			held[run.key] = SlowKey{Runs: old.Runs + 1, Held: old.Held + d}
		}
	}
	for key, k := range held {
		k.Key = fmt.Sprint(key)
		sum.Keys = append(sum.Keys, k)
	}
	slices.SortFunc(sum.Keys, func(a, b SlowKey) int { return cmp.Or(cmp.Compare(b.Held, a.Held), cmp.Compare(a.Key, b.Key)) })
	sum.SlowKeys, sum.Keys = len(sum.Keys), sum.Keys[:min(len(sum.Keys), maxSlowKeys)]
	return sum
}

// ExtraWorkers returns how many workers the kit's isolation adds to two or more.
func ExtraWorkers(workers int) int { return max(workers/8, 1) }
