package debug

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// horizons end the spans of a timeline.
var horizons = [...]struct {
	name string
	d    time.Duration
}{
	{"1s", time.Second}, {"10s", 10 * time.Second}, {"1m", time.Minute}, {"5m", 5 * time.Minute},
	{"15m", 15 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", 24 * time.Hour},
	{"later", math.MaxInt64},
}

// tallies count armed timers, by trigger.
type tallies[K comparable] map[string]*tally[K]

type tally[K comparable] struct {
	nextKey K
	next    time.Time
	counts  [len(horizons)]int
}

func (all tallies[K]) add(key K, timer queue.Timer, now time.Time) {
	t := all[timer.Trigger]
	if t == nil {
		t = &tally[K]{nextKey: key, next: timer.When}
		all[timer.Trigger] = t
	} else if timer.When.Before(t.next) {
		t.nextKey, t.next = key, timer.When
	}
	i := 0
	for d := timer.When.Sub(now); d > horizons[i].d; {
		i++
	}
	t.counts[i]++
}

// timelines returns the tallies by the triggers' names.
func (all tallies[K]) timelines(format func(K) string) []timeline {
	lines := []timeline{}
	for trigger, t := range all {
		line := timeline{Trigger: trigger, NextKey: format(t.nextKey), Next: t.next}
		for i, n := range t.counts {
			line.Spans = append(line.Spans, span{horizons[i].name, n})
		}
		lines = append(lines, line)
	}
	slices.SortFunc(lines, func(a, b timeline) int { return cmp.Compare(a.Trigger, b.Trigger) })
	return lines
}
