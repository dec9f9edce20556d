package debug

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// minBusyRuns is how many recent runs make a key busy.
const minBusyRuns = 2

// A filter chooses keys. The status comes first, as it is cheaper than the text.
type filter[K comparable] struct {
	status func(K, *queue.Status) bool
	text   func(K, string) bool
}

// passes gives c its text, and reports whether f takes the whole of that.
func (s *scan[K]) passes(c *found[K], f filter[K]) bool {
	text := s.fullText(c.key)
	if !f.text(c.key, text) {
		return false
	}
	c.text = clipKey(text)
	return true
}

// live yields the keys that pass, of those that are not Idle.
func (s *scan[K]) live(f filter[K]) iter.Seq[found[K]] {
	return func(yield func(found[K]) bool) {
		var c found[K]
		for c.key, c.status = range s.q.All() {
			if s.ctx.Err() != nil {
				return
			}
			if f.status(c.key, &c.status) {
				if s.passes(&c, f) && !yield(c) {
					return
				}
			}
		}
	}
}

// explained yields those of keys that pass.
func (s *scan[K]) explained(keys iter.Seq[K], f filter[K]) iter.Seq[found[K]] {
	return func(yield func(found[K]) bool) {
		var c found[K]
		for c.key = range keys {
			if s.ctx.Err() != nil {
				return
			}
			if s.passes(&c, f) {
				if c.status = s.q.Explain(c.key); f.status(c.key, &c.status) && !yield(c) {
					return
				}
			}
		}
	}
}

// matching yields the keys that pass: the queue's, and then those of remembered that are Idle.
func (s *scan[K]) matching(f filter[K], remembered iter.Seq[K]) iter.Seq[found[K]] {
	idle := filter[K]{text: f.text, status: func(key K, status *queue.Status) bool {
		return status.State == queue.Idle && f.status(key, status)
	}}
	return concat(s.live(f), s.explained(remembered, idle))
}

