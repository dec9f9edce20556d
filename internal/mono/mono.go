// Package mono is a queue's monotonic time, with arithmetic that saturates. It imports only invariants.
package mono

import (
	"math"
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
)

// Time is nanoseconds since the queue was created.
type Time int64

const (
	// Never is the time of a saturated deadline. The clock stays below it.
	Never Time = math.MaxInt64
	// Unread is the time of a call that has not read the clock. It is before every other time.
	Unread Time = math.MinInt64
)

// Add returns t+d, saturating at Never. The duration is not negative.
func (t Time) Add(d time.Duration) Time {
	if invariants.Enabled {
		invariants.Must(t != Unread, "a call that needs the time has read the clock")
	}
	if sum := t + Time(d); sum >= t {
		return sum
	}
	return Never
}

// Since returns t-u, saturating, or 0 if u is the later.
func (t Time) Since(u Time) time.Duration {
	if t <= u {
		return 0
	}
	return time.Duration(min(uint64(t-u), math.MaxInt64))
}
