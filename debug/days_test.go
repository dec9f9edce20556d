package debug_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
)

// A day is a client-go controller with real workers on virtual time, and healthy keys that get events and polls.
type day struct {
	rig[string]
	ctx     context.Context
	random  *rand.Rand // for the test's own goroutine
	config  queue.Config[string]
	workers int
	keys    []string              // that are added at the start
	sync    func(key string) bool // runs those, and reports whether that has gone well
	late    bool                  // a worker calls Done before AddRateLimited
	wg      sync.WaitGroup
}

func (d *day) between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.random.Int64N(int64(high-low)))
}

func (d *day) take(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-d.ctx.Done():
		return false
	}
}

// broken makes n keys that sync runs.
func (d *day) broken(n int, sync func(key string) bool) {
	for i := range n {
		d.keys = append(d.keys, fmt.Sprint("bad/", i))
	}
	d.sync = sync
}

func (d *day) work() {
	for w, err := d.Next(d.ctx); err == nil; w, err = d.Next(d.ctx) {
		ok := true
		if namespace(w.Key) == "bad" {
			ok = d.sync(w.Key)
		} else {
			d.take(100 * time.Millisecond)
			d.AddAfter(w.Key, 45*time.Second)
		}
		end := []func(string){d.AddRateLimited, d.Done}
		if ok {
			end[0] = d.Forget
		}
		if d.late {
			slices.Reverse(end)
		}
		end[0](w.Key)
		end[1](w.Key)
	}
}

// playDay sets a day up, lets it get going, and then asks for the verdict at random times.
func playDay(t *testing.T, seed uint64, setUp func(*day), check func(d *day, kinds []string)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		d := &day{ctx: ctx, random: rand.New(rand.NewPCG(seed, 1)), config: queue.Config[string]{Group: namespace}}
		d.workers, d.late = 1+d.random.IntN(4), d.random.IntN(2) == 0
		setUp(d)
		d.rig = rig[string]{Queue: queue.New(d.config), t: t, h: new(debug.Handler)}
		defer debug.Register(d.h, "q", d.Queue, debug.Options[string]{History: d.random.IntN(2)})()
		defer d.wg.Wait()
		defer cancel()
		for _, key := range d.keys {
			d.Add(key)
		}
		for range d.workers {
			d.wg.Go(d.work)
		}
		events := rand.New(rand.NewPCG(seed, 2))
		d.wg.Go(func() {
			for d.take(time.Duration(events.Int64N(int64(3 * time.Second)))) {
				// Some events come in a burst, and so during their key's run.
				key, add := fmt.Sprint("good/", events.IntN(30)), []func(string){d.Add, d.AddRateLimited}[events.IntN(2)]
				for range 1 + events.IntN(3) {
					add(key)
					d.take(40 * time.Millisecond)
				}
			}
		})
		time.Sleep(4 * time.Minute)
		for range 1 + scaled(3) {
			time.Sleep(d.between(0, 20*time.Second))
			synctest.Wait()
			check(d, strings.Fields(strings.Trim(d.kinds(), "[]")))
		}
	})
}

func TestRandomGoodDaysAreGreen(t *testing.T) {
	for seed := range scaled(16) {
		playDay(t, seed, func(d *day) {
			d.config.Pace = []*rate.Limiter{nil, rate.NewLimiter(20, 1)}[d.random.IntN(2)]
			switch poll := d.between(4*time.Second, 20*time.Second); seed % 4 {
			case 1: // a few keys poll often
				d.broken(5, func(key string) bool { d.AddAfter(key, poll); return true })
			case 2: // one key is slow, and leaves a worker to the others
				d.workers++
				d.broken(1, func(key string) bool { d.take(40 * time.Second); d.AddAfter(key, poll); return true })
			case 3: // a resync of quick keys keeps the others waiting for up to 40s
				d.broken(100*d.workers, func(key string) bool { d.take(400 * time.Millisecond); d.AddAfter(key, 3*time.Minute); return true })
			}
		}, func(_ *day, kinds []string) {
			if len(kinds) > 0 {
				t.Errorf("seed %d: %v", seed, kinds)
			}
		})
	}
}

