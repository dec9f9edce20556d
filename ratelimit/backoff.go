package ratelimit

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/internal/table"
)

// Exponential returns a limiter that delays a key's first retry by base, and each
// further one by twice the last, up to limit. Jitter, from 0 to 1, is the fraction
// by which a delay may at random be shorter, so that keys that failed together do
// not all come back together. No delay is longer than limit.
func Exponential[K comparable](base, limit time.Duration, jitter float64) Limiter[K] {
	require(base >= 0, "Exponential's base", base, "not be negative")
	require(limit >= 0, "Exponential's limit", limit, "not be negative")
	require(jitter >= 0 && jitter <= 1, "Exponential's jitter", jitter, "be from 0 to 1")
	return newBackoff[K](func(failures int) time.Duration {
		d := limit
		if base <= limit>>failures {
			d = base << failures
		}
		if jitter > 0 {
			d -= time.Duration(rand.Float64() * jitter * float64(d))
		}
		return d
	})
}

// FastSlow returns a limiter that delays a key's first attempts retries by fast,
// and all further ones by slow.
func FastSlow[K comparable](fast, slow time.Duration, attempts int) Limiter[K] {
	require(fast >= 0, "FastSlow's fast", fast, "not be negative")
	require(slow >= 0, "FastSlow's slow", slow, "not be negative")
	require(attempts >= 0, "FastSlow's attempts", attempts, "not be negative")
	return newBackoff[K](func(failures int) time.Duration {
		if failures < attempts {
			return fast
		}
		return slow
	})
}

// A backoff counts failures by key.
type backoff[K comparable] struct {
	delay func(earlierFailures int) time.Duration

	mu       sync.Mutex
	failures table.Table[K, int]
	inUse    atomic.Bool // whether any key has failures: most calls of Forget find none
}

var _ *backoff[int] // lets importers inline: see package machine

func newBackoff[K comparable](delay func(int) time.Duration) *backoff[K] {
	return &backoff[K]{delay: delay, failures: table.New[K, int]()}
}

func (b *backoff[K]) When(key K) time.Duration {
	if key != key { //nolint:gocritic,staticcheck // NaN
		return b.delay(0)
	}
	hash := b.failures.Hash(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	_, c := b.failures.Find(key, hash)
	if c == nil {
		if _, c = b.failures.Insert(key, hash); b.failures.Len() == 1 {
			b.inUse.Store(true)
		}
	}
	c.Val++
	return b.delay(c.Val - 1)
}

func (b *backoff[K]) Forget(key K) {
	if !b.inUse.Load() {
		return
	}
	hash := b.failures.Hash(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	if slot, c := b.failures.Find(key, hash); c != nil {
		b.failures.Delete(slot)
		b.failures.Compact(nil)
		if b.failures.Len() == 0 {
			b.inUse.Store(false)
		}
	}
}

func (b *backoff[K]) NumRequeues(key K) int {
	if !b.inUse.Load() {
		return 0
	}
	hash := b.failures.Hash(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, c := b.failures.Find(key, hash); c != nil {
		return c.Val
	}
	return 0
}
