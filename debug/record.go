package debug

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/table"
	"github.com/wakeq/wakeq/queue"
)

const (
	maxReasons = 256 // 32 triggers have billions of combinations
	readBatch  = 256
)

// A recorder remembers what the queue does not: past runs. The queue calls record with
// its own lock held, so nothing here may call the queue or hold mu for long.
//
// Its three records are bounded, and each lets keys go by its own rule. They share one table,
// and know a key by its slot there.
type recorder[K comparable] struct {
	since       time.Time
	formatError func(error) string
	causes      func(K) iter.Seq[string] // or nil
	inside      hook.Queue[K]            // only for what it tells of a Sample

	mu           sync.Mutex
	lastStart    time.Time
	reasons      []reasonCount
	otherReasons int64
	keys         table.Table[K, places] // never compacted
	hints        [maxHints]hint
	counter      runCounter
	failing      failures // apart from the history, which a resync of many keys flushes
	history      history
}

// places are a key's indexes in the records. Each is one too high, so that 0 is none.
type places struct{ count, failure, past int32 }

// noKey is no slot of the table.
const noKey = -1

func running(s queue.State) bool { return s == queue.Running || s == queue.Dirty }

func (r *recorder[K]) record(s queue.Sample[K]) {
	switch was, is := running(s.From), running(s.To); {
	case is && !was:
		r.started(&s)
	case was && !is:
		r.ended(&s)
	case s.To == queue.Idle: // removed, so an object with the same name starts afresh
		r.mu.Lock()
		defer r.mu.Unlock()
		slot := r.slotOf(s.Key)
		r.dropFailure(slot)
		r.release(slot)
	}
}

func (r *recorder[K]) tick(t time.Time) int64 { return int64(t.Sub(r.since) / tickLength) }

func (r *recorder[K]) places(slot int32) *places { return &r.keys.At(slot).Val }

// release forgets a key that no record has.
func (r *recorder[K]) release(slot int32) {
	if *r.places(slot) == (places{}) {
		r.keys.Delete(slot)
	}
}

func (r *recorder[K]) started(s *queue.Sample[K]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastStart = s.At
	r.countReason(s.Reason)
	slot := r.slotOf(s.Key)
	r.countRun(slot, s)
	if r.history.limit > 0 {
		r.remember(slot).add(pastRun{start: s.At, reason: s.Reason, priority: s.Priority, hot: s.Hot, waited: s.Waited})
	}
	r.release(slot)
}

func (r *recorder[K]) countReason(reason queue.Reason) {
	for i := range r.reasons {
		if r.reasons[i].Reason == reason {
			r.reasons[i].Count++
			return
		}
	}
	if len(r.reasons) < maxReasons {
		r.reasons = append(r.reasons, reasonCount{reason, 1})
	} else {
		r.otherReasons++
	}
}

func (r *recorder[K]) ended(s *queue.Sample[K]) {
	// The text is taken now: an error may change later, or keep much memory alive.
	outcome, text := r.inside.Outcome(), ""
	if s.Err != nil {
		text = clipError(r.formatError(s.Err))
	}
	var causes iter.Seq[string]
	if r.causes != nil && r.history.limit > 0 {
		causes = r.causes(s.Key)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := r.slotOf(s.Key)
	var reason queue.Reason
	if past := r.places(slot).past; past > 0 {
		last := r.history.at(past).last()
		last.ended = true
		last.ran, last.outcome, last.err, last.causes = s.At.Sub(last.start), outcome, text, causes
		reason = last.reason
	}
	switch {
	case outcome == hook.Failed:
		r.failed(slot, s, reason, text)
	case outcome == hook.Succeeded || s.To == queue.Idle:
		r.dropFailure(slot)
	}
	r.release(slot)
}

// byReason returns the counts of runs, the highest first.
func (r *recorder[K]) byReason() []reasonCount {
	r.mu.Lock()
	counts := append([]reasonCount{}, r.reasons...)
	if r.otherReasons > 0 {
		counts = append(counts, reasonCount{Count: r.otherReasons})
	}
	r.mu.Unlock()
	slices.SortFunc(counts, func(a, b reasonCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason.String(), b.Reason.String()))
	})
	return counts
}

// latestStart returns when the last run began, or zero.
func (r *recorder[K]) latestStart() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastStart
}

// lookUp returns key's places, which are zero if it has none. It needs mu.
func (r *recorder[K]) lookUp(key K) places {
	if _, cell := r.keys.Lookup(key); cell != nil {
		return cell.Val
	}
	return places{}
}

// recall fills in what is remembered of key, and returns its past runs, the latest first.
func (r *recorder[K]) recall(key K, now time.Time, e *entry) []pastRun {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.lookUp(key)
	c, tick := r.counter.at(p.count), r.tick(now)
	e.HotRuns, e.RecentRuns, e.LastReason = c.hotRuns, c.recent(tick), c.reason
	e.RecentRunsPartial = c.wholeFrom > max(tick, 0)
	e.Failures = e.Status.Failures
	if p.failure > 0 {
		f := r.failing.records[p.failure-1].failure
		f.Partial = f.Runs < e.Status.Failures
		e.Failing, e.Failures = &f, f.Runs
	}
	if p.past == 0 {
		return nil
	}
	return r.history.at(p.past).latestFirst()
}
