package debug

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A Loop is what is known of a key whose runs cause its next events.
type Loop struct {
	Slowed bool      `json:"slowed"` // otherwise it is only named
	Since  time.Time `json:"since"`  // on the queue's clock
	Runs   int       `json:"runs"`   // since then
	Fields []string  `json:"fields"` // the paths of those that its writes change
}

const (
	spinningRuns = 30 // the recent runs that make a key a loop, whatever lies between them
	// rest is the time without work that ends a row of runs. A key that rests for longer cannot reach spinningRuns.
	rest = longTime / spinningRuns

	// A row of runs needs a look once it has lasted, and is longer than an object's first few writes or edits make it.
	restlessRuns    = 6
	interruptedRuns = 3
)

// A row is a key's latest runs of one kind.
type row struct {
	runs  int
	since time.Duration // after Register
}

func (r *row) add(start time.Duration) {
	if r.runs == 0 {
		r.since = start
	}
	r.runs++
}

// A streak is a row as it is in an answer.
type streak struct {
	Runs  int       `json:"runs"`
	Since time.Time `json:"since"`
}

// lasting returns a row that needs a look, or nil.
func (s *scan[K]) lasting(r row, runs int) *streak {
	if r.runs < runs || !s.lasted(s.since.Add(r.since)) {
		return nil
	}
	return &streak{r.runs, s.since.Add(r.since)}
}

// restless returns the runs that a key has had without a rest, if they need a look and it is not resting now.
func (s *scan[K]) restless(key K, c *runCount) *streak {
	runs := s.lasting(c.restless, restlessRuns)
	if runs == nil || c.running {
		return runs
	}
	due := s.now
	if s.q.Explain(key).State >= queue.Ready {
		// If it has no such time, it has been handed out since its count was read.
		due = cmp.Or(s.q.ReadySince(key), s.since)
	}
	if due.Sub(s.since)-c.ended >= rest {
		return nil
	}
	return runs
}

// knownLoops returns what Options.Loops yields. It asks once for each request.
func (s *scan[K]) knownLoops() map[K]Loop {
	if s.told == nil && s.loops != nil {
		s.told = maps.Collect(s.loops)
	}
	return s.told
}

// loopOf returns what Options.Loops says of key, or nil.
func (s *scan[K]) loopOf(key K) *Loop {
	l, ok := s.knownLoops()[key]
	if !ok {
		return nil
	}
	l.Fields = append([]string{}, clipAll(slices.Values(l.Fields))...)
	return &l
}

// looping yields, once each, the keys that loop by any rule, with their ranks. Those of Options.Loops come first.
func (s *scan[K]) looping(counted []countedKey[K]) iter.Seq2[K, int64] {
	return func(yield func(K, int64) bool) {
		for key, l := range s.knownLoops() {
			if !yield(key, 1<<62+int64(l.Runs)) {
				return
			}
		}
		for i := range counted {
			c := &counted[i]
			_, told := s.told[c.key]
			if !told && (c.recent >= spinningRuns || s.restless(c.key, &c.runCount) != nil) && !yield(c.key, int64(c.recent)) {
				return
			}
		}
	}
}
