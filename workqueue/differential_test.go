package workqueue_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	upstream "k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/workqueue"
)

type (
	intQueue  = workqueue.TypedRateLimitingInterface[int]
	intConfig = workqueue.TypedRateLimitingQueueConfig[int]
)

// twoTimers is client-go without the first difference: one delaying queue for
// deadlines and one for retries feed the same inner queue.
type twoTimers struct {
	intQueue
	inner     workqueue.TypedInterface[int]
	deadlines workqueue.TypedDelayingInterface[int]
}

func newTwoTimers(l workqueue.TypedRateLimiter[int], c intConfig) intQueue {
	inner := upstream.NewTypedWithConfig(upstream.TypedQueueConfig[int]{Name: c.Name, MetricsProvider: c.MetricsProvider})
	delaying := upstream.TypedDelayingQueueConfig[int]{Name: c.Name, MetricsProvider: c.MetricsProvider, Queue: inner}
	c.DelayingQueue = upstream.NewTypedDelayingQueueWithConfig(delaying)
	return twoTimers{upstream.NewTypedRateLimitingQueueWithConfig(l, c), inner, upstream.NewTypedDelayingQueueWithConfig(delaying)}
}

func (q twoTimers) AddAfter(key int, d time.Duration) { q.deadlines.AddAfter(key, d) }

func (q twoTimers) ShutDown() {
	q.intQueue.ShutDown()
	q.deadlines.ShutDown()
	q.inner.ShutDown() // the other two pass on only their first call
}

// A side is one of the two queues under comparison, and what its calls returned.
type side struct {
	intQueue
	mu       sync.Mutex
	got      []string
	running  []int
	getting  bool
	draining bool
}