func TestRandomBadDaysNameWhatIsBroken(t *testing.T) {
	// Others drain a shared pace, with no gap in which it has a token.
	shared := func(d *day) {
		d.config.Pace = rate.NewLimiter(2, 1)
		d.wg.Go(func() {
			for d.config.Pace.Wait(d.ctx) == nil { //nolint:revive // the condition does the work
			}
		})
	}
	for name, c := range map[string]struct {
		setUp     func(*day)
		kind, may string // what must be found, and what may follow from it
	}{
		"keys loop slowly on few workers": {func(d *day) {
			length, delay := d.between(100*time.Millisecond, 400*time.Millisecond), []time.Duration{0, 20 * time.Millisecond}[d.random.IntN(2)]
			d.workers = 1
			d.broken(60, func(key string) bool { d.take(length); d.AddAfter(key, delay); return true })
		}, "loop", "loops"},
		"one long run sets itself off": {func(d *day) {
			length := d.between(2500*time.Millisecond, 30*time.Second)
			d.workers++
			d.broken(1, func(key string) bool { d.Add(key); return d.take(length) })
		}, "loop", ""},
		"keys fail": {func(d *day) { d.broken(1+d.random.IntN(20), func(string) bool { return false }) }, "failing", ""},
		"a run hangs": {func(d *day) {
			d.workers++
			d.broken(1, func(string) bool { return d.take(time.Hour) })
		}, "stuck", ""},
		"every run is interrupted": {func(d *day) {
			length := d.between(3*time.Second, 40*time.Second)
			d.workers, d.config.Interrupts = d.workers+1, []string{"edit"}
			d.broken(1, func(key string) bool { d.take(length); d.Trigger("edit").Add(key); return false })
		}, "interrupted", ""},
		"timeouts take every worker": {func(d *day) {
			length := d.between(25*time.Second, 35*time.Second)
			d.broken(d.workers, func(key string) bool { d.take(length); d.AddAfter(key, 10*time.Second); return true })
		}, "workers", ""},
		"timeouts take every worker but the further ones, as they are not yet slow": {func(d *day) {
			d.config.Slow = queue.Slow{After: time.Minute, Running: d.workers}
			d.broken(d.workers, func(key string) bool { d.take(30 * time.Second); d.AddAfter(key, 10*time.Second); return true })
			d.workers += 2
		}, "workers", ""},
		"too few workers, beside further ones and a pace that is no hindrance": {func(d *day) {
			d.config.Slow, d.config.Pace = queue.Slow{After: time.Minute, Running: d.workers}, rate.NewLimiter(100, 10)
			d.broken(500*d.workers, func(string) bool { return d.take(time.Second) })
			d.workers += 2
		}, "backlog", ""},
		"the workers hang, under a shared pace": {func(d *day) {
			shared(d)
			d.broken(d.workers, func(string) bool { return d.take(time.Hour) })
		}, "stalled", "stuck"},
		"there are no workers, under a shared pace": {func(d *day) { shared(d); d.workers = 0 }, "stalled", ""},
		"a shared pace is too low": {func(d *day) {
			shared(d)
			d.broken(1000, func(string) bool { return true })
		}, "pace", ""},
		"a tenant's pace is too low": {func(d *day) {
			d.config.GroupLimits = func(group string) queue.Limits {
				return map[string]queue.Limits{"bad": {Pace: rate.NewLimiter(2, 1)}}[group]
			}
			d.broken(1000, func(string) bool { return d.take(300 * time.Millisecond) })
		}, "blocked", ""},
	} {
		for seed := range scaled(4) {
			playDay(t, seed, c.setUp, func(_ *day, kinds []string) {
				unexpected := func(kind string) bool { return kind != c.kind && kind != c.may }
				if !slices.Contains(kinds, c.kind) || slices.ContainsFunc(kinds, unexpected) {
					t.Errorf("%s, seed %d: %v", name, seed, kinds)
				}
			})
		}
	}
}
