package queue_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/wakeq/wakeq/queue"
)

func TestFinishFindsARetryAfterAnywhereInAnError(t *testing.T) {
	busy := queue.RetryAfter(time.Minute, errFailed)
	want(t, "the text", busy.Error()+"; "+queue.RetryAfter(time.Second, nil).Error(), "retry after 1m0s: failed; retry after 1s")
	want(t, "it is its cause", errors.Is(busy, errFailed), true)
	for err, delay := range map[error]time.Duration{
		busy: time.Minute, fmt.Errorf("syncing: %w", busy): time.Minute, errors.Join(errFailed, busy): time.Minute,
		fmt.Errorf("syncing: %w", errFailed): 5 * time.Millisecond, (*queue.RetryAfterError)(nil): 5 * time.Millisecond,
		(*fs.PathError)(nil): 5 * time.Millisecond,
	} {
		q, clock := onFakeClock(config{})
		q.Add("a")
		q.Finish(take(t, q).Key, err)
		s, failures := q.Explain("a"), map[bool]int{true: 0, false: 1}[delay == time.Minute]
		want(t, "the retry and the failures", fmt.Sprint(s.Timers[0].When.Sub(clock.Now()), s.Failures), fmt.Sprint(delay, failures))
	}
}
