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
// failures. A nil clock is real time.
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

type tokens[K comparable] struct {
	bucket *rate.Limiter
	now    func() time.Time
}

func (t tokens[K]) When(K) time.Duration {
	now := t.now()
	return t.bucket.ReserveN(now, 1).DelayFrom(now)
}

func (tokens[K]) Forget(K)          {}
func (tokens[K]) NumRequeues(K) int { return 0 }
