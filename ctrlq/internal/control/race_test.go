package control

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// interleave plays a run once for each place where the handler's call could fall
// among the worker's, and gives check the runs that followed.
func interleave(t *testing.T, before func(*rig), worker []step, handler step, check func(at int, runs []string)) {
	for at := range len(worker) + 1 {
		play(t, byDefault, func(r *rig) {
			before(r)
			r.do(slices.Insert(slices.Clone(worker), at, handler))
			check(at, r.rest())
		})
	}
}

func ranAt(runs []string, when string) bool {
	return slices.ContainsFunc(runs, func(run string) bool { return strings.HasPrefix(run, when+" ") })
}

var outcomes = []struct {
	name  string
	calls []step
	due   string // when the worker asks for the next run, or ""
}{
	{"an empty Result", empty, ""},
	{"an error", failure, "1s"},
	{"a terminal error", terminal, ""},
	{"a RequeueAfter", requeueAfter(time.Minute), "1m0s"},
}

func TestNoDeadlineIsLostWhereverAHandlersDelayedAddFalls(t *testing.T) {
	for _, o := range outcomes {
		for _, a := range []Add{
			{After: 30 * time.Second}, {After: time.Hour},
			{After: 30 * time.Second, HasPriority: true}, {After: time.Minute, HasPriority: true}, {After: time.Hour, HasPriority: true},
		} {
			interleave(t, (*rig).begin, o.calls, add(a), func(at int, runs []string) {
				if !ranAt(runs, a.After.String()) || o.due != "" && !ranAt(runs, o.due) {
					t.Errorf("%+v before call %d of %s: the runs were %q", a, at, o.name, runs)
				}
			})
		}
	}
}

func TestNoRetryIsLostWhereverAHandlersRateLimitedAddFalls(t *testing.T) {
	for _, o := range outcomes {
		for _, a := range []Add{{RateLimited: true}, {RateLimited: true, HasPriority: true}} {
			interleave(t, (*rig).begin, o.calls, add(a), func(at int, runs []string) {
				if !ranAt(runs, "1s") || o.due != "" && !ranAt(runs, o.due) {
					t.Errorf("%+v before call %d of %s: the runs were %q", a, at, o.name, runs)
				}
			})
		}
	}
}

func TestNoEventIsLostWhereverItFalls(t *testing.T) {
	for _, o := range outcomes[:3] {
		interleave(t, (*rig).begin, o.calls, add(Add{HasPriority: true}), func(at int, runs []string) {
			if !slices.Equal(runs, []string{"0s add"}) {
				t.Errorf("an event before call %d of %s: the runs were %q", at, o.name, runs)
			}
		})
	}
}

func TestOfTwoPossibleRequeueAftersTheNearerKeepsTheTimerAndAsOnStockTheHigherPriority(t *testing.T) {
	near, far := add(Add{After: time.Second, Priority: 1, HasPriority: true}), add(Add{After: time.Hour, Priority: 2, HasPriority: true})
	for _, calls := range [][]step{{forget, near, far, done}, {forget, far, near, done}} {
		play(t, byDefault, func(r *rig) {
			r.run(calls)
			r.wantRest("1s requeue at 2", "1h0m0s after at 2")
		})
	}
}

func TestAPossibleRequeueAfterThatHasFiredIsNotRetractedByAnother(t *testing.T) {
	play(t, byDefault, func(r *rig) {
		r.run(requeueAfter(time.Second)[:2])
		time.Sleep(time.Second)
		r.do(requeueAfter(time.Second)[1:])
		r.wantRest("1s requeue", "2s after")
	})
}

func TestOfTwoPossibleFailuresTheHigherPriorityWinsAndBothCountAsOnStock(t *testing.T) {
	low, high := add(Add{RateLimited: true, Priority: -1, HasPriority: true}), add(Add{RateLimited: true, Priority: 5, HasPriority: true})
	for _, calls := range [][]step{{low, high, done}, {high, low, done}} {
		play(t, byDefault, func(r *rig) {
			r.run(calls)
			r.wantFailures(2)
			r.wantRest("1s add+retry at 5")
		})
	}
}

func TestOnceTheResultIsKnownNoHandlerCanReplaceARequeueAfter(t *testing.T) {
	before := func(r *rig) {
		r.run(requeueAfter(time.Minute))
		r.told = true
		r.begin()
		returning(reconcile.Result{}, nil)(r)
	}
	interleave(t, before, empty, add(Add{After: time.Hour, HasPriority: true}), func(at int, runs []string) {
		if want := []string{"1m0s requeue", "1h0m0s after"}; !slices.Equal(runs, want) {
			t.Errorf("before call %d the runs were %q, want %q", at, runs, want)
		}
	})
}

func TestTheNearerOfTwoRequeueAftersOutlastsTheNextRuns(t *testing.T) {
	after := func(d time.Duration) step { return func(r *rig) { r.Enqueue(Add{After: d, HasPriority: true}, "k") } }
	for _, two := range [][2]time.Duration{{time.Second, time.Hour}, {time.Hour, time.Second}} {
		play(t, byDefault, func(r *rig) {
			r.run([]step{forget, after(two[0]), after(two[1]), done})
			r.run([]step{forget, after(time.Minute), done})
			r.wantRest("1s add", "1m0s requeue", "1h0m0s after")
		})
	}
}

func TestAnAddOfSeveralKeysIsAHandlers(t *testing.T) {
	play(t, byDefault, func(r *rig) {
		r.run([]step{forget, func(r *rig) { r.Enqueue(Add{After: time.Second, HasPriority: true}, "k", "k") }, done})
		r.wantRest("1s after")
	})
}

// Each key's handler and workers call at the same instants, from their own goroutines.
func TestWorkersAndHandlersOnManyGoroutinesMissNoDeadline(t *testing.T) {
	const keys, rounds = 16, 50
	play(t, byDefault, func(r *rig) {
		var (
			wg      sync.WaitGroup
			mu      sync.Mutex
			ran     = map[string]bool{}
			holders [keys]atomic.Int32
		)
		for w := range uint64(8) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(w, 0))
				for key, shutdown := r.Get(); !shutdown; key, shutdown = r.Get() {
					if holders[key[0]-'a'].Add(1) > 1 {
						t.Errorf("two workers hold %s", key)
					}
					mu.Lock()
					ran[fmt.Sprint(key, time.Since(r.epoch))] = true
					mu.Unlock()
					switch random.IntN(3) {
					case 0:
						r.Forget(key)
						r.Enqueue(Add{After: time.Hour, HasPriority: true}, key)
					case 1:
						r.Enqueue(Add{RateLimited: true, HasPriority: true}, key)
					}
					holders[key[0]-'a'].Add(-1)
					r.Done(key)
				}
			})
		}
		const delay = 1234 * time.Millisecond
		for round := range rounds {
			for k := range keys {
				key := string(rune('a' + k))
				wg.Go(func() {
					r.Enqueue(Add{}, key)
					r.Enqueue(Add{After: delay, HasPriority: true}, key)
					r.Enqueue(Add{}, key)
				})
			}
			time.Sleep(time.Minute)
			mu.Lock()
			for k := range keys {
				if run := fmt.Sprint(string(rune('a'+k)), time.Duration(round)*time.Minute+delay); !ran[run] {
					t.Errorf("no run %s", run)
				}
			}
			mu.Unlock()
		}
		r.ShutDown()
		wg.Wait()
	})
}
