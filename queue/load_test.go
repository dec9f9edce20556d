package queue_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// These tests hold the waits of a busy queue against those on a plainer one, with real workers on virtual time.

const hangs = 1000 * time.Hour

// A load is some changes, and what their runs do.
type load struct {
	workers int
	changes []change
	// run says how long a run that starts at a time takes, and when the key wants its next: 0 for never.
	run func(key string, at time.Duration) (takes, again time.Duration)
}

type change struct {
	at       time.Duration
	key      string
	priority int
	watched  bool // its wait counts
}

// add appends n changes, a microsecond apart, of the keys that a format gives.
func (l *load) add(at time.Duration, format string, n int, c change) {
	for i := range n {
		c.at, c.key = at+time.Duration(i)*time.Microsecond, fmt.Sprintf(format, i)
		l.changes = append(l.changes, c)
	}
}

// A setUp is a queue to play a load on.
type setUp struct {
	stock, shared bool          // the order
	slowAfter     time.Duration // with this it has one further worker for each eight, as the kit gives it
}

// longestWait returns that of the watched changes. One that is unserved three hours after the last has waited for ever.
func (l load) longestWait(t *testing.T, s setUp) (longest time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		cfg, workers := config{}, l.workers
		if s.slowAfter > 0 {
			cfg.Slow, workers = queue.Slow{After: s.slowAfter, Running: workers}, workers+max(workers/8, 1)
		}
		q, start := queue.New(cfg), time.Now()
		if s.stock {
			hook.Of(q).OrderAsStock()
		}
		if s.shared {
			hook.Of(q).ShareTurns()
		}
		var mu sync.Mutex
		since := map[string]time.Time{}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go q.Run(ctx, workers, func(ctx context.Context, w queue.Work[string]) error {
			mu.Lock()
			if at, ok := since[w.Key]; ok {
				longest = max(longest, time.Since(at))
				delete(since, w.Key)
			}
			mu.Unlock()
			takes, again := l.run(w.Key, time.Since(start))
			sleep(ctx, takes)
			if again > 0 {
				q.Trigger("requeue").WithPriority(w.Priority).After(w.Key, again, queue.Replace)
			}
			return nil
		})
		for _, c := range slices.SortedStableFunc(slices.Values(l.changes), func(a, b change) int { return cmp.Compare(a.at, b.at) }) {
			time.Sleep(c.at - time.Since(start))
			mu.Lock()
			if _, waits := since[c.key]; c.watched && !waits {
				since[c.key] = time.Now()
			}
			mu.Unlock()
			q.Trigger("add").WithPriority(c.priority).Add(c.key)
		}
		time.Sleep(3 * time.Hour)
		mu.Lock()
		defer mu.Unlock()
		if len(since) > 0 {
			longest = hangs
		}
	})
	return longest
}

// byPrefix gives each run the length for the part of its key before a slash.
func byPrefix(takes map[string]time.Duration) func(string, time.Duration) (_, _ time.Duration) {
	return func(key string, _ time.Duration) (_, _ time.Duration) { return takes[tenant(key)], 0 }
}

var watched = change{watched: true}

func TestNewKeysPassASlowInitialListAsIfItHadNoShare(t *testing.T) {
	for _, workers := range []int{1, 4} {
		l := load{workers: workers, run: byPrefix(map[string]time.Duration{"listed": 20 * time.Second, "new": 20 * time.Millisecond})}
		l.add(0, "listed/%d", 500, change{priority: -100})
		l.add(11*time.Second, "new/%d", 200, watched)
		onStock := l.longestWait(t, setUp{stock: true})
		want(t, "the wait on stock", onStock.Round(time.Second), 9*time.Second+4*time.Second/time.Duration(workers))
		want(t, "the wait in the queue's own order", l.longestWait(t, setUp{}), onStock)
		want(t, "the wait with shared turns", l.longestWait(t, setUp{stock: true, shared: true}), onStock)
	}
}

