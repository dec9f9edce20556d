//go:build go1.25

package recipes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/wakeq/wakeq/queue"
)

type tenant struct {
	name   string
	queues []*queue.Queue[string] // of every controller that calls its server
	mu     sync.Mutex
	until  time.Time
}

func (t *tenant) pause(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := t.queues[0].Now().Add(d); until.After(t.until) {
		t.until = until
		for _, q := range t.queues {
			q.PauseGroup(t.name, d)
		}
	}
}

func newTenant(name string, queues ...*queue.Queue[string]) *tenant {
	return &tenant{name: name, queues: queues}
}

func pausedFor(q *queue.Queue[string], name string) time.Duration {
	for group, status := range q.Groups() {
		if group == name && !status.PausedUntil.IsZero() {
			return status.PausedUntil.Sub(q.Now())
		}
	}
	return 0
}

func TestAShorterPauseDoesNotEndALongerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		buckets, databases := isolated(), isolated()
		acme := newTenant("acme", buckets, databases)
		acme.pause(time.Hour)
		acme.pause(time.Minute)
		if a, b := pausedFor(buckets, "acme"), pausedFor(databases, "acme"); a != time.Hour || b != time.Hour {
			t.Errorf("paused for %v and %v, want an hour", a, b)
		}
		if buckets.PauseGroup("acme", time.Minute); pausedFor(buckets, "acme") != time.Minute {
			t.Error("PauseGroup itself kept the longer pause")
		}
	})
}

func TestAPauseAfterASuspendCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := new(laptop)
		q := queue.New(queue.Config[string]{Clock: clock, Group: tenantOf})
		acme := newTenant("acme", q)
		acme.pause(time.Hour)
		clock.suspend(2 * time.Hour)
		if acme.pause(time.Minute); pausedFor(q, "acme") != time.Minute {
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
		newTenant("dead", q).pause(10 * time.Minute)

		runs := serve(q, 8, 10*time.Minute+29*time.Second, briefly)
		if len(runs) != 50 || runs[0].at != 10*time.Minute {
			t.Fatalf("want 50 runs from 10m on, got %v", runs)
		}
		if reason := runsOf(runs, "dead/007")[0].Reason.String(); reason != "cleanup+poll" {
			t.Errorf("the cleanup ran for %s", reason)
		}
	})
}

type tooManyRequests struct{ RetryAfter time.Duration }

func (*tooManyRequests) Error() string { return "429" }

func obeyRetryAfter(q *queue.Queue[string], tenantFor func(key string) *tenant, next reconciler) reconciler {
	retry := q.Trigger("retry")
	return func(ctx context.Context, w queue.Work[string]) error {
		err := next(ctx, w)
		var busy *tooManyRequests
		if errors.As(err, &busy) {
			wait := max(busy.RetryAfter, time.Second)
			tenantFor(w.Key).pause(wait)
			retry.WithPriority(w.Priority).After(w.Key, wait, queue.Replace)
		}
		return err
	}
}

func only(t *tenant) func(string) *tenant { return func(string) *tenant { return t } }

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
	return &tooManyRequests{window}
}

func TestNoCallStartsOnceASharedBanIsKnown(t *testing.T) {
	for _, controllers := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			s, acme := &store{done: map[string]bool{}}, newTenant("acme")
			for keys := range slices.Chunk(keysOf("acme", 100), 100/controllers) {
				q := takingTurns()
				addAll(q, keys)
				acme.queues = append(acme.queues, q)
			}
			var wg sync.WaitGroup
			for _, q := range acme.queues {
				wg.Go(func() { serve(q, 8, time.Minute, obeyRetryAfter(q, only(acme), s.call)) })
			}
			if wg.Wait(); len(s.done) != 100 || s.heedless != 0 {
				t.Errorf("%d controllers: %d of 100 keys done in a minute, and %d calls in a known ban", controllers, len(s.done), s.heedless)
			}
		})
	}
}

func TestARetryAfterStopsPollsAndEventsAndIsNoFailure(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		answers := []error{&tooManyRequests{10 * time.Minute}, &tooManyRequests{0}}
		time.AfterFunc(time.Second, func() { q.Add("web") })
		reconcile := obeyRetryAfter(q, only(newTenant("", q)), func(_ context.Context, w queue.Work[string]) (err error) {
			if q.Trigger("poll").Every(w.Key, 30*time.Second); q.NumRequeues(w.Key) > 0 {
				t.Error("a failure was counted")
			}
			if len(answers) > 0 {
				err, answers = answers[0], answers[1:]
			}
			return err
		})
		want(t, play(q, 10*time.Minute+40*time.Second, reconcile), "0s add", "10m0s add+poll+retry", "10m1s add+poll+retry", "10m30s poll")
	})
}

