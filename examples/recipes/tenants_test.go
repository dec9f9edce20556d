//go:build go1.25

package recipes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

func tenantOf(key string) string {
	name, _, _ := strings.Cut(key, "/")
	return name
}

func isolated() *queue.Queue[string] {
	q := queue.New(queue.Config[string]{
		Group:       tenantOf, // "acme/web" is a key of "acme"
		GroupLimits: func(string) queue.Limits { return queue.Limits{Running: 2} },
	})
	return q
}

// takingTurns has groups, and no limits.
func takingTurns() *queue.Queue[string] { return queue.New(queue.Config[string]{Group: tenantOf}) }

func TestUnreachableClustersLeaveWorkersForTheOthers(t *testing.T) {
	longestWait := func(build func() *queue.Queue[string]) (wait time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			q := build()
			for cluster := range 4 {
				addAll(q, keysOf(fmt.Sprint("dead", cluster), 10))
			}
			time.AfterFunc(time.Second, func() { addAll(q, keysOf("healthy", 20)) })
			healthy := runsOf(serve(q, 10, 5*time.Minute, func(ctx context.Context, w queue.Work[string]) error {
				if tenantOf(w.Key) == "healthy" {
					return take(ctx, 250*time.Millisecond)
				}
				return errors.Join(take(ctx, 10*time.Second), errors.New("unreachable"))
			}), "healthy")
			if len(healthy) != 20 {
				t.Fatalf("%d healthy runs, want 20", len(healthy))
			}
			wait = healthy[19].at - time.Second
		})
		return wait
	}
	if capped, not := longestWait(isolated), longestWait(takingTurns); capped > 3*time.Second || not < time.Minute {
		t.Errorf("healthy keys wait %v with a cap and %v without, want at most 3s and over a minute", capped, not)
	}
}

func addingWorkers() *queue.Queue[string] {
	q := queue.New(queue.Config[string]{
		Group: tenantOf,
		Slow:  queue.Slow{After: 5 * time.Second, Running: 16}, // and start 18 workers
	})
	return q
}

func TestFurtherWorkersServeAHealthyTenantBesideMoreDeadOnesThanACapCanHold(t *testing.T) {
	polls := func(build func() *queue.Queue[string]) (n int) {
		synctest.Test(t, func(*testing.T) {
			q := build()
			for cluster := range 20 {
				addAll(q, keysOf(fmt.Sprint("dead", cluster), 10))
			}
			addAll(q, keysOf("healthy", 100))
			n = len(runsOf(serve(q, 18, time.Hour-time.Millisecond, func(ctx context.Context, w queue.Work[string]) error {
				if q.Trigger("poll").Every(w.Key, time.Minute); tenantOf(w.Key) == "healthy" {
					return take(ctx, 100*time.Millisecond)
				}
				return errors.Join(take(ctx, 30*time.Second), errors.New("timed out"))
			}), "healthy"))
		})
		return n
	}
	if kept, capped := polls(addingWorkers), polls(isolated); kept < 5800 || capped > 600 {
		t.Errorf("of 6,000 polls, %d ran with Slow and %d with a cap, want nearly all and under a tenth", kept, capped)
	}
}

func TestARaisedCapCountsOnceTheQueueIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit atomic.Int32
		limit.Store(2)
		q := queue.New(queue.Config[string]{
			Group:       tenantOf,
			GroupLimits: func(string) queue.Limits { return queue.Limits{Running: int(limit.Load())} },
		})
		addAll(q, keysOf("acme", 1600))
		time.AfterFunc(time.Second, func() {
			limit.Store(16)
			q.RefreshLimits("acme")
		})
		runs := serve(q, 16, 50*time.Minute, func(ctx context.Context, _ queue.Work[string]) error { return take(ctx, 30*time.Second) })
		if len(runs) != 1600 {
			t.Errorf("%d of 1,600 runs have started in 50 minutes", len(runs))
		}
	})
}

func TestATenantThatHangsCostsAnotherNoPolls(t *testing.T) {
	polls := func(build func() *queue.Queue[string]) (n int) {
		synctest.Test(t, func(*testing.T) {
			q := build()
			addAll(q, keysOf("hangs", 100))
			addAll(q, keysOf("healthy", 100))
			n = len(runsOf(serve(q, 8, time.Hour-time.Millisecond, func(ctx context.Context, w queue.Work[string]) error {
				if q.Trigger("poll").Every(w.Key, time.Minute); tenantOf(w.Key) == "healthy" {
					return take(ctx, 100*time.Millisecond)
				}
				return errors.Join(take(ctx, 30*time.Second), errors.New("timed out"))
			}), "healthy"))
		})
		return n
	}
	if capped, not := polls(isolated), polls(takingTurns); capped != 6000 || not > 1500 {
		t.Errorf("of 6,000 polls, %d ran with a cap and %d without, want all and under a quarter", capped, not)
	}
}

