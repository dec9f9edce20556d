//go:build go1.25

package recipes

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/wakeq/wakeq/queue"
)

func pausedFor(q *queue.Queue[string], name string) time.Duration {
	for group, status := range q.Groups() {
		if group == name && !status.PausedUntil.IsZero() {
			return status.PausedUntil.Sub(q.Now())
		}
	}
	return 0
}

func TestABreakerDoesNotCutABanShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		buckets, databases := isolated(), isolated()
		databases.PauseGroupAtLeast("acme", time.Hour)
		guarded := newBreaker("acme", buckets, databases)
		for range 6 {
			_ = guarded(func() error { return context.DeadlineExceeded })
		}
		if a, b := pausedFor(buckets, "acme"), pausedFor(databases, "acme"); a != time.Minute || b != time.Hour {
			t.Errorf("paused for %v and %v, want a minute and an hour", a, b)
		}
	})
}

func TestAPauseAfterASuspendCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := new(laptop)
		q := queue.New(queue.Config[string]{Clock: clock, Group: tenantOf})
		q.PauseGroupAtLeast("acme", time.Hour)
		clock.suspend(2 * time.Hour)
		if q.PauseGroupAtLeast("acme", time.Minute); pausedFor(q, "acme") != time.Minute {
			t.Errorf("paused for %v, want a minute", pausedFor(q, "acme"))
		}
	})
}

func TestAPauseKeepsBackEveryCauseAndLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := isolated()
		for _, key := range keysOf("dead", 50) {
			q.Trigger("poll").Every(key, 30*time.Second)
		}
		q.Trigger("cleanup").After("dead/007", 5*time.Minute, queue.Earliest)
		q.PauseGroupAtLeast("dead", 10*time.Minute)

		runs := serve(q, 8, 10*time.Minute+29*time.Second, briefly)
		if len(runs) != 50 || runs[0].at != 10*time.Minute {
			t.Fatalf("want 50 runs from 10m on, got %v", runs)
		}
		if reason := runsOf(runs, "dead/007")[0].Reason.String(); reason != "cleanup+poll" {
			t.Errorf("the cleanup ran for %s", reason)
		}
	})
}

var errTooManyRequests = errors.New("429")

func pauseOnRetryAfter(next reconciler, queues ...*queue.Queue[string]) reconciler {
	return func(ctx context.Context, w queue.Work[string]) error {
		err := next(ctx, w)
		var busy *queue.RetryAfterError
		if errors.As(err, &busy) {
			for _, q := range queues {
				q.PauseGroupAtLeast(tenantOf(w.Key), busy.Delay)
			}
		}
		return err
	}
}

// A store allows 20 calls in 10s. One more starts a ban of 10s, which each further call renews.
type store struct {
	mu          sync.Mutex
	calls       []time.Time
	bannedUntil time.Time
	told        time.Time // when a caller first heard of this ban
	heedless    int       // the calls that started in a ban that a caller had heard of
	done        map[string]bool
}

func (s *store) call(_ context.Context, w queue.Work[string]) error {
	const window, latency = 10 * time.Second, 100 * time.Millisecond
	defer time.Sleep(latency)
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.calls = append(slices.DeleteFunc(s.calls, func(at time.Time) bool { return now.Sub(at) >= window }), now)
	switch banned := now.Before(s.bannedUntil); {
	case !banned && len(s.calls) <= 20:
		s.done[w.Key] = true
		return nil
	case !banned:
		s.told = now.Add(latency)
	case now.After(s.told):
		s.heedless++
	}
	s.bannedUntil = now.Add(window)
	return queue.RetryAfter(window, errTooManyRequests)
}

func TestNoCallStartsOnceASharedBanIsKnown(t *testing.T) {
	for _, controllers := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			s := &store{done: map[string]bool{}}
			var queues []*queue.Queue[string]
			for keys := range slices.Chunk(keysOf("acme", 100), 100/controllers) {
				q := takingTurns()
				addAll(q, keys)
				queues = append(queues, q)
			}
			var wg sync.WaitGroup
			for _, q := range queues {
				wg.Go(func() { serve(q, 8, time.Minute, pauseOnRetryAfter(s.call, queues...)) })
			}
			if wg.Wait(); len(s.done) != 100 || s.heedless != 0 {
				t.Errorf("%d controllers: %d of 100 keys done in a minute, and %d calls in a known ban", controllers, len(s.done), s.heedless)
			}
		})
	}
}

