package ratelimit

import (
	"time"

	"golang.org/x/time/rate"
)

// A Clock tells the time. A queue's Clock is one.
type Clock interface {
	Now() time.Time
}

// Bucket returns a limiter that takes one of bucket's tokens for each retry,
// whatever the key, and delays the retry until that token exists. It counts no
// failures. A nil clock is real time. While the bucket's limit or burst is 0, a retry
// takes no token and waits a minute.
//
// One key that fails often so delays the retries of all others. To limit how fast
// runs start without that, use the queue's Pace.
func Bucket[K comparable](bucket *rate.Limiter, clock Clock) Limiter[K] {
	require(bucket != nil, "Bucket's bucket", bucket, "not be nil")
	require(bucket.Limit() == rate.Inf || bucket.Burst() > 0, "Bucket's burst", bucket.Burst(), "be at least 1")
	now := time.Now
	if clock != nil {
		now = clock.Now
	}
	return tokens[K]{bucket, now}
}

// stoppedDelay is the delay while the bucket can grant no token.
const stoppedDelay = time.Minute

type tokens[K comparable] struct {
	bucket *rate.Limiter
	now    func() time.Time
}

func (t tokens[K]) When(K) time.Duration {
	now := t.now()
	// At a limit of 0, a reservation would wait for ever, and on x/time v0.3 use up the burst.
	if t.bucket.Limit() > 0 {
		if r := t.bucket.ReserveN(now, 1); r.OK() {
			return r.DelayFrom(now)
		}
	}
	return stoppedDelay
}

func (tokens[K]) Forget(K)          {}
func (tokens[K]) NumRequeues(K) int { return 0 }
