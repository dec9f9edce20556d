package loop

import (
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/ratelimit"
)

// A limiter stands in for the controller's, which arrives only after the queue is
// made. Being asked for every retry's delay, it also counts the retries.
type limiter[K comparable] struct {
	atomic.Pointer[counted[K]]
}

type counted[K comparable] struct {
	ratelimit.Limiter[K]
	retries Counter // or nil
}

func (l *limiter[K]) use(inner ratelimit.Limiter[K], retries Counter) {
	if inner == nil {
		inner = ratelimit.Exponential[K](5*time.Millisecond, 1000*time.Second, 0)
	}
	l.Store(&counted[K]{inner, retries})
}

// count notes an add with the delay d. To controller-runtime, any delay makes a retry.
func (l *limiter[K]) count(d time.Duration) {
	if c := l.Load().retries; c != nil && d > 0 {
		c.Inc()
	}
}

func (l *limiter[K]) When(key K) time.Duration {
	d := l.Load().When(key)
	l.count(d)
	return d
}

func (l *limiter[K]) Forget(key K)          { l.Load().Forget(key) }
func (l *limiter[K]) NumRequeues(key K) int { return l.Load().NumRequeues(key) }
