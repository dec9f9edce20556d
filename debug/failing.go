package debug

import (
	"cmp"
	"math/rand/v2"

	"github.com/wakeq/wakeq/queue"
)

const maxFailing = 8192

// failures are the keys whose last run failed. When there are too many, any one goes.
type failures struct {
	records []failureRecord
	random  rand.PCG
}

type failureRecord struct {
	failure
	slot int32
}

// failed counts a failed run. Its reason is zero if the history lacks it.
func (r *recorder[K]) failed(slot int32, s *queue.Sample[K], reason queue.Reason, text string) {
	all := &r.failing
	if r.places(slot).failure == 0 {
		if len(all.records) == maxFailing {
			evicted := all.records[all.random.Uint64()%maxFailing].slot
			r.dropFailure(evicted)
			r.release(evicted)
		}
		reason = cmp.Or(reason, r.counter.at(r.places(slot).count).reason)
		all.records = append(all.records, failureRecord{failure{Since: s.At.Add(-s.Ran), FirstReason: reason, FirstError: text}, slot})
		r.places(slot).failure = int32(len(all.records))
	}
	f := &all.records[r.places(slot).failure-1]
	f.Runs++
	f.Error = text
}

// dropFailure ends the failing of the key in a slot, if it has any.
func (r *recorder[K]) dropFailure(slot int32) {
	n, records := r.places(slot).failure, r.failing.records
	if n == 0 {
		return
	}
	last := len(records) - 1
	records[n-1] = records[last]
	r.places(records[last].slot).failure = n
	records[last] = failureRecord{}
	r.failing.records = records[:last]
	r.places(slot).failure = 0
}

// failedKeys returns the keys whose last run failed, each with its failed runs in a row.
func (r *recorder[K]) failedKeys() map[K]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys := make(map[K]int, len(r.failing.records))
	for i := range r.failing.records {
		f := &r.failing.records[i]
		keys[r.keys.At(f.slot).Key] = f.Runs
	}
	return keys
}
