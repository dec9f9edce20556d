package queue_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// paced returns the two ways to put a limiter on every key.
func paced(l *rate.Limiter) map[string]config {
	return map[string]config{
		"Pace":        {Pace: l},
		"GroupLimits": {Group: func(string) string { return "g" }, GroupLimits: func(string) queue.Limits { return queue.Limits{Pace: l} }},
	}
}

func eachPace(t *testing.T, limit rate.Limit, burst int, test func(*testing.T, *rate.Limiter, config)) {
	for name := range paced(nil) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := rate.NewLimiter(limit, burst)
				test(t, l, paced(l)[name])
			})
		})
	}
}

// spin runs two keys that add themselves, until ctx ends.
func spin(ctx context.Context, cfg config, ran func()) {
	q := queue.New(cfg)
	q.Add("a")
	q.Add("b")
	q.Run(ctx, 2, func(_ context.Context, w queue.Work[string]) error {
		ran()
		q.Add(w.Key)
		return nil
	})
}

func TestThoseWhoShareALimiterGetEqualSharesWithinItsLimit(t *testing.T) {
	for _, c := range []struct{ queues, callersOfWait int }{{1, 1}, {4, 0}, {2, 2}} {
		eachPace(t, 1, 1, func(t *testing.T, l *rate.Limiter, cfg config) {
			const seconds = 600
			ctx, cancel := context.WithTimeout(t.Context(), seconds*time.Second)
			defer cancel()
			var (
				wg   sync.WaitGroup
				mu   sync.Mutex
				last time.Time
			)
			shares := make([]int, c.queues+c.callersOfWait)
			for i := range shares {
				ran := func() {
					mu.Lock()
					defer mu.Unlock()
					if gap := time.Since(last); gap < time.Second-time.Microsecond {
						t.Errorf("%+v: a start came %v after the last", c, gap)
					}
					last = time.Now()
					shares[i]++
				}
				wg.Go(func() {
					if i < c.queues {
						spin(ctx, cfg, ran)
					}
					for l.Wait(ctx) == nil {
						ran()
					}
				})
			}
			wg.Wait()
			for _, n := range shares {
				if n < seconds/len(shares)-3 {
					t.Fatalf("%+v: the shares are %v", c, shares)
				}
			}
		})
	}
}

func TestATokenThatWasReservedAndNotUsedAddsNothingToTheBurst(t *testing.T) {
	eachPace(t, 1, 1, func(t *testing.T, l *rate.Limiter, cfg config) {
		q := queue.New(cfg)
		l.ReserveN(time.Now(), 1)
		l.ReserveN(time.Now(), 1)
		q.Add("a")
		q.Add("b")
		_, ok := q.TryNext()
		want(t, "a key starts with no token", ok, false)
		want(t, "the tokens, with one reserved", l.Tokens(), -2)
		time.Sleep(time.Hour)
		_, first := q.TryNext()
		_, second := q.TryNext()
		want(t, "the keys that start at once", [2]bool{first, second}, [2]bool{true, false})
	})
}

// A coarse clock's timers take at least a millisecond, as Go's do on an idle Linux process.
type coarse struct{}

func (coarse) Now() time.Time { return time.Now() }

func (coarse) After(d time.Duration) <-chan time.Time { return time.After(max(d, time.Millisecond)) }

func TestAFastPaceNeedsABurstOfTwoMillisecondsOfTokens(t *testing.T) {
	for burst, least := range map[int]int64{1: 990, 10: 4990} {
		eachPace(t, 5000, burst, func(t *testing.T, _ *rate.Limiter, cfg config) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			var runs atomic.Int64
			cfg.Clock = coarse{}
			if spin(ctx, cfg, func() { runs.Add(1) }); runs.Load() < least || runs.Load() > least+30 {
				t.Errorf("a burst of %d gives %d runs a second", burst, runs.Load())
			}
		})
	}
}

// make oldest runs this on x/time v0.3.0, which at a limit of 0 takes tokens from the burst for good.
func TestAPaceThatIsStoppedResumes(t *testing.T) {
	for name, stop := range map[string]func(*rate.Limiter){
		"limit": func(l *rate.Limiter) { l.SetLimit(0) },
		"burst": func(l *rate.Limiter) { l.SetBurst(0) },
	} {
		eachPace(t, 10, 3, func(t *testing.T, l *rate.Limiter, cfg config) {
			var runs atomic.Int64
			go spin(t.Context(), cfg, func() { runs.Add(1) })
			during := func(d time.Duration) int64 {
				synctest.Wait()
				before := runs.Load()
				time.Sleep(d)
				synctest.Wait()
				return runs.Load() - before
			}
			time.Sleep(1050 * time.Millisecond)
			stop(l)
			want(t, "runs with a "+name+" of 0", during(time.Minute), 0)
			if l.SetLimit(10); name == "burst" {
				l.SetBurst(3)
			}
			want(t, "the burst", l.Burst(), 3)
			time.Sleep(1025 * time.Millisecond)
			want(t, "runs in a second afterwards", during(time.Second), 10)
		})
	}
}

func TestALimitOfZeroGrantsItsBurstOnce(t *testing.T) {
	eachPace(t, 0, 3, func(t *testing.T, l *rate.Limiter, cfg config) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var runs atomic.Int64
		spin(ctx, cfg, func() { runs.Add(1) })
		want(t, "runs", runs.Load(), 3)
		want(t, "the burst", l.Burst(), 3)
	})
}