func TestAHoldObeysTheRetryAfterOfOneObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q *queue.Queue[string]
		q, reconcile := polling(always, func(_ context.Context, key string) error {
			q.Hold(key, 10*time.Minute)
			q.Trigger("retry").After(key, 10*time.Minute, queue.Replace)
			return &tooManyRequests{10 * time.Minute}
		})
		time.AfterFunc(time.Second, func() { q.Add("web") })
		want(t, play(q, 15*time.Minute, reconcile), "0s add", "10m0s add+poll+retry")
	})
}

func TestARetryAfterThatPassesDuringTheRunIsAFailureUnlessRetriesReplace(t *testing.T) {
	for policy, failures := range map[queue.Policy]int{queue.Earliest: 1, queue.Replace: 0} {
		synctest.Test(t, func(t *testing.T) {
			q := queue.New(queue.Config[string]{RetryPolicy: policy})
			refused := obeyRetryAfter(q, only(newTenant("", q)), func(context.Context, queue.Work[string]) error {
				return &tooManyRequests{time.Second}
			})
			play(q, time.Second, func(ctx context.Context, w queue.Work[string]) error {
				defer time.Sleep(2 * time.Second)
				return refused(ctx, w)
			})
			if got := q.NumRequeues("web"); got != failures {
				t.Errorf("under %v, %d failures, want %d", policy, got, failures)
			}
		})
	}
}

func newBreaker(t *tenant) func(call func() error) error {
	breaker := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout: time.Minute,
		IsExcluded: func(err error) bool {
			return errors.Is(err, context.Canceled) || errors.Is(err, queue.ErrInterrupted)
		},
		IsSuccessful: func(err error) bool { return !errors.As(err, new(net.Error)) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			if to == gobreaker.StateOpen {
				t.pause(time.Minute)
			}
		},
	})
	return func(call func() error) error {
		_, err := breaker.Execute(func() (struct{}, error) { return struct{}{}, call() })
		if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
			return fmt.Errorf("%w: %w", err, &tooManyRequests{5 * time.Second})
		}
		return err
	}
}

func TestABreakerMakesOneCallAMinuteToADeadServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, q := time.Now(), isolated()
		acme := newTenant("acme", q)
		guarded := newBreaker(acme)
		addAll(q, keysOf("acme", 100))

		var failed, succeeded atomic.Int32
		runs := serve(q, 8, time.Hour+2*time.Minute, obeyRetryAfter(q, only(acme), withTimeout(10*time.Second,
			func(ctx context.Context, _ queue.Work[string]) error {
				return guarded(func() error {
					if time.Since(start) < time.Hour {
						failed.Add(1)
						return take(ctx, time.Hour)
					}
					succeeded.Add(1)
					return take(ctx, 100*time.Millisecond)
				})
			})))

		if failed.Load() > 7+60 || succeeded.Load() != 100 || len(runs) > 500 {
			t.Errorf("%d calls in an outage of an hour, %d of 100 keys done two minutes after it, and %d runs",
				failed.Load(), succeeded.Load(), len(runs))
		}
	})
}

func TestOnlyAServerThatDoesNotAnswerOpensTheBreaker(t *testing.T) {
	for err, pause := range map[error]time.Duration{
		context.DeadlineExceeded: time.Minute,
		&net.OpError{Op: "dial", Err: errors.New("connection refused")}: time.Minute,
		&net.OpError{Op: "dial", Err: context.Canceled}:                 0,
		&net.OpError{Op: "read", Err: queue.ErrInterrupted}:             0,
		errRejected:        0,
		&tooManyRequests{}: 0,
	} {
		recipe(t, func(t *testing.T, q *queue.Queue[string]) {
			guarded := newBreaker(newTenant("", q))
			for range 6 {
				_ = guarded(func() error { return err })
			}
			if got := pausedFor(q, ""); got != pause {
				t.Errorf("six times %q pauses the tenant for %v, want %v", err, got, pause)
			}
		})
	}
}
