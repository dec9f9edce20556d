package shadow

import (
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// A Limiter passes on every call, and tells a Tracker the delay of each rate-limited add, which no call on the queue shows.
type Limiter[K comparable] struct {
	workqueue.TypedRateLimiter[K]
	Tracker *Tracker[K]
}

// When implements workqueue.TypedRateLimiter.
func (l Limiter[K]) When(key K) time.Duration {
	failures := l.NumRequeues(key)
	d := l.TypedRateLimiter.When(key)
	l.Tracker.counted(key, failures, d)
	return d
}

// A backoff has the limiter's shortest delay after each number of failures, or 0 where none has been seen.
// The limiter cannot be asked on wakeq's behalf, as it counts each call.
type backoff [maxFailures + 1]time.Duration

// maxFailures is more than any limiter tells apart.
const maxFailures = 64

// learn notes the limiter's answer for r's key. A bucket that all keys share only ever adds to a delay, so the shortest is the key's own.
func (b *backoff) learn(r *record, failures int, d time.Duration) {
	n := min(max(failures, 0), maxFailures)
	r.counted, r.delay = uint8(n), d
	d = max(d, time.Millisecond)
	if b[n] == 0 || d < b[n] {
		b[n] = d
	}
}

// count counts a failure of r's key on wakeq, where it may have failed more or less often, and returns the limiter's delay.
// With no fewer failures it waits no less, or a bucket's debt would pass for thousands of runs that only wakeq makes.
func (b *backoff) count(r *record) time.Duration {
	before := r.failures
	r.failures = min(before+1, maxFailures)
	var least time.Duration
	if before >= r.counted {
		least = r.delay
	}
	for _, d := range slices.Backward(b[:before+1]) {
		if d > 0 {
			return max(d, least)
		}
	}
	return time.Second
}