func TestALowerLevelGetsAnEighthOfTheTimeUnderEndlessLoad(t *testing.T) {
	l := load{workers: 1, run: func(key string, _ time.Duration) (takes, again time.Duration) {
		if tenant(key) == "listed" {
			return 20 * time.Second, 0
		}
		return time.Second, 1
	}}
	l.add(0, "listed/%d", 11, change{priority: -100, watched: true})
	l.add(time.Second, "busy/%d", 2, change{})
	want(t, "the last listed key's wait", l.longestWait(t, setUp{}).Round(time.Second), 10*8*20*time.Second)
}

// hardLoads are those on which keeping workers for quick keys would make changes wait longer.
func hardLoads() map[string]load {
	const second, minute = time.Second, time.Minute
	once := load{workers: 2, run: func(key string, at time.Duration) (takes, again time.Duration) {
		switch {
		case key == "hangs/0":
			return hangs, 0
		case at == 0:
			return 6 * second, time.Hour
		}
		return time.Millisecond, time.Hour
	}}
	once.add(0, "polls/%d", 1, change{})
	once.add(minute, "hangs/%d", 1, change{})
	once.add(2*minute, "polls/%d", 1, watched)

	recovery := load{workers: 4, run: func(key string, at time.Duration) (takes, again time.Duration) {
		switch {
		case tenant(key) == "dead":
			return 5 * minute, second
		case at < 10*minute:
			return 6 * second, time.Hour
		}
		return 200 * time.Millisecond, 0
	}}
	recovery.add(0, "ok/%d", 400, change{})
	recovery.add(11*minute, "dead/%d", 3, change{})
	recovery.add(12*minute, "ok/%d", 400, watched)

	neighbours := load{workers: 2, run: byPrefix(map[string]time.Duration{"long": 10 * minute, "other": 6 * second})}
	neighbours.add(0, "long/%d", 1, change{})
	neighbours.add(second, "other/%d", 1, change{})
	neighbours.add(4*second, "instant/%d", 20, watched)

	allSlow := load{workers: 2, run: func(string, time.Duration) (_, _ time.Duration) { return 8 * second, time.Hour }}
	for i := range 500 {
		allSlow.add(time.Duration(i/3)*20*second, fmt.Sprint("k", i%30, "/%d"), 1, watched)
	}

	burst := load{workers: 2, run: func(key string, _ time.Duration) (takes, again time.Duration) {
		if tenant(key) == "new" {
			return 200 * time.Millisecond, 0
		}
		return second, minute
	}}
	burst.add(0, "polls%d/a", 100, change{})
	burst.add(5*minute, "new/%d", 500, watched)

	dependents := load{workers: 2, run: byPrefix(map[string]time.Duration{"first": second})}
	dependents.add(0, "first/%d", 12, change{})
	dependents.add(time.Millisecond, "then%d/a", 12, watched)

	return map[string]load{
		"a key that was slow once is edited while another hangs": once,
		"an outage has made every key slow":                      recovery,
		"instant keys come beside two slow runs":                 neighbours,
		"every run is slow":                                      allSlow,
		"many are created beside polls":                          burst,
		"keys come before their dependents":                      dependents,
	}
}

func TestFurtherWorkersMakeNoChangeWaitLonger(t *testing.T) {
	for name, l := range hardLoads() {
		for _, stock := range []bool{false, true} {
			plain, isolated := l.longestWait(t, setUp{stock: stock}), l.longestWait(t, setUp{stock: stock, slowAfter: 5 * time.Second})
			if isolated > plain || plain == hangs {
				t.Errorf("%s, in stock order %t: the longest wait is %v, and without Slow %v", name, stock, isolated, plain)
			}
			t.Logf("%s: %v, and without Slow %v", name, isolated, plain)
		}
	}
}

