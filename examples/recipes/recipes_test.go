package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
)

type reconciler = func(context.Context, queue.Work[string]) error

// play adds the key "web", runs the reconciler for the time d, and returns its runs.
func play(q *queue.Queue[string], d time.Duration, reconcile reconciler) (runs []string) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	q.Add("web")
	q.Run(ctx, 1, func(ctx context.Context, w queue.Work[string]) error {
		runs = append(runs, fmt.Sprint(time.Since(start), " ", w.Reason))
		return reconcile(ctx, w)
	})
	return runs
}

func want(t *testing.T, got []string, runs ...string) {
	t.Helper()
	if !slices.Equal(got, runs) {
		t.Errorf("runs: %s\nwant: %s", strings.Join(got, ", "), strings.Join(runs, ", "))
	}
}

// recipe runs body in a bubble, where time passes only while everything waits.
func recipe(t *testing.T, body func(t *testing.T, q *queue.Queue[string])) {
	synctest.Test(t, func(t *testing.T) { body(t, queue.New(queue.Config[string]{})) })
}

func TestPoll(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		start := time.Now()
		exists := func(string) bool { return time.Since(start) < 12*time.Second }
		refresh := func(context.Context, string) error { return nil }

		poll := q.Trigger("poll")
		reconcile := func(ctx context.Context, w queue.Work[string]) error {
			if !exists(w.Key) {
				q.Remove(w.Key)
				return nil
			}
			poll.Every(w.Key, 5*time.Second)
			return refresh(ctx, w.Key)
		}

		time.AfterFunc(7*time.Second, func() { q.Add("web") })
		want(t, play(q, time.Minute, reconcile), "0s add", "5s poll", "7s add", "10s poll", "15s poll")
	})
}

func TestPutOffACleanup(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		deletedAt := time.Now()
		cleanUp := func(context.Context, string) error { return nil }

		cleanup := q.Trigger("cleanup")
		reconcile := func(ctx context.Context, w queue.Work[string]) error {
			if left := time.Until(deletedAt.Add(24 * time.Hour)); left > 0 {
				cleanup.After(w.Key, left, queue.Replace)
				q.Hold(w.Key, left)
				return nil
			}
			return cleanUp(ctx, w.Key)
		}

		time.AfterFunc(time.Second, func() { q.Add("web") })
		want(t, play(q, 48*time.Hour, reconcile), "0s add", "24h0m0s add+cleanup")
	})
}

func TestTwoSchedules(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		start := time.Now()
		draining := func(string) bool { return time.Since(start) < 15*time.Second }

		resync, drain := q.Trigger("resync"), q.Trigger("drain")
		reconcile := func(_ context.Context, w queue.Work[string]) error {
			resync.Every(w.Key, 5*time.Minute)
			if draining(w.Key) {
				drain.After(w.Key, 10*time.Second, queue.Earliest)
			}
			return nil
		}

		want(t, play(q, 6*time.Minute, reconcile), "0s add", "10s drain", "20s drain", "5m0s resync")
	})
}

func TestCatchALoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[string]{
			Throttle: queue.Throttle{Every: 30 * time.Second, Burst: 20},
		})

		hot := 0
		runs := play(q, 100*time.Second, func(_ context.Context, w queue.Work[string]) error {
			if q.Add(w.Key); w.Hot {
				hot++
			}
			return nil
		})
		if want(t, runs[19:], "0s add", "30s add", "1m0s add", "1m30s add"); hot != 3 {
			t.Errorf("%d hot runs, want 3", hot)
		}
	})
}

func Example_whyDidItRun() {
	q := queue.New(queue.Config[string]{})
	q.Trigger("resync").Every("web", 15*time.Minute)

	q.Trigger("secret").Add("web") // in the handler of each watch, in place of q.Add
	w, _ := q.Next(context.Background())
	fmt.Println("runs for", w.Reason, "and next for", q.Explain(w.Key).Timers[0].Trigger)
	// Output: runs for secret and next for resync
}

type tooManyRequests struct{ RetryAfter time.Duration }

func (*tooManyRequests) Error() string { return "429" }

func TestRetryAfter(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		callCloud := func(context.Context, string) error { return &tooManyRequests{time.Minute} }

		retry := q.Trigger("retry")
		reconcile := func(ctx context.Context, w queue.Work[string]) error {
			err := callCloud(ctx, w.Key)
			if busy, ok := errors.AsType[*tooManyRequests](err); ok {
				retry.After(w.Key, busy.RetryAfter, queue.Replace)
				q.Hold(w.Key, busy.RetryAfter)
			}
			return err
		}

		time.AfterFunc(time.Second, func() { q.Add("web") })
		want(t, play(q, 90*time.Second, reconcile), "0s add", "1m0s add+retry")
	})
}

func TestGiveUp(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		apply := func(context.Context, string) error { return errors.New("invalid") }
		var gaveUp []string
		report := func(key string, _ error) { gaveUp = append(gaveUp, key) }

		reconcile := func(ctx context.Context, w queue.Work[string]) error {
			err := apply(ctx, w.Key)
			if err != nil && q.NumRequeues(w.Key) >= 3 {
				report(w.Key, err)
				return nil
			}
			return err
		}

		want(t, play(q, time.Hour, reconcile), "0s add", "5ms add+retry", "15ms add+retry", "35ms add+retry")
		want(t, gaveUp, "web")
	})
}

func TestOnAFakeClock(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	q := queue.New(queue.Config[string]{Clock: clock})
	q.Trigger("resync").Every("web", time.Hour)

	clock.Step(time.Hour)
	if status := q.Explain("web"); !status.Pending.Has("resync") {
		t.Errorf("no resync after an hour: %v", status)
	}
}
