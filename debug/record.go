package debug

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

const (
	runsPerKey = 8
	maxReasons = 256 // 32 triggers have billions of combinations
	maxFailing = 8192
	readBatch  = 256
)

// A recorder remembers what the queue does not: past runs. The queue calls record with
// its own lock held, so nothing here may call the queue or hold mu for long.
type recorder[K comparable] struct {
	since       time.Time
	outcome     func() hook.Outcome // of the run whose end is being reported
	formatError func(error) string

	mu        sync.Mutex
	lastStart time.Time
	reasons   map[queue.Reason]int64
	counter   runCounter[K]
	failing   map[K]*failure    // apart from the history, which a resync of many keys flushes
	history   *recent[K, []run] // the latest run last
}

func running(s queue.State) bool { return s == queue.Running || s == queue.Dirty }

func (r *recorder[K]) record(s queue.Sample[K]) {
	switch was, is := running(s.From), running(s.To); {
	case is && !was:
		r.started(&s)
	case was && !is:
		r.ended(&s)
	case s.To == queue.Idle: // removed, so an object with the same name starts afresh
		r.mu.Lock()
		delete(r.failing, s.Key)
		r.mu.Unlock()
	}
}

func (r *recorder[K]) tick(t time.Time) int64 { return int64(t.Sub(r.since) / tickLength) }

func (r *recorder[K]) started(s *queue.Sample[K]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastStart = s.At
	r.counter.add(s, r.tick(s.At))
	if len(r.reasons) < maxReasons || r.reasons[s.Reason] > 0 {
		r.reasons[s.Reason]++
	} else {
		r.reasons[queue.Reason{}]++
	}
	if r.history.limit > 0 {
		runs, fresh := r.history.touch(s.Key)
		if fresh {
			*runs = slices.Delete(*runs, 0, len(*runs))
		} else if len(*runs) == runsPerKey {
			*runs = slices.Delete(*runs, 0, 1)
		}
		*runs = append(*runs, run{Start: s.At, Reason: s.Reason, Priority: s.Priority, Hot: s.Hot, Waited: s.Waited.Seconds()})
	}
}

var outcomeNames = [...]string{hook.Succeeded: "succeeded", hook.Failed: "failed", hook.Interrupted: "interrupted"}

func (r *recorder[K]) ended(s *queue.Sample[K]) {
	// The text is taken now: an error may change later, or keep much memory alive.
	outcome, text := r.outcome(), ""
	if s.Err != nil {
		text = clipError(r.formatError(s.Err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var reason queue.Reason
	if runs := r.history.find(s.Key); runs != nil {
		last := &(*runs)[len(*runs)-1]
		last.End, last.Outcome, last.Error, reason = s.At, outcomeNames[outcome], text, last.Reason
	}
	if outcome == hook.Failed {
		r.failed(s, reason, text)
	} else if outcome == hook.Succeeded || s.To == queue.Idle {
		delete(r.failing, s.Key)
	}
}

func (r *recorder[K]) failed(s *queue.Sample[K], reason queue.Reason, text string) {
	f := r.failing[s.Key]
	if f == nil {
		if len(r.failing) == maxFailing {
			for other := range r.failing { // any one
				delete(r.failing, other)
				break
			}
		}
		f = &failure{Since: s.At.Add(-s.Ran), FirstReason: cmp.Or(reason, r.counter.find(s.Key).reason), FirstError: text}
		r.failing[s.Key] = f
	}
	f.Runs++
	f.Error = text
}

// byReason returns the counts of runs, the highest first, and when the last run began.
func (r *recorder[K]) byReason() (counts []reasonCount, lastStart time.Time) {
	counts = []reasonCount{}
	r.mu.Lock()
	for reason, n := range r.reasons {
		counts = append(counts, reasonCount{reason, n})
	}
	lastStart = r.lastStart
	r.mu.Unlock()
	slices.SortFunc(counts, func(a, b reasonCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason.String(), b.Reason.String()))
	})
	return counts, lastStart
}

// recall fills in what is remembered of key.
func (r *recorder[K]) recall(key K, now time.Time, d *detail) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, tick := r.counter.find(key), r.tick(now)
	d.HotRuns, d.RecentRuns, d.LastReason = c.hotRuns, c.recent(tick), c.reason
	d.RecentRunsPartial = c.wholeFrom > max(tick, 0)
	if f := r.failing[key]; f != nil {
		d.Failing = new(failure)
		*d.Failing = *f
		d.Failing.Partial = f.Runs < d.Status.Failures
	}
	if runs := r.history.find(key); runs != nil {
		d.Runs = append(d.Runs, *runs...)
		slices.Reverse(d.Runs)
		d.LastRun = &d.Runs[0]
	}
}

// counted returns a copy of the counts of recent runs.
func (r *recorder[K]) counted() []runCount[K] {
	counts := make([]runCount[K], maxCounted)
	r.mu.Lock()
	defer r.mu.Unlock()
	return counts[:copy(counts, r.counter.counts)]
}

// failedKeys returns the keys whose last run failed. The values must not be read.
func (r *recorder[K]) failedKeys() map[K]*failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.failing)
}

func (r *recorder[K]) failedCount() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.failing)
}

// inHistory reports whether the history has key.
func (r *recorder[K]) inHistory(key K) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history.find(key) != nil
}

// historyKeys yields the keys of the history, without holding the lock.
func (r *recorder[K]) historyKeys() iter.Seq[K] {
	return func(yield func(K) bool) {
		var batch []K
		for from := 0; from == 0 || len(batch) == readBatch; from += readBatch {
			batch = batch[:0]
			r.mu.Lock()
			for _, s := range r.history.slots[from:min(from+readBatch, len(r.history.slots))] {
				batch = append(batch, s.key)
			}
			r.mu.Unlock()
			for _, key := range batch {
				if !yield(key) {
					return
				}
			}
		}
	}
}
