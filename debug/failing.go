package debug

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/wakeq/wakeq/internal/table"
	"github.com/wakeq/wakeq/queue"
)

const maxFailing = 8192

// failures are the keys whose last run failed. When there are too many, any one loses its record.
type failures[K comparable] struct {
	records []failureRecord
	random  rand.PCG
	// unrecorded are the failing keys that have lost their records, and that the queue still has.
	unrecorded table.Table[K, struct{}]

	// cleared are the last records that a run without an error has ended, in case blame takes that back.
	cleared     [16]clearedFailure[K]
	nextCleared uint8
}

type failureRecord struct {
	failure
	slot int32
	idle bool // the run gave the key up, so the queue will not tell when it goes
}

type clearedFailure[K comparable] struct {
	failure
	key K
	at  time.Duration
}

// failed counts a failed run that began at start. Its reason is zero if the history lacks it.
func (r *recorder[K]) failed(slot int32, start time.Time, reason queue.Reason, text string) *failureRecord {
	all := &r.failing
	if r.places(slot).failure == 0 {
		if len(all.records) == maxFailing {
			evicted := all.records[all.random.Uint64()%maxFailing]
			r.dropFailure(evicted.slot)
			if !evicted.idle {
				all.unrecorded.Put(r.keys.At(evicted.slot).Key)
			}
			r.release(evicted.slot)
		}
		all.unrecorded.Discard(r.keys.At(slot).Key)
		reason = cmp.Or(reason, r.counter.at(r.places(slot).count).reason)
		all.records = append(all.records, failureRecord{failure: failure{Since: start, FirstReason: reason, FirstError: text}, slot: slot})
		r.places(slot).failure = int32(len(all.records))
	}
	f := &all.records[r.places(slot).failure-1]
	f.Runs++
	f.Error = text
	return f
}

// recovered ends the failing of the key in a slot, whose run has ended well.
func (r *recorder[K]) recovered(slot int32, at time.Duration) {
	all := &r.failing
	if n := r.places(slot).failure; n > 0 {
		all.cleared[int(all.nextCleared)%len(all.cleared)] = clearedFailure[K]{all.records[n-1].failure, r.keys.At(slot).Key, at}
		all.nextCleared++
	}
	r.dropFailure(slot)
}

// blame makes a failure of key's last run, as its worker has called AddRateLimited after Done.
func (r *recorder[K]) blame(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot, _ := r.keys.Put(key)
	if past := r.places(slot).past; past > 0 {
		r.history.at(past).last().outcome = failed
	}
	start, end := r.lastStart, time.Duration(-1)
	if n := r.places(slot).count; n > 0 {
		c := &r.counter.counts[n-1]
		start, end = r.since.Add(c.ended-c.ran), c.ended
		c.restless = row{}
	}
	f := r.failed(slot, start, queue.Reason{}, "")
	for i := range r.failing.cleared {
		if old := &r.failing.cleared[i]; old.Runs > 0 && old.at == end && old.key == key {
			f.failure, *old = old.failure, clearedFailure[K]{}
			f.Runs, f.Error = f.Runs+1, ""
		}
	}
}

// dropFailure ends the failing of the key in a slot, if it has any.
func (r *recorder[K]) dropFailure(slot int32) {
	n, records := r.places(slot).failure, r.failing.records
	if n == 0 {
		if r.failing.unrecorded.Len() > 0 {
			r.failing.unrecorded.Discard(r.keys.At(slot).Key)
		}
		return
	}
	last := len(records) - 1
	records[n-1] = records[last]
	r.places(records[last].slot).failure = n
	records[last] = failureRecord{}
	r.failing.records = records[:last]
	r.places(slot).failure = 0
}

// failedKeys returns the failing keys that have a record, each with its failed runs in a row, and the number of all.
func (r *recorder[K]) failedKeys() (keys map[K]int, total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys = make(map[K]int, len(r.failing.records))
	for i := range r.failing.records {
		f := &r.failing.records[i]
		keys[r.keys.At(f.slot).Key] = f.Runs
	}
	return keys, len(keys) + r.failing.unrecorded.Len()
}

// failsUnrecorded reports whether key is failing, though it has lost its record.
func (r *recorder[K]) failsUnrecorded(key K) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, cell := r.failing.unrecorded.Lookup(key)
	return cell != nil
}
