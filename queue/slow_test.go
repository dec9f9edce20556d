package queue_test

import (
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

// The model checks the rules of Slow. These tests are of what they achieve, with real workers.

// An outage is an hour in which some keys time out and are retried, and a new healthy key comes each second.
type outage struct {
	workers int
	dead    []string
	timeout time.Duration
	healthy string        // the group
	seen    time.Duration // by when each dead tenant or key has had a run
}

// play returns the sorted waits of the healthy keys that came once the dead had been seen,
// how many of all were served, and the fewest runs that a dead key had.
func (o outage) play(t *testing.T, cfg config) (waits []time.Duration, served, fewest int) {
	synctest.Test(t, func(t *testing.T) {
		q, start := queue.New(cfg), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		for _, key := range o.dead {
			q.Add(key)
		}
		var mu sync.Mutex
		came, runs := map[string]time.Time{}, map[string]int{}
		go func() {
			for i := 0; ctx.Err() == nil; i++ {
				key := fmt.Sprint(o.healthy, "/healthy", i)
				mu.Lock()
				came[key] = time.Now()
				mu.Unlock()
				q.Add(key)
				sleep(ctx, time.Second)
			}
		}()
		q.Run(ctx, o.workers, func(ctx context.Context, w queue.Work[string]) error {
			mu.Lock()
			at, healthy := came[w.Key]
			runs[w.Key]++
			if healthy && at.Sub(start) < time.Hour {
				served++
			}
			if healthy && at.Sub(start) >= o.seen {
				waits = append(waits, time.Since(at))
			}
			mu.Unlock()
			if healthy {
				time.Sleep(10 * time.Millisecond)
				return nil
			}
			sleep(ctx, o.timeout)
			return errFailed
		})
		fewest = runs[slices.MinFunc(o.dead, func(a, b string) int { return runs[a] - runs[b] })]
	})
	slices.Sort(waits)
	return waits, served, fewest
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func keysOf(groups, each int) (keys []string) {
	for i := range groups * each {
		keys = append(keys, fmt.Sprint("g", i/each, "/", i))
	}
	return keys
}

func TestAFewObjectsThatHangDelayNoOtherOfTheirNamespace(t *testing.T) {
	o := outage{workers: 4, dead: keysOf(1, 6), timeout: 5 * time.Minute, healthy: "g0", seen: 11 * time.Minute}
	if waits, _, _ := o.play(t, config{}); waits[len(waits)/2] < time.Minute {
		t.Errorf("even without Slow the median wait is only %v", waits[len(waits)/2])
	}
	for name, group := range map[string]func(string) string{"no groups": nil, "one group": tenant} {
		waits, served, fewest := o.play(t, config{Group: group, Slow: queue.Slow{After: 5 * time.Second, Running: 3}})
		if longest := slices.Max(waits); served != 3600 || longest >= time.Second || fewest < 5 {
			t.Errorf("%s: %d served, the longest wait is %v, and an object that hangs had %d runs", name, served, longest, fewest)
		}
	}
}

func TestMoreDeadTenantsThanWorkersDelayNoHealthyOne(t *testing.T) {
	capped := func(string) queue.Limits { return queue.Limits{Running: 2} }
	o := outage{workers: 16, dead: keysOf(20, 10), timeout: 30 * time.Second, healthy: "healthy", seen: 10 * time.Minute}
	if _, served, _ := o.play(t, config{Group: tenant, GroupLimits: capped}); served > 200 {
		t.Errorf("even without Slow %d are served", served)
	}
	for _, o.dead = range [][]string{keysOf(20, 10), keysOf(100, 500)} {
		for _, limits := range []func(string) queue.Limits{nil, capped} {
			waits, served, _ := o.play(t, config{Group: tenant, GroupLimits: limits, Slow: queue.Slow{After: 5 * time.Second, Running: 12}})
			if p99 := waits[len(waits)*99/100]; served != 3600 || p99 >= time.Second {
				t.Errorf("%d dead keys, with a cap %t: %d served, and p99 is %v", len(o.dead), limits != nil, served, p99)
			}
		}
	}
}

func TestASmallTenantPassesALargeSlowOneWhichKeepsMostWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := queue.New(config{Group: tenant, Slow: queue.Slow{After: 5 * time.Second, Running: 15}}), time.Now()
		go q.Run(t.Context(), 16, func(_ context.Context, w queue.Work[string]) error {
			if strings.HasPrefix(w.Key, "small") {
				time.Sleep(100 * time.Millisecond)
			} else {
				time.Sleep(30 * time.Second)
			}
			return nil
		})
		for _, key := range keysOf(1, 1600) {
			q.Add(key)
		}
		time.Sleep(20*time.Minute + time.Second)
		for i := range 100 {
			q.Add(fmt.Sprint("small/", i))
		}
		want(t, "Await's error", q.Await(t.Context(), "small/99"), nil)
		small := time.Since(start) - 20*time.Minute
		want(t, "Drain's error", q.Drain(t.Context()), nil)
		if large := time.Since(start); small >= time.Minute || large >= 55*time.Minute {
			t.Errorf("the small tenant took %v, and the large one %v", small, large)
		}
	})
}

func TestABlockedWorkerWakesWhenASuspicionLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(config{Group: tenant, Slow: queue.Slow{After: time.Second, Running: 1}})
		for _, key := range []string{"a/hangs", "b/quick", "a/healthy"} {
			q.Add(key)
		}
		take(t, q)
		time.Sleep(time.Second)
		q.Done(take(t, q).Key)
		want(t, "the key", q.Explain("a/healthy").String(), "{state=Ready pending=add group=a blocked=slow suspect=true}")
		want(t, "the counts", q.Stats().String(), "{ready=1 running=1 blocked=1 slow=1 slowRuns=1}")
		start := time.Now()
		key, _ := q.Get()
		want(t, "the hand-out", fmt.Sprint(key, " after ", time.Since(start)), "a/healthy after 1m0s")
	})
}
