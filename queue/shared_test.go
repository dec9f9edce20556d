package queue_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

func TestTokensThatCameDuringAPauseAddNothingToTheBurst(t *testing.T) {
	for name, pause := range map[string]func(*queue.Queue[string], time.Duration){
		"Pause":      func(q *queue.Queue[string], d time.Duration) { q.Pause(); time.AfterFunc(d, q.Resume) },
		"PauseGroup": func(q *queue.Queue[string], d time.Duration) { q.PauseGroup("g", d); q.PauseGroup("", d) },
	} {
		t.Run(name, func(t *testing.T) {
			eachPace(t, 1, 1, func(t *testing.T, _ *rate.Limiter, cfg config) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
				defer cancel()
				var (
					wg   sync.WaitGroup
					mu   sync.Mutex
					last time.Time
				)
				start := time.Now()
				for range 4 {
					q := queue.New(cfg)
					q.Add("a")
					q.Add("b")
					time.AfterFunc(10500*time.Millisecond, func() { pause(q, time.Minute) })
					wg.Go(func() {
						q.Run(ctx, 2, func(_ context.Context, w queue.Work[string]) error {
							mu.Lock()
							defer mu.Unlock()
							if gap := time.Since(last); gap < time.Second-time.Microsecond {
								t.Errorf("at %v a run started %v after the last", time.Since(start), gap)
							}
							last = time.Now()
							q.Add(w.Key)
							return nil
						})
					})
				}
				wg.Wait()
			})
		})
	}
}

func TestAGroupWhosePaceIsTheQueuesGetsItsTurns(t *testing.T) {
	l := rate.NewLimiter(1, 1)
	q, clock := onFakeClock(config{Pace: l, Group: tenant, GroupLimits: func(group string) queue.Limits {
		if group == "paced" {
			return queue.Limits{Pace: l}
		}
		return queue.Limits{}
	}})
	for i := range 100 {
		q.Add("paced/" + strconv.Itoa(i))
		q.Add("other/" + strconv.Itoa(i))
	}
	runs := map[string]int{}
	for range 100 {
		for w, ok := q.TryNext(); ok; w, ok = q.TryNext() {
			runs[tenant(w.Key)]++
			q.Done(w.Key)
		}
		clock.Step(time.Second)
	}
	if runs["paced"] < 49 || runs["other"] < 49 {
		t.Errorf("the runs are %v", runs)
	}
}

func TestKeysThatComeAndGoReserveOneTokenInAll(t *testing.T) {
	eachPace(t, 1, 1, func(t *testing.T, l *rate.Limiter, cfg config) {
		q := queue.New(cfg)
		l.ReserveN(time.Now(), 1)
		l.ReserveN(time.Now(), 1)
		for range 100 {
			q.Add("a")
			q.TryNext()
			q.Remove("a")
		}
		want(t, "the tokens", l.Tokens(), -2)
	})
}

// runsWhileTheLimitSwings returns those of four queues in ten minutes, in which their limit goes from 1 to high and back.
func runsWhileTheLimitSwings(t *testing.T, l *rate.Limiter, cfg config, high rate.Limit) (shares [4]int64, all int64) {
	ctx, cancel := context.WithTimeout(t.Context(), 600*time.Second)
	defer cancel()
	var wg sync.WaitGroup
	for i := range shares {
		wg.Go(func() { spin(ctx, cfg, func() { atomic.AddInt64(&shares[i], 1); atomic.AddInt64(&all, 1) }) })
	}
	for i := 0; ctx.Err() == nil; i++ {
		time.Sleep(1700 * time.Millisecond)
		l.SetLimit([]rate.Limit{1, high}[i%2])
	}
	wg.Wait()
	return shares, all
}

func TestALimitThatKeepsChangingStarvesNoQueue(t *testing.T) {
	eachPace(t, 1, 1, func(t *testing.T, l *rate.Limiter, cfg config) {
		shares, all := runsWhileTheLimitSwings(t, l, cfg, 1.01)
		for i, n := range shares {
			if n < 140 {
				t.Errorf("queue %d had %d of %d runs, and the limiter has %.0f tokens", i, n, all, l.Tokens())
			}
		}
	})
}

func TestALimitThatSwingsIsNotExceeded(t *testing.T) {
	eachPace(t, 1, 1, func(t *testing.T, l *rate.Limiter, cfg config) {
		if _, runs := runsWhileTheLimitSwings(t, l, cfg, 2); runs < 600 || runs > 905 {
			t.Errorf("%d runs, where the limiter grants 900", runs)
		}
	})
}

