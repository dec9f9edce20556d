package shadow

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	// maxExamples is how many keys are kept for each Cause.
	maxExamples = 5
	// slight is a lateness that nobody would call a loss.
	slight = time.Second
)

// losses counts one queue's lost deadlines. The zero value is empty,
// and a copy is not changed by later calls.
type losses[K comparable] struct {
	lost     [Causes]Loss
	slight   int64
	examples [Causes][]example[K]
}

type example[K comparable] struct {
	key      K
	due, ran instant
}

// lose counts a deadline that has passed with no run.
func (l *losses[K]) lose(key K, cause Cause, due instant) {
	l.lost[cause].Deadlines++
	all := slices.DeleteFunc(slices.Clone(l.examples[cause]), func(e example[K]) bool { return e.key == key })
	all = append(all, example[K]{key, due, never})
	slices.SortStableFunc(all, func(a, b example[K]) int { return cmp.Compare(b.due, a.due) })
	l.examples[cause] = all[:min(len(all), maxExamples)]
}

// ran counts the key's first run after a deadline that lose has been told of.
func (l *losses[K]) ran(key K, cause Cause, due, now instant) {
	loss, late := &l.lost[cause], now-due
	isIt := func(e example[K]) bool { return e.key == key && e.due == due }
	all := slices.Clone(l.examples[cause])
	if late < slight {
		loss.Deadlines--
		l.slight++
		l.examples[cause] = slices.DeleteFunc(all, isIt)
		return
	}
	loss.RanLate++
	loss.LateSeconds += late.Seconds()
	loss.Latest = max(loss.Latest, late)
	if i := slices.IndexFunc(all, isIt); i >= 0 {
		all[i].ran = now
		l.examples[cause] = all
	}
}

// fill puts the losses into s, which has its Watched. It prints keys, and a key's String
// method is the user's code, so call it on a copy and with no lock held.
func (l *losses[K]) fill(s *Summary, epoch time.Time) {
	s.Lost, s.Slight = l.lost, l.slight
	for cause, all := range l.examples {
		for _, e := range all {
			s.Lost[cause].Examples = append(s.Lost[cause].Examples, Example{
				Key:     fmt.Sprint(e.key),
				Due:     epoch.Add(e.due),
				RanLate: e.ran != never,
				Late:    min(e.ran, s.Watched) - e.due,
			})
		}
	}
}
