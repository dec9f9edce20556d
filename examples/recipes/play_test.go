package recipes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/queue"
)

type reconciler = func(context.Context, queue.Work[string]) error

// play adds the key "web", runs the reconciler for the time d, and returns its runs.
func play(q *queue.Queue[string], d time.Duration, reconcile reconciler) (runs []string) {
	q.Add("web")
	for _, r := range serve(q, 1, d, reconcile) {
		runs = append(runs, fmt.Sprint(r.at, " ", r.Reason))
	}
	return runs
}

type run struct {
	queue.Work[string]
	at time.Duration
}

// serve runs workers for the time d, and returns the runs that they started.
func serve(q *queue.Queue[string], workers int, d time.Duration, reconcile reconciler) (runs []run) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	var mu sync.Mutex
	q.Run(ctx, workers, func(ctx context.Context, w queue.Work[string]) error {
		mu.Lock()
		runs = append(runs, run{w, time.Since(start)})
		mu.Unlock()
		return reconcile(ctx, w)
	})
	return runs
}

// runsOf returns the runs of the keys that start with prefix.
func runsOf(runs []run, prefix string) []run {
	return slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return !strings.HasPrefix(r.Key, prefix) })
}

// keysOf returns n keys of a tenant.
func keysOf(tenant string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("%s/%03d", tenant, i))
	}
	return keys
}

func addAll(q *queue.Queue[string], keys []string) {
	for _, key := range keys {
		q.Add(key)
	}
}

// take is work that lasts for d, or until ctx ends.
func take(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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

// merged returns the runs of two queues, in order.
func merged(a, b []run) []run {
	return slices.SortedFunc(slices.Values(slices.Concat(a, b)), func(x, y run) int { return cmp.Compare(x.at, y.at) })
}
