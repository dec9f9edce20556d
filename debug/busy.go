package debug

import (
	"math/rand/v2"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// Runs are recent for a minute, which moves on a tick at a time.
const (
	tickLength  = 5 * time.Second
	recentTicks = 12
	maxCounted  = 8192
)

// A runCounter counts the recent runs of up to maxCounted keys. When it is full, a new
// key takes the place of the least busy of four that are drawn at random. So the busy
// keys stay while a million others pass through, and a count is never too high.
type runCounter[K comparable] struct {
	index  map[K]int
	counts []runCount[K]
	random rand.PCG
	// skip is how many runs of new keys to leave out. When even the evicted keys are
	// recent, most new ones are passing through, and a loop will come again.
	skip int
	// wholeFrom is the first tick at which no run that was evicted or left out is recent.
	wholeFrom int64
}

// A runCount is the runs of one key since it came into a runCounter.
type runCount[K comparable] struct {
	key       K
	tick      int64               // of its last run
	runs      [recentTicks]uint32 // in that tick, in the one before, and so on
	wholeFrom int64               // before this tick, it may lack runs from before it came
	hotRuns   int
	reason    queue.Reason // of its last run
}

// add counts a hand-out.
func (t *runCounter[K]) add(s *queue.Sample[K], tick int64) {
	i, known := t.index[s.Key]
	if !known {
		if t.skip > 0 {
			t.skip, t.wholeFrom = t.skip-1, max(t.wholeFrom, tick+recentTicks)
			return
		}
		i = t.vacancy(tick)
		t.index[s.Key], t.counts[i] = i, runCount[K]{key: s.Key, tick: tick, wholeFrom: t.wholeFrom}
	}
	c := &t.counts[i]
	if age := c.age(tick); age > 0 {
		copy(c.runs[age:], c.runs[:])
		clear(c.runs[:age])
	}
	c.tick, c.reason = tick, s.Reason
	if c.runs[0]++; s.Hot {
		c.hotRuns++
	}
}

// vacancy returns the index of a count that no key has.
func (t *runCounter[K]) vacancy(tick int64) int {
	if len(t.counts) < maxCounted {
		t.counts = append(t.counts, runCount[K]{})
		return len(t.counts) - 1
	}
	victim, fewest, draws := -1, 0, t.random.Uint64()
	for range 4 {
		i := int(draws % maxCounted)
		if n := t.counts[i].recent(tick); victim < 0 || n < fewest {
			victim, fewest = i, n
		}
		draws /= maxCounted
	}
	if fewest > 0 {
		t.skip = int(draws % 8)
	}
	delete(t.index, t.counts[victim].key)
	t.wholeFrom = max(t.wholeFrom, t.counts[victim].tick+recentTicks)
	return victim
}

// find returns key's count, which is zero if it has none.
func (t *runCounter[K]) find(key K) runCount[K] {
	if i, ok := t.index[key]; ok {
		return t.counts[i]
	}
	return runCount[K]{wholeFrom: t.wholeFrom}
}

// age returns how many of c.runs are too old at tick. A fake clock may have gone back.
func (c *runCount[K]) age(tick int64) int { return int(min(max(tick-c.tick, 0), recentTicks)) }

// recent returns the runs of the minute that ends with tick.
func (c *runCount[K]) recent(tick int64) (n int) {
	for _, runs := range c.runs[:recentTicks-c.age(tick)] {
		n += int(runs)
	}
	return n
}
