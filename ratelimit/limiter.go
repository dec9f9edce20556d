package ratelimit

import (
	"fmt"
	"slices"
	"time"
)

// A Limiter chooses the delays of retries.
type Limiter[K comparable] interface {
	// When counts a failure of key, and returns how long it should wait.
	When(key K) time.Duration
	// Forget clears key's failures.
	Forget(key K)
	// NumRequeues returns key's failures since the last Forget.
	NumRequeues(key K) int
}

// Max returns a limiter that tells each of limiters of every failure, and answers
// with the longest delay and the highest count. With none it answers 0.
func Max[K comparable](limiters ...Limiter[K]) Limiter[K] {
	for i, l := range limiters {
		require(l != nil, fmt.Sprintf("Max's limiter %d", i), l, "not be nil")
	}
	return maxOf[K](slices.Clone(limiters))
}

type maxOf[K comparable] []Limiter[K]

func (m maxOf[K]) When(key K) (d time.Duration) {
	for _, l := range m {
		d = max(d, l.When(key))
	}
	return d
}

func (m maxOf[K]) Forget(key K) {
	for _, l := range m {
		l.Forget(key)
	}
}

func (m maxOf[K]) NumRequeues(key K) (n int) {
	for _, l := range m {
		n = max(n, l.NumRequeues(key))
	}
	return n
}

func require[T any](ok bool, name string, value T, must string) {
	if !ok {
		panic(fmt.Sprintf("ratelimit: %s is %v, and must %s", name, value, must))
	}
}