func TestGroupsThatShareALimiterGetTheirTurnsWhenTheWorkersAreSlowerThanIt(t *testing.T) {
	for limit, least := range map[rate.Limit]int{1000: 950, 20: 280} {
		l := rate.NewLimiter(limit, 50)
		q, clock := onFakeClock(config{Group: tenant, GroupLimits: func(group string) queue.Limits {
			if group[0] == 'p' {
				return queue.Limits{Pace: l}
			}
			return queue.Limits{}
		}})
		l.AllowN(clock.Now(), 50)
		for _, kind := range []string{"p", "other"} {
			for i := range 10_000 {
				q.Add(kind + strconv.Itoa(i%50) + "/" + strconv.Itoa(i))
			}
			q.TryNext() // finds the limiter dry
			q.TryNext()
		}
		paced := 0
		for i := range 4000 { // at 100 runs a second
			clock.Step(10 * time.Millisecond)
			w, _ := q.TryNext()
			if q.Done(w.Key); i >= 2000 && w.Key[0] == 'p' {
				paced++
			}
		}
		if paced < least || paced > 1050 {
			t.Errorf("at a limit of %v its groups had %d of the last 2,000 runs, want at least %d and at most half", limit, paced, least)
		}
	}
}

func TestAnUrgentKeyIsNextOnALimiterThatThousandsOfGroupsWaitFor(t *testing.T) {
	l := rate.NewLimiter(10, 1)
	q, clock := onFakeClock(config{Group: tenant, GroupLimits: func(string) queue.Limits { return queue.Limits{Pace: l} }})
	for _, key := range keysOf(5000, 2) {
		q.Trigger("poll").WithPriority(-1).Add(key)
	}
	take(t, q)
	q.Add("g4999/urgent")
	clock.Step(101 * time.Millisecond)
	want(t, "the next key", take(t, q).Key, "g4999/urgent")
}

func TestACallbackThatTakesLongEarnsNoTokens(t *testing.T) {
	l := rate.NewLimiter(100, 10)
	quick, clock := onFakeClock(config{Pace: l})
	runs, start := 0, clock.Now()
	serve := func(q *queue.Queue[string]) {
		for w, ok := q.TryNext(); ok; w, ok = q.TryNext() {
			runs++
			q.Add(w.Key)
			q.Done(w.Key)
		}
	}
	quick.Add("a")
	slow := queue.New(config{Clock: clock, Group: tenant, GroupLimits: func(string) queue.Limits {
		for range 5 { // the other queue goes on meanwhile
			clock.Step(10 * time.Millisecond)
			serve(quick)
		}
		return queue.Limits{Pace: l}
	}})
	for i := 0; clock.Since(start) < time.Minute; i++ {
		slow.AddAfter(strconv.Itoa(i)+"/a", time.Millisecond)
		clock.Step(20 * time.Millisecond)
		if w, ok := slow.TryNext(); ok {
			runs++
			slow.Done(w.Key)
		}
	}
	if most := int(100*clock.Since(start).Seconds()) + 10; runs > most || runs < most*9/10 {
		t.Errorf("%d runs, where the limiter grants %d", runs, most)
	}
}

func TestAnInfiniteLimitIsNone(t *testing.T) {
	eachPace(t, rate.Limit(math.Inf(1)), 1, func(t *testing.T, _ *rate.Limiter, cfg config) {
		q := queue.New(cfg)
		for range 100 {
			q.Add("a")
			_, ok := q.TryNext()
			want(t, "a run starts", ok, true)
			q.Done("a")
		}
	})
}

func TestTokensThatAnotherUserGivesBackAreNoticed(t *testing.T) {
	eachPace(t, 1, 600, func(t *testing.T, l *rate.Limiter, cfg config) {
		l.AllowN(time.Now(), 600)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		go func() { want(t, "WaitN's error", l.WaitN(ctx, 600), context.Canceled) }()
		synctest.Wait()
		q, start := queue.New(cfg), time.Now()
		q.Add("a")
		q.Get()
		if waited := time.Since(start); waited > 5*time.Second {
			t.Errorf("the key waited %v", waited)
		}
	})
}

func TestGroupsWhoseLimitersAreSwappedFollowTheNewOnesAndLoseNoKey(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		limiters, paces := []*rate.Limiter{nil, rate.NewLimiter(1, 1), rate.NewLimiter(1, 1)}, map[string]*rate.Limiter{}
		q, clock := onFakeClock(config{Group: tenant, GroupLimits: func(group string) queue.Limits { return queue.Limits{Pace: paces[group]} }})
		for _, key := range keysOf(4, 10) {
			q.Add(key)
		}
		lastRun := map[*rate.Limiter]time.Time{}
		for round := 0; q.Len() > 0; round++ {
			group := "g" + strconv.Itoa(r.IntN(4))
			paces[group] = limiters[r.IntN(3)]
			q.RefreshLimits(group)
			if w, ok := q.TryNext(); ok {
				l := paces[tenant(w.Key)]
				want(t, "a run is too soon", l != nil && clock.Since(lastRun[l]) < time.Second, false)
				lastRun[l] = clock.Now()
				q.Done(w.Key)
			}
			clock.Step(time.Second / 4)
			want(t, "a key is never served", round > 160, false)
		}
	}
}
