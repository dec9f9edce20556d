package control

import (
	"hash/maphash"
	"sync"
	"time"
)

// ownEditLag is how long after a failed run an edit may still be that run's own, if its writes were not seen.
const ownEditLag = time.Second

// failures are the keys whose runs have just failed and shown no write. In an outage that is every key,
// so each has only its hash and a time here, and no record, and they go a generation at a time.
type failures[K comparable] struct {
	seed  maphash.Seed
	epoch time.Time

	mu         sync.Mutex
	young, old map[uint64]time.Duration // since the epoch; both are nil unless age is due
}

func newFailures[K comparable]() *failures[K] {
	return &failures[K]{seed: maphash.MakeSeed(), epoch: time.Now()}
}

func (f *failures[K]) add(key K) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.young == nil {
		if f.young = map[uint64]time.Duration{}; f.old == nil {
			time.AfterFunc(ownEditLag, f.age)
		}
	}
	f.young[maphash.Comparable(f.seed, key)] = time.Since(f.epoch)
}

func (f *failures[K]) age() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.young, f.old = nil, f.young; f.old != nil {
		time.AfterFunc(ownEditLag, f.age)
	}
}

// has reports whether key has been added within ownEditLag.
func (f *failures[K]) has(key K) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	hash := maphash.Comparable(f.seed, key)
	at, ok := f.young[hash]
	if !ok {
		at, ok = f.old[hash]
	}
	return ok && time.Since(f.epoch)-at < ownEditLag
}