// withQuotas returns the queues of two controllers, for accounts that allow a call a second.
func withQuotas(accounts ...string) (*queue.Queue[string], *queue.Queue[string]) {
	quotas := map[string]*rate.Limiter{}
	for _, account := range accounts {
		quotas[account] = rate.NewLimiter(1, 1) // a call a second
	}
	config := queue.Config[string]{
		Group: tenantOf,
		GroupLimits: func(account string) queue.Limits {
			return queue.Limits{Running: 2, Pace: quotas[account]}
		},
	}
	buckets, databases := queue.New(config), queue.New(config)
	return buckets, databases
}

func briefly(ctx context.Context, _ queue.Work[string]) error { return take(ctx, 100*time.Millisecond) }

// withinQuota checks that one account's runs, which are in order, start a second apart.
func withinQuota(t *testing.T, runs []run) {
	t.Helper()
	for i := 1; i < len(runs); i++ {
		if gap := runs[i].at - runs[i-1].at; gap < time.Second-time.Microsecond { // rate.Limiter rounds
			t.Fatalf("%s ran at %v, %v after %s", runs[i].Key, runs[i].at, gap, runs[i-1].Key)
		}
	}
}

func TestALargeAccountDelaysNeitherSmallOnesNorAnUrgentEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		small := strings.Fields("a b c d e")
		q, _ := withQuotas(append(small, "large")...)
		addAll(q, keysOf("large", 600))
		for _, account := range small {
			addAll(q, keysOf(account, 10))
		}
		time.AfterFunc(30*time.Second, func() { q.Trigger("edit").WithPriority(100).Add("large/599") })

		runs := serve(q, 8, time.Hour, briefly)
		if len(runs) != 650 {
			t.Fatalf("%d hand-outs for 650 keys", len(runs))
		}
		withinQuota(t, runsOf(runs, "large/"))
		for _, account := range small {
			own := runsOf(runs, account+"/")
			if withinQuota(t, own); own[9].at > 10*time.Second {
				t.Errorf("the last key of %s started at %v", account, own[9].at)
			}
		}
		if edit := runsOf(runs, "large/599")[0]; edit.at < 30*time.Second || edit.at > 32*time.Second {
			t.Errorf("the edit of 30s ran at %v", edit.at)
		}
	})
}

func TestControllersShareAQuotaEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		buckets, databases := withQuotas("acme")
		var runs [2][]run
		var wg sync.WaitGroup
		for i, q := range []*queue.Queue[string]{buckets, databases} {
			addAll(q, keysOf("acme", 600))
			wg.Go(func() { runs[i] = serve(q, 4, 600*time.Second-time.Millisecond, briefly) })
		}
		wg.Wait()
		if a, b := len(runs[0]), len(runs[1]); a+b != 600 || min(a, b) < 290 {
			t.Errorf("%d and %d runs in 600s, want about 300 each", a, b)
		}
		withinQuota(t, merged(runs[0], runs[1]))
	})
}

func drop(q *queue.Queue[string], cluster string) {
	for key := range q.All() {
		if tenantOf(key) == cluster {
			q.Remove(key)
		}
	}
	q.PauseGroup(cluster, 0)
}

func TestARemovedClusterLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := isolated()
		addAll(q, keysOf("gone", 50))
		q.Add("kept/web")
		removed := make(chan struct{})
		time.AfterFunc(100*time.Second, func() { q.PauseGroup("gone", 24*time.Hour) })
		time.AfterFunc(101*time.Second, func() {
			close(removed)
			drop(q, "gone")
		})

		runs := serve(q, 4, time.Hour+time.Second, func(ctx context.Context, w queue.Work[string]) error {
			if q.Trigger("poll").Every(w.Key, time.Minute); w.Key == "kept/web" {
				return nil
			}
			select {
			case <-removed:
				q.Remove(w.Key)
				return nil
			default:
				return errors.Join(take(ctx, 30*time.Second), errors.New("unreachable"))
			}
		})

		// Eight runs came before the removal. The two in progress failed after it, and so ran once more.
		if gone, kept := len(runsOf(runs, "gone")), len(runsOf(runs, "kept")); gone != 10 || kept != 61 {
			t.Errorf("%d runs of the removed cluster and %d of the other, want 10 and 61", gone, kept)
		}
		if stats := q.Stats(); stats != (queue.Stats{Waiting: 1}) {
			t.Errorf("left: %v", stats)
		}
		for name, status := range q.Groups() {
			t.Errorf("left: the group %s, %v", name, status)
		}
		for _, key := range keysOf("gone", 50) {
			if n := q.NumRequeues(key); n != 0 {
				t.Errorf("left: %d failures of %s", n, key)
			}
		}
	})
}