func TestARetryAfterHoldsTheKeysPollsAndEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, reconcile := polling(always, func(context.Context, string) error {
			wait := 10 * time.Minute
			return queue.RetryAfter(wait, errTooManyRequests)
		})
		time.AfterFunc(time.Second, func() { q.Add("web") })
		want(t, play(q, 15*time.Minute, reconcile), "0s add", "10m0s add+poll+retry")
	})
}

func newBreaker(tenant string, queues ...*queue.Queue[string]) func(call func() error) error {
	breaker := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout: time.Minute,
		IsExcluded: func(err error) bool {
			return errors.Is(err, context.Canceled) || errors.Is(err, queue.ErrInterrupted)
		},
		IsSuccessful: func(err error) bool { return !unanswered(err) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			if to == gobreaker.StateOpen {
				for _, q := range queues {
					q.PauseGroupAtLeast(tenant, time.Minute)
				}
			}
		},
	})
	return func(call func() error) error {
		_, err := breaker.Execute(func() (struct{}, error) { return struct{}{}, call() })
		if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
			return queue.RetryAfter(5*time.Second, err)
		}
		return err
	}
}

// unanswered reports a timeout or a failed connection. A net.Error can also be a malformed URL or a missing file.
func unanswered(err error) bool {
	var e net.Error
	return errors.As(err, &e) && e.Timeout() || errors.As(err, new(*net.OpError)) && !errors.As(err, new(*net.AddrError))
}

func TestABreakerMakesOneCallAMinuteToADeadServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, q := time.Now(), isolated()
		guarded := newBreaker("acme", q)
		addAll(q, keysOf("acme", 100))

		var failed, succeeded atomic.Int32
		runs := serve(q, 8, time.Hour+2*time.Minute, pauseOnRetryAfter(withTimeout(10*time.Second,
			func(ctx context.Context, _ queue.Work[string]) error {
				return guarded(func() error {
					if time.Since(start) < time.Hour {
						failed.Add(1)
						return take(ctx, time.Hour)
					}
					succeeded.Add(1)
					return take(ctx, 100*time.Millisecond)
				})
			}), q))

		if failed.Load() > 7+60 || succeeded.Load() != 100 || len(runs) > 500 {
			t.Errorf("%d calls in an outage of an hour, %d of 100 keys done two minutes after it, and %d runs",
				failed.Load(), succeeded.Load(), len(runs))
		}
	})
}

func TestOnlyAServerThatDoesNotAnswerOpensTheBreaker(t *testing.T) {
	_, malformed := url.ParseRequestURI("no scheme")
	_, missing := os.ReadFile("no such file")
	for err, pause := range map[error]time.Duration{
		context.DeadlineExceeded: time.Minute,
		&net.OpError{Op: "dial", Err: errors.New("connection refused")}: time.Minute,
		&net.OpError{Op: "dial", Err: context.Canceled}:                 0,
		&net.OpError{Op: "read", Err: queue.ErrInterrupted}:             0,
		errRejected: 0,
		queue.RetryAfter(time.Second, errTooManyRequests):                     0,
		&url.Error{Op: "Get", Err: os.ErrDeadlineExceeded}:                    time.Minute,
		&url.Error{Op: "Get", Err: errors.New("unsupported protocol scheme")}: 0,
		&net.OpError{Op: "dial", Err: &net.AddrError{Err: "invalid port"}}:    0,
		malformed: 0,
		missing:   0,
	} {
		recipe(t, func(t *testing.T, q *queue.Queue[string]) {
			guarded := newBreaker("", q)
			for range 6 {
				_ = guarded(func() error { return err })
			}
			if got := pausedFor(q, ""); got != pause {
				t.Errorf("six times %q pauses the tenant for %v, want %v", err, got, pause)
			}
		})
	}
}