func (s *side) set(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (s *side) get() {
	s.getting = true
	go func() {
		key, shutdown := s.Get()
		s.set(func() {
			s.getting, s.got = false, append(s.got, fmt.Sprint(key, shutdown))
			if !shutdown {
				s.running = append(s.running, key)
			}
		})
	}()
}

func (s *side) drain() {
	s.draining = true
	go func() {
		s.ShutDownWithDrain()
		s.set(func() { s.draining = false })
	}()
}

func (s *side) stop() {
	s.ShutDown()
	s.set(func() {
		for _, key := range s.running {
			s.Done(key)
		}
	})
}

const numKeys = 6

func (s *side) String() string {
	var failures [numKeys]int
	for key := range failures {
		failures[key] = s.NumRequeues(key)
	}
	return fmt.Sprintf("Len %d, ShuttingDown %v, NumRequeues %v, in Get %v, in ShutDownWithDrain %v, got %q",
		s.Len(), s.ShuttingDown(), failures, s.getting, s.draining, s.got)
}

// untied adds to each positive delay a number of nanoseconds that no other has:
// client-go fires equal deadlines in no fixed order.
type untied struct {
	workqueue.TypedRateLimiter[int]
	nanos *time.Duration
}

func (u untied) When(key int) time.Duration {
	if d := u.TypedRateLimiter.When(key); u.NumRequeues(key)%4 != 0 {
		return d + *u.nanos
	}
	return 0
}

// A comparison makes the same random calls of wakeq and client-go. It makes a stray
// Done only of wakeq, and has at most one caller of ShutDownWithDrain.
type comparison struct {
	stock    bool      // client-go as it is, so no key gets both deadlines and retries
	metrics  *provider // if the queues have names
	inConfig bool
}

func (c comparison) run(t *testing.T, seeds uint64) {
	for seed := range seeds {
		synctest.Test(t, func(t *testing.T) { c.play(t, seed) })
	}
}

func (c comparison) play(t *testing.T, seed uint64) {
	var nanos time.Duration
	newSide := func(name string, build func(workqueue.TypedRateLimiter[int], intConfig) intQueue) *side {
		var config intConfig
		if c.metrics != nil {
			config.Name = name
		}
		if c.inConfig {
			config.MetricsProvider = c.metrics
		}
		backoff := upstream.NewTypedItemExponentialFailureRateLimiter[int](100*time.Millisecond, 2*time.Second)
		return &side{intQueue: build(untied{backoff, &nanos}, config)}
	}
	oracle := newTwoTimers
	if c.stock {
		oracle = upstream.NewTypedRateLimitingQueueWithConfig[int]
	}
	if c.metrics != nil {
		c.metrics.reset()
	}
	ours, theirs := newSide("ours", workqueue.NewTypedRateLimitingQueueWithConfig[int]), newSide("theirs", oracle)
	defer time.Sleep(time.Second) // for the tick at which older client-go's goroutine leaves
	defer theirs.stop()
	defer ours.stop()

	var calls []string
	both := func(call string, fn func(*side)) {
		calls = append(calls, call)
		for _, s := range []*side{ours, theirs} {
			s.set(func() { fn(s) })
		}
	}
	random, shutDowns := rand.New(rand.NewPCG(seed, 0)), 0
	for step := range 150 {
		nanos++
		key, d := random.IntN(numKeys), time.Duration(random.IntN(12)-1)*100*time.Millisecond
		switch n := random.IntN(100); {
		case n < 12:
			both(fmt.Sprint("Add ", key), func(s *side) { s.Add(key) })
		case n < 24 && (!c.stock || key%2 == 0):
			if d > 0 {
				d += nanos
			}
			both(fmt.Sprint("AddAfter ", key, d), func(s *side) { s.AddAfter(key, d) })
		case n < 36 && (!c.stock || key%2 == 1):
			both(fmt.Sprint("AddRateLimited ", key), func(s *side) { s.AddRateLimited(key) })
		case n < 40:
			both(fmt.Sprint("Forget ", key), func(s *side) { s.Forget(key) })
		case n < 60 && !ours.getting:
			both("Get", (*side).get)
		case n < 78 && len(ours.running) > 0:
			i := random.IntN(len(ours.running))
			both(fmt.Sprint("Done ", ours.running[i]), func(s *side) {
				s.Done(s.running[i])
				s.running = slices.Delete(s.running, i, i+1)
			})
		case n < 82 && !slices.Contains(ours.running, key):
			calls = append(calls, fmt.Sprint("stray Done ", key))
			ours.Done(key)
		case n >= 96 && step > 110 && !ours.draining:
			both("ShutDownWithDrain", (*side).drain)
		case n >= 93 && step > 110 && (!c.stock || shutDowns == 0):
			shutDowns++
			both("ShutDown", func(s *side) { s.ShutDown() })
		default:
			both(fmt.Sprint("sleep ", d), func(*side) {}) // its locks order our reads before what a timer sets off
			time.Sleep(d)
		}
		synctest.Wait()

		if got, want := ours.String(), theirs.String(); got != want {
			t.Fatalf("seed %d:\n%s\nwakeq:     %s\nclient-go: %s", seed, strings.Join(calls, "\n"), got, want)
		}
		if c.metrics != nil {
			all := c.metrics.gather(t)
			if len(all["theirs"]) != 9 || !maps.EqualFunc(all["ours"], all["theirs"], near) {
				t.Fatalf("seed %d:\n%s\nwakeq:     %v\nclient-go: %v", seed, strings.Join(calls, "\n"), all["ours"], all["theirs"])
			}
		}
	}
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-10 }

func TestRandomCallsMatchClientGoAsItIs(t *testing.T) { comparison{stock: true}.run(t, 100) }

func TestRandomCallsMatchClientGoWithATimerForRetries(t *testing.T) { comparison{}.run(t, 100) }

func TestSeriesMatchClientGoWithTheProviderInTheConfig(t *testing.T) {
	comparison{metrics: newProvider(), inConfig: true}.run(t, 15)
}

func TestSeriesMatchClientGoWithTheGlobalProvider(t *testing.T) {
	setters := [...]func(workqueue.MetricsProvider){upstream.SetProvider, workqueue.SetProvider}
	for i, name := range []string{"set_through_client-go", "set_through_wakeq"} {
		t.Run(name, func(t *testing.T) {
			if !inOwnProcess(t) {
				return
			}
			first, second := newProvider(), newProvider()
			setters[i](first)
			setters[1-i](second)
			comparison{metrics: first}.run(t, 15)
			if all := second.gather(t); len(all) != 0 {
				t.Errorf("the second provider got %v", all)
			}
		})
	}
}

// differs plays a story on both queues, and checks the number that each ends with.
func differs(t *testing.T, clientGo, wakeq int, story func(intQueue) int) {
	play := func(name string, want int, build func(workqueue.TypedRateLimiter[int]) intQueue) {
		synctest.Test(t, func(t *testing.T) {
			q := build(upstream.DefaultTypedItemBasedRateLimiter[int]())
			defer q.ShutDown()
			if got := story(q); got != want {
				t.Errorf("%s: got %d, want %d", name, got, want)
			}
		})
	}
	play("client-go", clientGo, upstream.NewTypedRateLimitingQueue[int])
	play("wakeq", wakeq, workqueue.NewTypedRateLimitingQueue[int])
}

func TestUnlikeClientGoARetryAndADeadlineBothRun(t *testing.T) {
	for _, deadline := range []time.Duration{time.Microsecond, time.Minute} {
		differs(t, 1, 2, func(q intQueue) int {
			var runs atomic.Int32
			go func() {
				for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
					runs.Add(1)
					q.Done(key)
				}
			}()
			q.AddAfter(1, deadline)
			q.AddRateLimited(1)
			time.Sleep(time.Hour)
			return int(runs.Load())
		})
	}
}

func TestUnlikeClientGoAStrayDoneDoesNotQueueAKeyTwice(t *testing.T) {
	differs(t, 2, 1, func(q intQueue) int {
		q.Add(1)
		q.Done(1)
		return q.Len()
	})
}

func TestUnlikeClientGoEveryDrainerWakes(t *testing.T) {
	drainers := func(before, after func(intQueue)) func(intQueue) int {
		return func(q intQueue) int {
			q.Add(1)
			q.Get()
			before(q)
			var woken atomic.Int32
			for range 3 {
				go func() {
					q.ShutDownWithDrain()
					woken.Add(1)
				}()
			}
			synctest.Wait()
			after(q)
			synctest.Wait()
			for range 3 {
				defer q.Done(1) // each lets one of client-go's go
			}
			return int(woken.Load())
		}
	}
	differs(t, 1, 3, drainers(func(intQueue) {}, func(q intQueue) { q.Done(1) }))
	differs(t, 0, 3, drainers(intQueue.ShutDown, intQueue.ShutDown))
}
