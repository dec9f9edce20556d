//go:build !invariants

package queue_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"
	"weak"

	"golang.org/x/time/rate"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/queue"
)

func liveBytes() float64 { return float64(heaptest.Live()) }

func TestMemoryFollowsTheKeys(t *testing.T) {
	const n = 250_000
	r := rand.New(rand.NewPCG(1, 1))
	keys := make([]string, n)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	shuffled := r.Perm(n)

	type fixture struct {
		*queue.Queue[string]
		clock *clocktesting.FakeClock
	}
	add := func(q fixture, i int) { q.Add(keys[i]) }
	schedule := func(q fixture, i int) { q.AddAfter(keys[i], time.Duration(1+r.Int64N(1e12))) }
	serve := func(q fixture, _ int) {
		key, _ := q.Get()
		q.Done(key)
	}
	remove := func(q fixture, i int) { q.Remove(keys[shuffled[i]]) }
	lapse := func(q fixture, i int) {
		if i == 0 {
			q.clock.Step(time.Hour)
		}
		q.Done("an unrelated call")
	}
	for _, c := range []struct {
		name        string
		cfg         config
		come, leave func(fixture, int)
		most        float64 // bytes for each key while all are there
	}{
		{"Ready, served", config{}, add, serve, 74},
		{"Ready, removed at random", config{}, add, remove, 74},
		{"Ready, removed last first", config{}, add, func(q fixture, i int) { q.Remove(keys[n-1-i]) }, 74},
		{"Ready, removed during All", config{}, add, func(q fixture, i int) {
			if i == 0 {
				for key := range q.All() {
					if i++; i%100 != 0 {
						q.Remove(key)
					}
				}
			}
		}, 74},
		{"scheduled, removed at random", config{}, schedule, remove, 100},
		{"scheduled, expired", config{}, schedule, func(q fixture, i int) { lapse(q, i); serve(q, i) }, 100},
		{"periodic at a low priority", config{}, func(q fixture, i int) {
			q.Trigger("resync").WithPriority(-100).Every(keys[i], time.Hour)
		}, remove, 100},
		{"running", config{}, func(q fixture, i int) { add(q, i); q.Get() }, func(q fixture, i int) { q.Done(keys[shuffled[i]]) }, 120},
		{"holds that lapse", config{}, func(q fixture, i int) { q.Hold(keys[i], time.Minute) }, lapse, 250},
		{"buckets that fill", config{Throttle: queue.Throttle{Every: time.Minute}}, func(q fixture, i int) { add(q, i); serve(q, i) }, lapse, 250},
		{"a group each", config{Group: func(key string) string { return key }}, add, remove, 150},
		{"a level each", config{}, func(q fixture, i int) { q.Trigger("t").WithPriority(i % 30_000).Add(keys[i]) }, serve, 90},
	} {
		t.Run(c.name, func(t *testing.T) {
			var q fixture
			q.Queue, q.clock = onFakeClock(c.cfg)
			empty := liveBytes()
			for i := range n {
				c.come(q, i)
			}
			full := (liveBytes() - empty) / n
			for i := range n * 99 / 100 {
				c.leave(q, i)
			}
			left := (liveBytes() - empty) / n
			if t.Logf("%.1f bytes a key, and %.1f with 1%% left", full, left); full > c.most || left > 10 {
				t.Errorf("want at most %v and 10", c.most)
			}
			runtime.KeepAlive(q)
		})
	}
}

func TestASteadyCycleAllocatesNothing(t *testing.T) {
	for name, cfg := range map[string]config{
		"plain": {},
		"everything on": {
			Debounce: queue.Debounce{Quiet: time.Millisecond}, Throttle: queue.Throttle{Every: time.Second}, BackoffEvents: true,
			Jitter: 0.5, Pace: rate.NewLimiter(1e6, 1e6), Group: func(key string) string { return key[:1] },
			Observe: func(queue.Transition[string]) {}, Slow: queue.Slow{After: time.Second, Running: 1},
		},
	} {
		q, clock := onFakeClock(cfg)
		keys, poll := make([]string, 1000), q.Trigger("poll")
		for i := range keys {
			keys[i] = strconv.Itoa(i)
		}
		cycle := func() {
			for _, key := range keys {
				q.Add(key)
			}
			clock.Step(time.Minute)
			for q.Len() > 0 {
				w, _ := q.Next(context.Background())
				poll.After(w.Key, time.Second, queue.Replace)
				q.Finish(w.Key, nil)
			}
		}
		for range 5 {
			cycle()
		}
		want(t, name+": allocations", testing.AllocsPerRun(10, cycle), 0)
	}
}

func TestAKeyThatHasLeftIsNotKeptAlive(t *testing.T) {
	q, clock := onFakeClock(queue.Config[*[64]byte]{Observe: func(queue.Transition[*[64]byte]) {}})
	var keys []weak.Pointer[[64]byte]
	for range 100 {
		key := new([64]byte)
		keys = append(keys, weak.Make(key))
		q.AddAfter(key, time.Second)
	}
	for clock.Step(time.Second); q.Len() > 0; {
		q.Finish(take(t, q).Key, nil)
	}
	runtime.GC()
	for i, key := range keys {
		want(t, "key "+strconv.Itoa(i)+" is alive", key.Value() != nil, false)
	}
	runtime.KeepAlive(q)
}

// No key moves during a walk, so the memory must go at its end.
func TestKeysThatLeaveDuringAWalkGiveTheirMemoryBack(t *testing.T) {
	const n = 50_000
	q := queue.New(queue.Config[int]{})
	before := liveBytes()
	for key := range n {
		q.Add(key)
	}
	for range q.All() {
		for q.Len() > 1 {
			q.Done(take(t, q).Key)
		}
	}
	if left := liveBytes() - before; left > 512<<10 {
		t.Errorf("%v bytes are left", left)
	}
	for key := range n - 1 {
		q.Add(key)
	}
	for i := range n {
		want(t, "the next key of the queue, which has grown again", take(t, q).Key, (n-1+i)%n)
	}
}
