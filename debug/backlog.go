package debug

import "time"

// A wait counts keys, and has the one that has waited longest.
type wait[K comparable] struct {
	count int
	key   K
	since time.Time // zero if there is none
}

func (w *wait[K]) add(other wait[K]) {
	if other.count > 0 && (w.count == 0 || other.since.Before(w.since)) {
		w.key, w.since = other.key, other.since
	}
	w.count += other.count
}

// A backlog is the Ready keys.
type backlog[K comparable] struct {
	all     wait[K]
	free    wait[K] // those that need only a worker, and the queue's pace
	slow    wait[K] // those that the limit on slow work blocks
	byGroup map[string]wait[K]

	slowByGroup map[string]int
}

// backlog visits the Ready keys, once for each request.
func (s *scan[K]) backlog() *backlog[K] {
	if s.ready != nil {
		return s.ready
	}
	b := &backlog[K]{byGroup: map[string]wait[K]{}, slowByGroup: map[string]int{}}
	s.ready = b
	if s.stats.Ready == 0 {
		return b
	}
	s.inside.Ready(func(key K, since time.Time, group, blocked string) bool {
		one, ofGroup := wait[K]{1, key, s.sinceRegister(since)}, b.byGroup[group]
		b.all.add(one)
		ofGroup.add(one)
		b.byGroup[group] = ofGroup
		switch blocked {
		case "":
			b.free.add(one)
		case "slow":
			b.slow.add(one)
			b.slowByGroup[group]++
		}
		return s.ctx.Err() == nil
	})
	return b
}

// sinceRegister makes a time count from Register, whether or not something else was measuring the queue.
func (s *scan[K]) sinceRegister(t time.Time) time.Time {
	if !t.IsZero() && t.Before(s.since) {
		return s.since
	}
	return t
}