func TestAHealthyChangeRunsAtOnceWhileSixKeysTimeOutOnFourWorkers(t *testing.T) {
	l := load{workers: 4, run: func(key string, _ time.Duration) (takes, again time.Duration) {
		if tenant(key) == "dead" {
			return 30 * time.Second, time.Second
		}
		return 50 * time.Millisecond, 0
	}}
	l.add(0, "dead/%d", 6, change{})
	for at := 66 * time.Second; at < time.Hour; at += 7 * time.Second { // by when each has timed out once
		l.add(at, "healthy/%d", 1, watched)
	}
	for _, stock := range []bool{false, true} {
		if plain := l.longestWait(t, setUp{stock: stock}); plain < 25*time.Second {
			t.Errorf("even without Slow the longest wait is only %v", plain)
		}
		want(t, "the longest wait", l.longestWait(t, setUp{stock: stock, slowAfter: 5 * time.Second}), 0)
	}
}

func TestAFurtherWorkerNoticesASlowRunThoughNoCallComes(t *testing.T) {
	for _, measured := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			q, start := queue.New(config{Slow: queue.Slow{After: 5 * time.Second, Running: 1}}), time.Now()
			if measured {
				defer q.Measure(func(queue.Sample[string]) {})()
			}
			further := startWorker(q)
			synctest.Wait()
			q.Add("hangs")
			want(t, "the first key", <-further.result, "hangs")
			q.Add("healthy")
			want(t, "the second", <-startWorker(q).result, "healthy")
			want(t, "its wait", time.Since(start), 5*time.Second)
		})
	}
}

// randomLoad is an hour of quick keys, slow ones, moody ones and fewer that hang than there are workers.
func randomLoad(r *rand.Rand) (l load, longestRun time.Duration) {
	upTo := func(d time.Duration) time.Duration { return 1 + time.Duration(r.Int64N(int64(d))) }
	l.workers = 2 + r.IntN(8)
	type object struct{ takes, again time.Duration }
	objects := map[string]object{}
	for i := range r.IntN(l.workers) {
		l.add(upTo(time.Hour), fmt.Sprint("hangs", i, "/%d"), 1, watched)
	}
	for i := range 5 + r.IntN(40) {
		key := fmt.Sprint([]string{"steady", "steady", "moody"}[r.IntN(3)], "/", i, "-%d")
		o := object{takes: upTo([]time.Duration{10 * time.Millisecond, time.Second, time.Minute}[r.IntN(3)])}
		if r.IntN(2) == 0 {
			o.again = 10*time.Second + upTo(10*time.Minute)
		}
		objects[fmt.Sprintf(key, 0)], longestRun = o, max(longestRun, o.takes)
		for range 1 + r.IntN(20) {
			l.add(upTo(time.Hour), key, 1, watched)
		}
	}
	l.run = func(key string, at time.Duration) (takes, again time.Duration) {
		switch o := objects[key]; {
		case strings.HasPrefix(key, "hangs"):
			return hangs, 0
		case tenant(key) == "moody" && at/(10*time.Minute)%2 == 0:
			return o.takes/100 + 1, o.again
		default:
			return o.takes, o.again
		}
	}
	return l, longestRun
}

func TestWithAnyThresholdNoKeyStarvesOrWaitsLongerButForTheLuckOfOneRun(t *testing.T) {
	better := 0
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 3))
		l, longestRun := randomLoad(r)
		s := setUp{stock: seed%2 == 0}
		plain := l.longestWait(t, s)
		s.slowAfter = []time.Duration{1, time.Millisecond, 300 * time.Millisecond, 5 * time.Second, 30 * time.Second, time.Hour}[r.IntN(6)]
		isolated := l.longestWait(t, s)
		if isolated == hangs || isolated > plain+longestRun {
			t.Errorf("seed %d, %+v: the longest wait is %v, and without Slow %v; the longest run takes %v", seed, s, isolated, plain, longestRun)
		}
		if isolated < plain {
			better++
		}
	}
	if better < 10 {
		t.Errorf("only %d loads gain from Slow", better)
	}
}