func concat[T any](first, second iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, part := range [...]iter.Seq[T]{first, second} {
			for item := range part {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// knownKeys yields, once each, the keys of which some run is on record, or that hold or wait for something.
func (s *scan[K]) knownKeys() iter.Seq[K] {
	return concat(s.historyKeys(), func(yield func(K) bool) {
		keys, _ := s.failedKeys()
		for key := range s.counted(func(c countedKey[K]) bool { return c.recent > 0 || s.isSlow(c) || s.isHot(c) }) {
			keys[key] = 0
		}
		for key := range s.knownLoops() {
			keys[key] = 0
		}
		for key := range s.allObjects() {
			keys[key] = 0
		}
		for key := range s.slotKeys() {
			keys[key] = 0
		}
		for key := range keys {
			if !s.inHistory(key) && !yield(key) {
				return
			}
		}
	})
}

func (s *scan[K]) isHot(c countedKey[K]) bool  { return c.hotRuns > 0 && s.q.Explain(c.key).Hot }
func (s *scan[K]) isSlow(c countedKey[K]) bool { return c.ran >= s.slowAfter }

func (s *scan[K]) counted(wanted func(countedKey[K]) bool) iter.Seq[K] {
	return func(yield func(K) bool) {
		for _, c := range s.countedKeys(s.now) {
			if wanted(c) && !yield(c.key) {
				return
			}
		}
	}
}

// find returns the key with this text. One that nobody knows of is Idle.
func (s *scan[K]) find(text string) *detail {
	if s.reads(text) {
		key := s.unformat(text)
		return &s.details(found[K]{key: key, status: s.q.Explain(key)})[0]
	}
	f := filter[K]{func(K, *queue.Status) bool { return true }, func(_ K, t string) bool { return t == text || clipKey(t) == text }}
	for match := range s.matching(f, s.knownKeys()) {
		return &s.details(match)[0]
	}
	return &detail{entry: entry{Key: clipKey(text), Next: next{WaitsFor: "event", Reason: []string{}}}, Runs: []run{}}
}

// selected yields the keys of r's list, on all its pages.
func (s *scan[K]) selected(r request) iter.Seq[found[K]] {
	shown, remembered := func(K, *queue.Status) bool { return true }, s.historyKeys()
	switch {
	case r.Show == showFailing:
		failed, total := s.failedKeys()
		shown = func(key K, _ *queue.Status) bool {
			return failed[key] > 0 || total > len(failed) && s.failsUnrecorded(key)
		}
		remembered = maps.Keys(failed)
	case r.Show == showHot:
		shown, remembered = func(_ K, status *queue.Status) bool { return status.Hot }, s.counted(s.isHot)
	case r.Show == showSlow:
		slow := map[K]bool{}
		for key := range s.counted(s.isSlow) {
			slow[key] = true
		}
		shown, remembered = func(key K, status *queue.Status) bool { return status.Slow || slow[key] }, maps.Keys(slow)
	case r.Show == showBlocked:
		shown = func(_ K, status *queue.Status) bool {
			return status.State == queue.Ready && s.blocker(status.Group, status.Blocked) != ""
		}
	case r.Search != "":
		remembered = s.knownKeys()
	}
	matches := r.matcher()
	searched := func(key K, text string) bool {
		return matches(text) || slices.ContainsFunc(s.allObjects()[key], matches)
	}
	f := filter[K]{text: searched, status: func(key K, status *queue.Status) bool {
		state := status.State
		return (r.State == nil || *r.State == state || *r.State == queue.Running && state == queue.Dirty) &&
			(r.Group == nil || state >= queue.Ready && *r.Group == clipGroup(status.Group)) && shown(key, status)
	}}
	switch r.Show {
	case showBusy:
		return s.explained(s.counted(func(c countedKey[K]) bool { return c.recent >= minBusyRuns }), f)
	case showLoops:
		return s.explained(maps.Keys(maps.Collect(s.looping(s.countedKeys(s.now)))), f)
	case showWaits:
		return s.explained(s.waitingKeys(), f)
	}
	return s.matching(f, remembered)
}

// badness ranks a key of r's list, from 0 up: by the figure that the list is about.
// Times count from Register and not from now, which would move a key between requests.
func (s *scan[K]) badness(r request, f *found[K], starts map[K]time.Time) int64 {
	const half = math.MaxInt64 / 2
	e := entry{Status: f.status}
	switch {
	case r.Show == showFailing:
		s.recall(f.key, s.now, &e)
		return int64(e.Failures)
	case r.Show == showBusy || r.Show == showHot || r.Show == showLoops:
		s.recall(f.key, s.now, &e)
		return int64(e.RecentRuns)
	case r.Show == showSlow:
		count, _ := s.recall(f.key, s.now, &e)
		return int64(max(count.ran, 0))
	case f.status.State == queue.Ready:
		return math.MaxInt64 - int64(max(s.q.ReadySince(f.key).Sub(s.since), 0))
	case !starts[f.key].IsZero():
		return max(half-int64(starts[f.key].Sub(s.since)), 0)
	}
	return 0
}

// list returns a page of keys in the order that r asks for, and any key that is the whole search.
func (s *scan[K]) list(r request) (l *list, whole *detail) {
	page := newPager(r, func(f found[K]) string { return f.cursor })
	var best found[K]
	likeness, starts := r.likeness(), map[K]time.Time{}
	for _, run := range s.runs() {
		starts[run.Key] = run.Start
	}
	for f := range s.selected(r) {
		f.cursor, f.rank = f.text, likeness(f.text)
		if r.Worst {
			f.cursor = fmt.Sprintf("%019d %s", math.MaxInt64-s.badness(r, &f, starts), f.text)
		}
		page.offer(f)
		if f.rank > best.rank {
			best = f
		}
	}
	if s.ctx.Err() != nil {
		return nil, nil
	}
	if best.rank > 0 && r.after == nil && r.before == nil {
		whole = &s.details(best)[0]
	}
	keys, paging := page.result()
	// A key that went Idle during the scan may have come twice.
	keys = slices.CompactFunc(keys, func(a, b found[K]) bool { return a.key == b.key })
	return &list{paging, s.entries(keys)}, whole
}
