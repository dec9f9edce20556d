package debug

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/wakeq/wakeq/queue"
)

const (
	runsPerKey = 8
	maxReasons = 256 // 32 triggers have billions of combinations
	maxHotKeys = 256
	readBatch  = 256
)

// A recorder remembers what the queue does not: runs. The queue calls record with
// its own lock held, so nothing here may call the queue or hold mu for long.
type recorder[K comparable] struct {
	since time.Time

	mu      sync.Mutex
	reasons map[queue.Reason]int64
	starts  map[K]time.Time   // of the running keys
	hot     *recent[K, int]   // hot runs; such a key may be Idle, and so missing from All
	history *recent[K, []run] // the latest run last
}

func newRecorder[K comparable](now time.Time, history int) *recorder[K] {
	return &recorder[K]{
		since:   now,
		reasons: map[queue.Reason]int64{},
		starts:  map[K]time.Time{},
		hot:     newRecent[K, int](maxHotKeys),
		history: newRecent[K, []run](history),
	}
}

func running(s queue.State) bool { return s == queue.Running || s == queue.Dirty }

func (r *recorder[K]) record(s queue.Sample[K]) {
	if running(s.From) == running(s.To) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if running(s.To) {
		r.started(&s)
		return
	}
	delete(r.starts, s.Key)
	if runs := r.history.find(s.Key); runs != nil {
		(*runs)[len(*runs)-1].End = s.At
	}
}

func (r *recorder[K]) started(s *queue.Sample[K]) {
	r.starts[s.Key] = s.At
	if len(r.reasons) < maxReasons || r.reasons[s.Reason] > 0 {
		r.reasons[s.Reason]++
	} else {
		r.reasons[queue.Reason{}]++
	}
	if s.Hot {
		n, fresh := r.hot.touch(s.Key)
		if *n++; fresh {
			*n = 1
		}
	}
	if r.history.limit > 0 {
		runs, fresh := r.history.touch(s.Key)
		if fresh {
			*runs = (*runs)[:0]
		} else if len(*runs) == runsPerKey {
			*runs = slices.Delete(*runs, 0, 1)
		}
		*runs = append(*runs, run{Start: s.At, Reason: s.Reason, Priority: s.Priority, Hot: s.Hot, Waited: s.Waited.Seconds()})
	}
}

// counts returns the runs by Reason, the most first.
func (r *recorder[K]) counts() []reasonCount {
	counts := []reasonCount{}
	r.mu.Lock()
	for reason, n := range r.reasons {
		counts = append(counts, reasonCount{reason, n})
	}
	r.mu.Unlock()
	slices.SortFunc(counts, func(a, b reasonCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason.String(), b.Reason.String()))
	})
	return counts
}

// start returns when key's run began, and false if it is not running.
func (r *recorder[K]) start(key K) (time.Time, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, ok := r.starts[key]
	return t, ok
}

// adopt lets the runs that began before the recorder count from since.
func (r *recorder[K]) adopt(q *queue.Queue[K]) {
	if q.Stats().Running == 0 {
		return
	}
	for key, s := range q.All() {
		if !running(s.State) {
			continue
		}
		r.mu.Lock()
		if _, known := r.starts[key]; !known {
			r.starts[key] = r.since
		}
		r.mu.Unlock()

		// From here on record sees the run end, but it may have ended already.
		if !running(q.Explain(key).State) {
			r.mu.Lock()
			if r.starts[key].Equal(r.since) {
				delete(r.starts, key)
			}
			r.mu.Unlock()
		}
	}
}

// recall returns how many hot runs key has had, and its history with the latest run first.
func (r *recorder[K]) recall(key K) (hotRuns int, runs []run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.hot.find(key); n != nil {
		hotRuns = *n
	}
	runs = []run{}
	if h := r.history.find(key); h != nil {
		runs = append(runs, *h...)
		slices.Reverse(runs)
	}
	return hotRuns, runs
}

// keysOf yields the keys of one of the recorder's tables, without its lock.
func keysOf[K comparable, V any](r *recorder[K], table *recent[K, V]) iter.Seq[K] {
	return func(yield func(K) bool) {
		var batch []K
		for from := 0; from == 0 || len(batch) == readBatch; from += readBatch {
			batch = batch[:0]
			r.mu.Lock()
			for _, s := range table.slots[from:min(from+readBatch, len(table.slots))] {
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
