package ratelimit_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
	clientgo "k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/ratelimit"
)

const ms = time.Millisecond

func ExampleExponential() {
	backoff := ratelimit.Exponential[string](time.Second, 5*time.Second, 0)
	for range 4 {
		fmt.Println(backoff.When("web"))
	}
	// Output:
	// 1s
	// 2s
	// 4s
	// 5s
}

func delays(l ratelimit.Limiter[string], key string, n int) (all []time.Duration) {
	for range n {
		all = append(all, l.When(key))
	}
	return all
}

func TestLimitersAgreeWithClientGo(t *testing.T) {
	for name, pair := range map[string][2]clientgo.TypedRateLimiter[string]{
		"exponential": {
			ratelimit.Exponential[string](5*ms, 1000*time.Second, 0),
			clientgo.NewTypedItemExponentialFailureRateLimiter[string](5*ms, 1000*time.Second),
		},
		"no limit": {
			ratelimit.Exponential[string](3, math.MaxInt64, 0),
			clientgo.NewTypedItemExponentialFailureRateLimiter[string](3, math.MaxInt64),
		},
		"fast then slow": {
			ratelimit.FastSlow[string](ms, time.Minute, 3),
			clientgo.NewTypedItemFastSlowRateLimiter[string](ms, time.Minute, 3),
		},
		"max, each of the other's": {
			ratelimit.Max[string](clientgo.NewTypedItemFastSlowRateLimiter[string](9*ms, 0, 2), ratelimit.Exponential[string](ms, time.Hour, 0)),
			clientgo.NewTypedMaxOfRateLimiter[string](ratelimit.FastSlow[string](9*ms, 0, 2), ratelimit.Exponential[string](ms, time.Hour, 0)),
		},
	} {
		ours, theirs := pair[0], pair[1]
		for _, key := range []string{"a", "b", "a", "b"} {
			if got, want := delays(ours, key, 100), delays(theirs, key, 100); !slices.Equal(got, want) {
				t.Errorf("%s: delays %v, want %v", name, got, want)
			}
			ours.Forget("a")
			theirs.Forget("a")
			if got, want := ours.NumRequeues(key), theirs.NumRequeues(key); got != want {
				t.Errorf("%s: %d failures of %s, want %d", name, got, key, want)
			}
		}
	}
}

func TestJitterOnlyShortens(t *testing.T) {
	for _, limit := range []time.Duration{time.Second, math.MaxInt64} {
		all := delays(ratelimit.Exponential[string](limit, limit, 0.25), "a", 1000)
		if lo, hi := slices.Min(all), slices.Max(all); lo < limit/4*3 || lo > limit/10*8 || hi > limit || hi < limit/100*95 {
			t.Errorf("delays from %v to %v, want them spread over the last quarter of %v", lo, hi, limit)
		}
	}
}

func TestBucketRefillsOnItsClock(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	l := ratelimit.Bucket[string](rate.NewLimiter(1, 2), clock)
	for range 2 {
		if got, want := delays(l, "a", 4), []time.Duration{0, 0, time.Second, 2 * time.Second}; !slices.Equal(got, want) {
			t.Errorf("delays %v, want %v", got, want)
		}
		clock.Step(time.Hour)
	}
	if d := ratelimit.Bucket[string](rate.NewLimiter(1, 1), nil).When("a"); d != 0 || l.NumRequeues("a") != 0 {
		t.Errorf("a first retry on real time waits %v, and a bucket counts %d failures", d, l.NumRequeues("a"))
	}
}

func TestABucketThatCanGrantNoTokenStillRetries(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	for name, stop := range map[string]func(*rate.Limiter){
		"burst": func(l *rate.Limiter) { l.SetBurstAt(clock.Now(), 0) },
		"limit": func(l *rate.Limiter) { l.SetLimitAt(clock.Now(), 0) },
	} {
		bucket := rate.NewLimiter(1, 1)
		l := ratelimit.Bucket[string](bucket, clock)
		stop(bucket)
		if got, want := delays(l, "a", 3), []time.Duration{time.Minute, time.Minute, time.Minute}; !slices.Equal(got, want) {
			t.Errorf("with a %s of 0: delays %v, want %v", name, got, want)
		}
		if bucket.SetLimitAt(clock.Now(), 1); name == "burst" {
			bucket.SetBurstAt(clock.Now(), 1)
		}
		if clock.Step(time.Second); l.When("a") != 0 {
			t.Errorf("a %s of 0 has left a debt", name)
		}
	}
}

func TestForgetGivesMemoryBack(t *testing.T) {
	const n = 200_000
	live := func() int { return int(heaptest.Live()) }
	l, before := ratelimit.Exponential[int](ms, time.Second, 0), live()
	for i := range n {
		l.When(i)
	}
	full := live() - before
	for i := range n {
		if i%100 != 0 {
			l.Forget(i)
		}
	}
	if left := live() - before; left > full/(8>>(2*invariants.Tiny)) || l.NumRequeues(n-100) != 1 {
		t.Errorf("%d of %d bytes are left, and a key has %d failures", left, full, l.NumRequeues(n-100))
	}
}

func TestConcurrentFailuresAreAllCounted(t *testing.T) {
	l := ratelimit.FastSlow[int](0, 0, 0)
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for range 500 {
				l.When(-1)
				l.When(g)
				l.Forget(g)
			}
		})
	}
	wg.Wait()
	if n := l.NumRequeues(-1); n != 4000 {
		t.Errorf("%d failures, want 4000", n)
	}
}

func TestBadInputIsNamedOrIgnored(t *testing.T) {
	l := ratelimit.Exponential[any](ms, time.Second, 0)
	for want, call := range map[string]func(){
		"base is -1ns":     func() { ratelimit.Exponential[int](-1, 0, 0) },
		"limit is -1ns":    func() { ratelimit.Exponential[int](0, -1, 0) },
		"jitter is NaN":    func() { ratelimit.Exponential[int](0, 0, math.NaN()) },
		"fast is -1ns":     func() { ratelimit.FastSlow[int](-1, 0, 0) },
		"slow is -1ns":     func() { ratelimit.FastSlow[int](0, -1, 0) },
		"attempts is -1":   func() { ratelimit.FastSlow[int](0, 0, -1) },
		"bucket is <nil>":  func() { ratelimit.Bucket[int](nil, nil) },
		"burst is 0":       func() { ratelimit.Bucket[int](rate.NewLimiter(1, 0), nil) },
		"limiter 1 is <ni": func() { ratelimit.Max(l, nil) },
		"[]int":            func() { l.When([]int{}) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panic %q", got)
				}
			}()
			call()
		})
	}
	if l.When(math.NaN()); l.When(math.NaN()) != ms || l.NumRequeues(math.NaN()) != 0 {
		t.Error("NaN has failures")
	}
}
