//go:build go1.25

package recipes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/queue"
)

func TestAnErrorBacksOff(t *testing.T) {
	const minute = time.Minute - time.Millisecond
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		runs := play(q, minute, func(context.Context, queue.Work[string]) error { return errors.New("not yet") })
		if len(runs) != 14 {
			t.Errorf("%d runs with an error, want 14", len(runs))
		}
	})
}

var errRejected = errors.New("the server rejects the object")

func giveUp(q *queue.Queue[string], report func(string, error), next reconciler) reconciler {
	return func(ctx context.Context, w queue.Work[string]) error {
		err := next(ctx, w)
		if errors.Is(err, errRejected) && q.NumRequeues(w.Key) >= 3 {
			report(w.Key, err)
			return nil
		}
		return err
	}
}

func TestGiveUp(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		var gaveUp []string
		report := func(key string, _ error) { gaveUp = append(gaveUp, key) }
		reconcile := giveUp(q, report, func(context.Context, queue.Work[string]) error { return errRejected })
		want(t, play(q, time.Hour, reconcile), "0s add", "5ms add+retry", "15ms add+retry", "35ms add+retry")
		want(t, gaveUp, "web")
	})
}

func TestGiveUpWaitsOutAnOutage(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		report := func(_ string, err error) { t.Error("gave up on", err) }
		reconcile := giveUp(q, report, func(context.Context, queue.Work[string]) error { return context.DeadlineExceeded })
		if runs := play(q, time.Minute, reconcile); len(runs) != 14 {
			t.Errorf("%d runs, want 14", len(runs))
		}
	})
}

func withTimeout(d time.Duration, next reconciler) reconciler {
	return func(ctx context.Context, w queue.Work[string]) error {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return next(ctx, w)
	}
}

func TestARunThatTimesOutBacksOff(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		hang := func(ctx context.Context, _ queue.Work[string]) error { return take(ctx, time.Hour) }
		want(t, play(q, 70*time.Second, withTimeout(30*time.Second, hang)), "0s add", "30.005s add+retry", "1m0.015s add+retry")
	})
}

func TestOnlyAnEditInterruptsAndThatIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Config[string]{Interrupts: []string{"edit"}})
		edit := q.Trigger("edit") // for the handler of a change to the spec

		q.Trigger("resync").Every("web", time.Minute)
		time.AfterFunc(150*time.Second, func() { edit.Add("web") })
		var ends []string
		runs := play(q, 13*time.Minute, withTimeout(time.Hour, func(ctx context.Context, w queue.Work[string]) error {
			failures := q.NumRequeues(w.Key)
			err := take(ctx, 10*time.Minute)
			ends = append(ends, fmt.Sprint(failures, " ", err))
			return err
		}))
		want(t, runs, "0s add", "2m30s add+edit+resync", "12m30s resync")
		want(t, ends[:2], "0 "+queue.ErrInterrupted.Error(), "0 <nil>")
	})
}

func readiness(ctx context.Context, q *queue.Queue[string], patience time.Duration) http.HandlerFunc {
	var ready atomic.Bool
	go func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		err := q.AwaitAll(ctx)
		ready.Store(err == nil || errors.Is(err, context.DeadlineExceeded))
	}()
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "working off the initial list", http.StatusServiceUnavailable)
		}
	}
}

// passes asks the probe, once everything has come to rest.
func passes(probe http.Handler) bool {
	synctest.Wait()
	w := httptest.NewRecorder()
	probe.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	return w.Code == http.StatusOK
}

func TestReadyOnceEveryListedKeyHasSucceeded(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		start := time.Now()
		q.Add("busy")
		addAll(q, keysOf("listed", 200))
		probe := readiness(t.Context(), q, 2*time.Minute)

		var mu sync.Mutex
		succeeded := map[string]bool{}
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() {
			serve(q, 4, 20*time.Second, func(_ context.Context, w queue.Work[string]) error {
				time.Sleep(100 * time.Millisecond)
				switch {
				case w.Key == "busy":
					q.Add(w.Key)
				case w.Key == "listed/007" && time.Since(start) < 8*time.Second:
					return errors.New("not yet")
				default:
					mu.Lock()
					defer mu.Unlock()
					succeeded[w.Key] = true
				}
				return nil
			})
		})

		for ready := false; !ready; time.Sleep(5 * time.Millisecond) {
			ready = passes(probe)
			mu.Lock()
			n := len(succeeded)
			mu.Unlock()
			if ready != (n == 200) || time.Since(start) > 20*time.Second {
				t.Fatalf("at %v, %d keys have succeeded, and ready is %v", time.Since(start), n, ready)
			}
		}
	})
}

func TestAKeyThatCannotRunDelaysReadinessOnlySoLong(t *testing.T) {
	for name, block := range map[string]func(*queue.Queue[string]){
		"Hold":       func(q *queue.Queue[string]) { q.Hold("web", 24*time.Hour) },
		"PauseGroup": func(q *queue.Queue[string]) { q.PauseGroup("", 24*time.Hour) },
		"Pause":      (*queue.Queue[string]).Pause,
	} {
		recipe(t, func(t *testing.T, q *queue.Queue[string]) {
			block(q)
			q.Add("web")
			go q.Run(t.Context(), 1, func(context.Context, queue.Work[string]) error { return nil })
			probe := readiness(t.Context(), q, 2*time.Minute)
			if time.Sleep(2*time.Minute - time.Second); passes(probe) {
				t.Errorf("after %s: ready too soon", name)
			}
			if time.Sleep(time.Second); !passes(probe) {
				t.Errorf("after %s: not ready", name)
			}
		})
	}
}

func TestAQueueThatShutsDownFirstIsNeverReady(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		q.Add("web")
		probe := readiness(t.Context(), q, 2*time.Minute)
		q.ShutDown()
		if time.Sleep(time.Hour); passes(probe) {
			t.Error("ready")
		}
	})
}

func inBatches(ctx context.Context, q *queue.Queue[string], size int, apply func(context.Context, []string) error) {
	for w, err := q.Next(ctx); err == nil; w, err = q.Next(ctx) {
		keys := []string{w.Key}
		for len(keys) < size {
			more, ok := q.TryNext()
			if !ok {
				break
			}
			keys = append(keys, more.Key)
		}
		result := apply(ctx, keys)
		for _, key := range keys {
			q.Finish(key, result)
		}
	}
}

// batches returns the batches of a minute. Each takes a second, and ends as apply says.
func batches(q *queue.Queue[string], size int, apply func(n int) error) (all []string) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	inBatches(ctx, q, size, func(_ context.Context, keys []string) error {
		all = append(all, fmt.Sprint(time.Since(start), " ", strings.Join(keys, " ")))
		time.Sleep(time.Second)
		return apply(len(all))
	})
	return all
}

func TestABatchNeverWaitsToFillAndFailsAsOne(t *testing.T) {
	recipe(t, func(t *testing.T, q *queue.Queue[string]) {
		addAll(q, strings.Fields("a b c d e"))
		q.AddAfter("f", 10*time.Second)
		want(t, batches(q, 3, func(n int) error {
			if n == 1 {
				return errors.New("conflict")
			}
			return nil
		}), "0s a b c", "1s d e", "2s a b c", "10s f")
	})
}

func TestABatchObeysCapsAndPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := isolated()
		q.PauseGroup("c", 30*time.Second)
		addAll(q, strings.Fields("a/1 a/2 a/3 b/1 c/1"))
		want(t, batches(q, 10, func(int) error { return nil }), "0s a/1 b/1 a/2", "1s a/3", "30s c/1")
	})
}
