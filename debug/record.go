package debug

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/wakeq/wakeq/internal/caller"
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
	since       time.Time     // Register; the records' own times are durations after it
	slowAfter   time.Duration // the length from which a run is slow
	formatError func(error) string
	causes      func(K) iter.Seq[string] // or nil
	inside      hook.Overview            // only for what it tells of a Sample

	mu                    sync.Mutex
	firstStart, lastStart time.Time
	reasons               []reasonCount
	otherReasons          int64
	byCaller              map[caller.Note]int64
	loads                 [recentTicks]load[K]
	keys                  table.Table[K, places] // never compacted
	hints                 [maxHints]hint
	counter               runCounter
	failing               failures[K] // apart from the history, which a resync of many keys flushes
	history               history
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
		if n := r.places(slot).count; n > 0 {
			r.counter.counts[n-1].interrupted = row{}
		}
		r.release(slot)
	}
}

func (r *recorder[K]) places(slot int32) *places { return &r.keys.At(slot).Val }

// release forgets a key that no record has.
func (r *recorder[K]) release(slot int32) {
	if *r.places(slot) == (places{}) {
		r.keys.Delete(slot)
	}
}

func (r *recorder[K]) started(s *queue.Sample[K]) {
	at, askers := s.At.Sub(r.since), r.inside.Served()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.reasons) == 0 {
		r.firstStart = s.At
	}
	r.lastStart = s.At
	r.countReason(s.Reason)
	if askers[0].By != 0 {
		r.countAskers(askers)
	}
	if s.Waited >= crowdedWait {
		r.countWait(s, at)
	}
	slot := r.slotOf(s.Key)
	if c := r.countOf(slot, tickOf(at)); c != nil {
		c.start(at, s.Waited, s.Hot)
		c.reason, c.askers = s.Reason, askers
	}
	if r.history.limit > 0 {
		*r.remember(slot).add() = pastRun{start: at, reason: s.Reason, askers: askers, priority: s.Priority, hot: s.Hot, waited: s.Waited}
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
	outcome, text := outcome(r.inside.Outcome()), ""
	switch {
	case s.Err == nil:
	case !isRequeue(s.Err):
		text = clipError(r.formatError(s.Err))
	case outcome == failed:
		outcome = requeued
	}
	var causes iter.Seq[string]
	if r.causes != nil && r.history.limit > 0 {
		causes = r.causes(s.Key)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	slot, at := r.slotOf(s.Key), s.At.Sub(r.since)
	places, ran := r.places(slot), min(s.Ran, at)
	var reason queue.Reason
	if places.past > 0 {
		last := r.history.at(places.past).last()
		last.ended = true
		last.ran, last.outcome, last.err, last.causes = ran, outcome, text, causes
		reason = last.reason
	}
	if places.count > 0 {
		r.counter.counts[places.count-1].end(at, ran, outcome, s.To == queue.Idle)
	}
	if l := r.loadAt(at); ran >= r.slowAfter {
		l.spent, l.slow = l.spent+ran, l.slow+ran
	} else {
		l.spent += ran
	}
	switch {
	case outcome == failed:
		r.failed(slot, s.At.Add(-s.Ran), reason, text).idle = s.To == queue.Idle
	case outcome != interrupted || s.To == queue.Idle:
		r.recovered(slot, at)
	}
	r.release(slot)
}

// isRequeue reports whether err is or wraps hook.ErrRequeued. It survives a nil pointer's Unwrap.
func isRequeue(err error) (is bool) {
	defer func() { _ = recover() }()
	return errors.Is(err, hook.ErrRequeued)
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

// recall fills in what is remembered of key, and returns its count and its past runs, the latest first.
func (r *recorder[K]) recall(key K, now time.Time, e *entry) (runCount, []pastRun) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.lookUp(key)
	c, tick := r.counter.at(p.count), tickOf(now.Sub(r.since))
	e.HotRuns, e.RecentRuns, e.LastReason, e.LastTook = c.hotRuns, c.recent(tick), c.reason, c.ran.Seconds()
	e.RecentRunsPartial = c.wholeFrom > max(tick, 0)
	if p.failure > 0 {
		f := r.failing.records[p.failure-1].failure
		f.Partial = f.Runs < e.Status.Failures
		e.Failing, e.Failures = &f, f.Runs
	} else if _, cell := r.failing.unrecorded.Lookup(key); cell != nil {
		e.Failures = max(e.Status.Failures, 1)
	}
	if p.past == 0 {
		return c, nil
	}
	return c, r.history.at(p.past).latestFirst()
}
