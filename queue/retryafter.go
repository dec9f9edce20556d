package queue

import (
	"errors"
	"fmt"
	"time"
)

// A RetryAfterError is a failure that says when to try again, as a server's Retry-After does.
// [Queue.Finish] finds one anywhere in an error's tree.
type RetryAfterError struct {
	Delay time.Duration
	Err   error // the cause, or nil
}

// RetryAfter returns an error that has the key retried d after its run ends, in place of the Limiter's
// delay and of any pending retry. Until then the key's events and gated timers wait too, as after a Hold.
// The run has failed, but the backoff does not grow, as the Limiter is not asked.
// With d <= 0 it is an ordinary failure. The cause may be nil.
func RetryAfter(d time.Duration, cause error) error { return &RetryAfterError{Delay: d, Err: cause} }

func (e *RetryAfterError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("retry after %v", e.Delay)
	}
	return fmt.Sprintf("retry after %v: %v", e.Delay, e.Err)
}

// Unwrap returns the cause.
func (e *RetryAfterError) Unwrap() error { return e.Err }

// retryAfterIn returns the delay that err carries, or 0. An error whose Unwrap panics, as that of a nil pointer may, has none.
func retryAfterIn(err error) time.Duration {
	defer func() { _ = recover() }()
	switch err.(type) { //nolint:errorlint // errors.As allocates, and an error with no tree need not
	case interface{ Unwrap() error }, interface{ Unwrap() []error }, interface{ As(any) bool }:
		if e := (*RetryAfterError)(nil); errors.As(err, &e) && e != nil {
			return e.Delay
		}
	}
	return 0
}
