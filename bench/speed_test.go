package bench

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func BenchmarkSpeed(b *testing.B) {
	switch *keyType {
	case "string":
		speed(b, stringKey)
	case "request":
		speed(b, requestKey)
	case "int":
		speed(b, intKey)
	default:
		b.Fatalf("-keys is %q, and must be string, request or int", *keyType)
	}
}

func speed[K comparable](b *testing.B, key func(int) K) {
	type workload struct {
		name string
		options
		pass func(*trial[K], workQueue[K])
	}
	for _, w := range []workload{
		{name: "Add", pass: add[K]},
		{name: "Cycle", pass: cycle[K]},
		{name: "CycleEmpty", pass: cycleEmpty[K]},
		{name: "Shallow", pass: shallow[K]},
		{"ShallowMetrics", options{"bench", promProvider{}}, shallow[K]},
		{name: "Drain", pass: drain[K]},
		{name: "AddAfter", pass: addAfter[K]},
		{name: "Expiry", pass: expiry[K]},
		{name: "Steady", pass: steady[K]},
		{name: "Workers8", pass: func(t *trial[K], q workQueue[K]) { concurrent(t, q, 8) }},
		{name: "Retry", pass: retry[K]},
		{name: "RateLimited", pass: rateLimited[K]},
		{"MetricsConfig", options{"bench", promProvider{}}, cycle[K]},
		{"MetricsGlobal", options{name: "bench"}, cycle[K]},
		{name: "Earlier", pass: earlier[K]},
		{name: "Workers1000", pass: func(t *trial[K], q workQueue[K]) { concurrent(t, q, 1000) }},
		{name: "DuplicateInOrder", pass: func(t *trial[K], q workQueue[K]) { duplicate(t, q, t.keys) }},
		{name: "DuplicateRandom", pass: func(t *trial[K], q workQueue[K]) { duplicate(t, q, shuffled(t.keys, t.rand)) }},
		{"DuplicateMetrics", options{name: "bench"}, func(t *trial[K], q workQueue[K]) { duplicate(t, q, shuffled(t.keys, t.rand)) }},
		{"DuplicateFresh", options{name: "bench"}, func(t *trial[K], q workQueue[K]) {
			keys := shuffled(t.keys, t.rand)
			for i, k := range keys {
				keys[i] = fresh(k)
			}
			duplicate(t, q, keys)
		}},
	} {
		all := contenders[K]()
		if strings.HasPrefix(w.name, "Shallow") {
			all = append(all, floorContender[K]())
		}
		run(b, w.name, key, all, func(t *trial[K]) {
			q := t.new(w.options)
			defer q.ShutDown()
			w.pass(t, q)
		})
	}
	run(b, "Floor", key, []contender[K]{{name: "map"}}, floor[K])
}

func add[K comparable](t *trial[K], q workQueue[K]) {
	t.timed(func() { t.fill(q, t.keys) })
}

// cycle keeps every key in the queue: each is taken, finished and added again.
func cycle[K comparable](t *trial[K], q workQueue[K]) {
	t.fill(q, t.keys)
	t.timed(func() {
		for range t.keys {
			k, _ := q.Get()
			q.Done(k)
			q.Add(k)
		}
		t.wantLen(q, len(t.keys))
	})
}

// cycleEmpty passes the keys one by one through a queue that holds no others.
func cycleEmpty[K comparable](t *trial[K], q workQueue[K]) {
	t.timed(func() {
		for _, k := range t.keys {
			q.Add(k)
			k, _ = q.Get()
			q.Done(k)
		}
	})
	t.wantLen(q, 0)
}

// shallow passes the keys through a queue that stays 16 deep, as most controllers' do.
func shallow[K comparable](t *trial[K], q workQueue[K]) {
	t.timed(func() {
		for i, k := range t.keys {
			if q.Add(k); i >= 15 {
				k, _ = q.Get()
				q.Done(k)
			}
		}
	})
	t.wantLen(q, min(len(t.keys), 15))
}

