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
type runCounter struct {
	counts []runCount
	random rand.PCG
	// skip is how many runs of new keys to leave out. When even the evicted keys are
	// recent, most new ones are passing through, and a loop will come again.
	skip int
	// wholeFrom is the first tick at which no run that was evicted or left out is recent.
	wholeFrom int64
}

// A runCount is the runs of one key since it came into a runCounter.
type runCount struct {
	tick      int64               // of its last run
	runs      [recentTicks]uint32 // in that tick, in the one before, and so on
	slot      int32
	wholeFrom int64 // before this tick, it may lack runs from before it came
	hotRuns   int
	reason    queue.Reason // of its last run
}

// countRun counts a hand-out of the key in a slot.
func (r *recorder[K]) countRun(slot int32, s *queue.Sample[K]) {
	t, tick := &r.counter, r.tick(s.At)
	if r.places(slot).count == 0 {
		if t.skip > 0 {
			t.skip, t.wholeFrom = t.skip-1, max(t.wholeFrom, tick+recentTicks)
			return
		}
		i, evicted := t.vacancy(tick)
		if evicted != noKey {
			r.places(evicted).count = 0
			r.release(evicted)
		}
		t.counts[i] = runCount{slot: slot, tick: tick, wholeFrom: t.wholeFrom}
		r.places(slot).count = int32(i + 1)
	}
	c := &t.counts[r.places(slot).count-1]
	if age := c.age(tick); age > 0 {
		copy(c.runs[age:], c.runs[:])
		clear(c.runs[:age])
	}
	c.tick, c.reason = tick, s.Reason
	c.runs[0]++
	if s.Hot {
		c.hotRuns++
	}
}

// vacancy returns the index of a count for a new key, and the slot of the key that had it, if any.
func (t *runCounter) vacancy(tick int64) (i int, evicted int32) {
	if len(t.counts) < maxCounted {
		t.counts = append(t.counts, runCount{})
		return len(t.counts) - 1, noKey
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
	t.wholeFrom = max(t.wholeFrom, t.counts[victim].tick+recentTicks)
	return victim, t.counts[victim].slot
}

// at returns the count with a number from places, which for 0 has no runs.
func (t *runCounter) at(n int32) runCount {
	if n == 0 {
		return runCount{wholeFrom: t.wholeFrom}
	}
	return t.counts[n-1]
}

// age returns how many of c.runs are too old at tick. A fake clock may have gone back.
func (c *runCount) age(tick int64) int { return int(min(max(tick-c.tick, 0), recentTicks)) }

// recent returns the runs of the minute that ends with tick.
func (c *runCount) recent(tick int64) (n int) {
	for _, runs := range c.runs[:recentTicks-c.age(tick)] {
		n += int(runs)
	}
	return n
}

// A busyKey is a key that has run lately, or has had a hot run.
type busyKey[K comparable] struct {
	key             K
	recent, hotRuns int
}

func (r *recorder[K]) busyKeys(now time.Time) (keys []busyKey[K]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tick := r.tick(now)
	for i := range r.counter.counts {
		c := &r.counter.counts[i]
		if recent := c.recent(tick); recent > 0 || c.hotRuns > 0 {
			keys = append(keys, busyKey[K]{r.keys.At(c.slot).Key, recent, c.hotRuns})
		}
	}
	return keys
}
