package debug

import (
	"math/rand/v2"
	"time"

	"github.com/wakeq/wakeq/internal/caller"
	"github.com/wakeq/wakeq/queue"
)

// Runs are recent for a minute, which moves on a tick at a time.
const (
	tickLength  = 5 * time.Second
	recentTicks = 12
	maxCounted  = 8192
)

func tickOf(sinceRegister time.Duration) int64 { return int64(sinceRegister / tickLength) }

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

	// Of its last run.
	reason  queue.Reason
	askers  caller.Notes
	running bool
	// Of the last one that has ended.
	ended, ran time.Duration

	restless    row // the runs with no rest or failure between them
	interrupted row
}

// countOf returns the count of the key in a slot, or nil if it is left out.
func (r *recorder[K]) countOf(slot int32, tick int64) *runCount {
	t := &r.counter
	if r.places(slot).count == 0 {
		if t.skip > 0 {
			t.skip, t.wholeFrom = t.skip-1, max(t.wholeFrom, tick+recentTicks)
			return nil
		}
		i, evicted := t.vacancy(tick, r.slowAfter)
		if evicted != noKey {
			r.places(evicted).count = 0
			r.release(evicted)
		}
		t.counts[i] = runCount{slot: slot, tick: tick, wholeFrom: t.wholeFrom}
		r.places(slot).count = int32(i + 1)
	}
	return &t.counts[r.places(slot).count-1]
}

// start counts a hand-out.
func (c *runCount) start(at, waited time.Duration, hot bool) {
	tick := tickOf(at)
	if age := c.age(tick); age > 0 {
		copy(c.runs[age:], c.runs[:])
		clear(c.runs[:age])
	}
	c.tick, c.running = tick, true
	c.runs[0]++
	if hot {
		c.hotRuns++
	}
	if at-waited-c.ended >= rest {
		c.restless = row{}
	}
	c.restless.add(at)
}

// end counts the end of a run. Failed and interrupted runs have findings of their own, and are no loop.
func (c *runCount) end(at, ran time.Duration, o outcome, idle bool) {
	c.ended, c.ran, c.running = at, ran, false
	if o == failed || o == interrupted {
		c.restless = row{}
	}
	if o == interrupted && !idle {
		c.interrupted.add(at - ran)
	} else {
		c.interrupted = row{}
	}
}

// worth is a count's recent runs, and more for a key that is in trouble though it seldom runs.
func (c *runCount) worth(tick int64, slowAfter time.Duration) int {
	if c.ran >= slowAfter || c.interrupted.runs > 0 || c.restless.runs >= restlessRuns && tick-c.tick < 10*recentTicks {
		return c.recent(tick) + minBusyRuns
	}
	return c.recent(tick)
}

// vacancy returns the index of a count for a new key, and the slot of the key that had it, if any.
func (t *runCounter) vacancy(tick int64, slowAfter time.Duration) (i int, evicted int32) {
	if len(t.counts) < maxCounted {
		t.counts = append(t.counts, runCount{})
		return len(t.counts) - 1, noKey
	}
	victim, fewest, draws := -1, 0, t.random.Uint64()
	for range 4 {
		i := int(draws % maxCounted)
		if n := t.counts[i].worth(tick, slowAfter); victim < 0 || n < fewest {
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

// A countedKey is a key with a copy of its count.
type countedKey[K comparable] struct {
	key K
	runCount
	recent int
}

// countedKeys returns those of which there is something to tell.
func (r *recorder[K]) countedKeys(now time.Time) (keys []countedKey[K]) {
	tick := tickOf(now.Sub(r.since))
	for from := 0; from < maxCounted; from += readBatch {
		r.mu.Lock()
		for i := from; i < min(from+readBatch, len(r.counter.counts)); i++ {
			c := &r.counter.counts[i]
			if c.worth(tick, r.slowAfter) > 0 || c.hotRuns > 0 || c.restless.runs >= restlessRuns {
				keys = append(keys, countedKey[K]{r.keys.At(c.slot).Key, *c, c.recent(tick)})
			}
		}
		r.mu.Unlock()
	}
	return keys
}
