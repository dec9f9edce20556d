package queue_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/queue"
)

// large is enough keys for a queue to apply calls in bursts.
const large = 1 << (15 - 12*invariants.Tiny)

// An observed queue applies each call at once, so it is the twin of one that does not.
func TestNobodyCanTellThatCallsAreAppliedInBursts(t *testing.T) {
	play := func(cfg queue.Config[int], seed uint64) (seen []string) {
		r := rand.New(rand.NewPCG(seed, 0))
		q, clock := onFakeClock(cfg)
		for i := range large {
			q.AddAfter(-1-i, 1000*time.Hour)
		}
		for range 600 {
			key, d := r.IntN(40), time.Duration(r.IntN(30)-2)*time.Second
			trigger := q.Trigger([]string{"after", "retry", "other"}[r.IntN(3)]).WithPriority(r.IntN(3))
			for range r.IntN(20) * r.IntN(4) {
				switch key, d := r.IntN(40), time.Duration(r.IntN(30)-2)*time.Second; r.IntN(6) {
				case 0:
					q.Add(key)
				case 1:
					q.AddAfter(key, d)
				case 2:
					q.AddRateLimited(key)
				case 3:
					trigger.Add(key)
				case 4:
					trigger.After(key, d, queue.Policy(r.IntN(2)))
				case 5:
					clock.Step(d / 100)
				}
			}
			switch r.IntN(6) {
			case 0:
				seen = append(seen, fmt.Sprint(trigger.Cancel(key)))
			case 1:
				q.Remove(key)
			case 2:
				q.Hold(key, d)
			case 3:
				q.Finish(key, errFailed)
			case 4:
				seen = append(seen, fmt.Sprint(q.Explain(key)))
			}
			for n := q.Len(); n > 0 && r.IntN(30) > 0; n-- {
				w := take(t, q)
				if seen = append(seen, fmt.Sprint(w)); r.IntN(10) > 0 {
					q.Finish(w.Key, nil)
				}
			}
		}
		return append(seen, fmt.Sprint(q.Stats()))
	}
	for seed, cfg := range []queue.Config[int]{
		{},
		{Debounce: queue.Debounce{Quiet: time.Second}, Throttle: queue.Throttle{Every: 5 * time.Second}, BackoffEvents: true},
	} {
		got := play(cfg, uint64(seed))
		cfg.Observe = func(queue.Transition[int]) {}
		for i, observed := range play(cfg, uint64(seed)) {
			want(t, fmt.Sprint("config ", seed, ", result ", i), got[i], observed)
		}
	}
}

func TestALargeQueuePutsOffNoCallThatSomeoneWaitsForOrThatPanics(t *testing.T) {
	fill := func(cfg queue.Config[any]) *queue.Queue[any] {
		q, _ := onFakeClock(cfg)
		for i := range large {
			q.AddAfter(i, time.Hour)
		}
		return q
	}
	synctest.Test(t, func(t *testing.T) {
		q := fill(queue.Config[any]{})
		wantPanic(t, "[]int", func() { q.Add([]int{}) })
		served := waiter(func() { q.Get() })
		q.Add("a")
		want(t, "the worker has its key", served(), true)
	})
	var last any
	for _, cfg := range []queue.Config[any]{
		{Observe: func(tr queue.Transition[any]) { last = tr.Key }},
		{Group: func(key any) string { last = key; return "" }},
	} {
		last = nil
		fill(cfg).Add("a")
		want(t, "the callback's last key", last, any("a"))
	}
}

func TestALargeQueuePutsOffNoCallThatEndsAnAwait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := onFakeClock(queue.Config[int]{})
		for i := range large {
			q.AddAfter(i, time.Hour)
		}
		trigger := q.Trigger("t")
		trigger.After(-1, 0, queue.Earliest)
		returned := waiter(func() { want(t, "Await's error", q.Await(t.Context(), -1), nil) })
		q.Add(-2)
		trigger.After(-1, time.Hour, queue.Replace)
		want(t, "Await has returned", returned(), true)
	})
}