func (t *trial[K]) serveAll(q workQueue[K]) {
	for range t.keys {
		k, _ := q.Get()
		q.Done(k)
	}
	t.wantLen(q, 0)
}

func drain[K comparable](t *trial[K], q workQueue[K]) {
	t.fill(q, t.keys)
	t.timed(func() { t.serveAll(q) })
}

func addAfter[K comparable](t *trial[K], q workQueue[K]) {
	t.timed(func() { t.schedule(q, t.keys, time.Hour) })
}

func earlier[K comparable](t *trial[K], q workQueue[K]) {
	t.schedule(q, t.keys, 3*time.Hour)
	keys := shuffled(t.keys, t.rand)
	t.timed(func() { t.schedule(q, keys, time.Hour) })
}

// expiry is timed from the first deadline until every key has been served.
func expiry[K comparable](t *trial[K], _ workQueue[K]) {
	q, start, _ := t.expiring()
	defer q.ShutDown()
	waitUntil(start)
	t.timedNow(func() { t.serveAll(q) })
}

// steady has each run set its key's next deadline. The delay follows the contender's
// own speed, at random 0.6 to 1 of the time that a pass takes, so that most keys are
// waiting and the worker never is. The first pass warms up.
func steady[K comparable](t *trial[K], q workQueue[K]) {
	t.fill(q, t.keys)
	start, runs, period := time.Now(), 0, time.Duration(10)
	pass := func() {
		for range t.keys {
			if runs++; runs%256 == 0 {
				period = time.Since(start) / time.Duration(runs) * time.Duration(len(t.keys))
			}
			k, _ := q.Get()
			q.AddAfter(k, period-time.Duration(t.rand.Int64N(int64(period)*4/10)))
			q.Done(k)
		}
		q.Len()
	}
	pass()
	t.timedNow(pass)
}

// retry has a worker fail every key.
func retry[K comparable](t *trial[K], q workQueue[K]) {
	t.fill(q, t.keys)
	t.timed(func() {
		for range t.keys {
			k, _ := q.Get()
			q.AddRateLimited(k)
			q.Done(k)
		}
		t.flush(q)
	})
}

// rateLimited sends every key through the limiter as a handler might, and then forgets them.
func rateLimited[K comparable](t *trial[K], q workQueue[K]) {
	t.timed(func() {
		for _, k := range t.keys {
			q.AddRateLimited(k)
		}
		t.flush(q)
		for _, k := range t.keys {
			q.Forget(k)
		}
	})
}

func duplicate[K comparable](t *trial[K], q workQueue[K], again []K) {
	t.fill(q, t.keys)
	t.timed(func() { t.fill(q, again) })
}

// concurrent has 8 producers add every key once while workers serve them.
func concurrent[K comparable](t *trial[K], q workQueue[K], workers int) {
	var served atomic.Int64
	var working, producing sync.WaitGroup
	for range workers {
		working.Go(func() {
			var n int64
			for k, shutdown := q.Get(); !shutdown; k, shutdown = q.Get() {
				q.Done(k)
				n++
			}
			served.Add(n)
		})
	}
	t.timed(func() {
		for part := range slices.Chunk(t.keys, (len(t.keys)+7)/8) {
			producing.Go(func() {
				for _, k := range part {
					q.Add(k)
				}
			})
		}
		producing.Wait()
		for q.Len() > 0 {
			time.Sleep(50 * time.Microsecond)
		}
	})
	q.ShutDown()
	working.Wait()
	// controller-runtime's Get may drop the keys that are on their way to workers at shutdown.
	if n := int(served.Load()); n > len(t.keys) || n < len(t.keys)-workers {
		t.Fatalf("%d runs of %d keys", n, len(t.keys))
	}
}

// floor is the least that a keyed queue on a Go map could cost: a lock and one insertion.
func floor[K comparable](t *trial[K]) {
	var mu sync.Mutex
	set := map[K]struct{}{}
	t.timed(func() {
		for _, k := range t.keys {
			mu.Lock()
			set[k] = struct{}{}
			mu.Unlock()
		}
	})
}
