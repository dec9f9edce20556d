//go:build go1.25

package recipes

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// A fleet is a controller that uses every recipe at once, and the world around it.
// Its tenants are named for what happens to them.
type fleet struct {
	start    time.Time
	q        *queue.Queue[string]
	breakers map[string]func(func() error) error

	mu   sync.Mutex
	gone map[string]bool            // keys
	log  map[string][]time.Duration // by "what key"
}

const (
	troubleStart = 10 * time.Minute
	troubleEnd   = 70 * time.Minute
	cleanupAt    = 30 * time.Minute
)

var fleetKeys = slices.Concat(
	keysOf("healthy", 20), keysOf("dead", 20), keysOf("banned", 10), keysOf("removed", 10), keysOf("quota", 100),
	strings.Fields("healthy/deleted dead/deleted banned/deleted odd/rejected1 odd/rejected2 odd/loops odd/edited odd/recreated"),
)

func (f *fleet) now() time.Duration { return time.Since(f.start) }

func (f *fleet) note(what, key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log[what+" "+key] = append(f.log[what+" "+key], f.now())
}

// times returns in order when something happened, from and to, to the keys with a prefix.
func (f *fleet) times(prefix string, from, to time.Duration) (all []time.Duration) {
	for entry, times := range f.log {
		if strings.HasPrefix(entry, prefix) {
			all = append(all, times...)
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(all, func(at time.Duration) bool { return at < from || at >= to })
}

func (f *fleet) exists(key string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.gone[key]
}

func (f *fleet) setGone(gone bool, keys ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, key := range keys {
		f.gone[key] = gone
	}
}

// call is the tenants' servers.
func (f *fleet) call(ctx context.Context, key string) error {
	f.note("call", key)
	trouble := f.now() >= troubleStart && f.now() < troubleEnd
	switch name := tenantOf(key); {
	case trouble && (name == "dead" || name == "removed"):
		return take(ctx, time.Hour)
	case trouble && name == "banned":
		return queue.RetryAfter(troubleEnd-f.now(), errTooManyRequests)
	case strings.HasPrefix(key, "odd/rejected"):
		return errRejected
	case key == "odd/loops":
		time.AfterFunc(time.Second, func() { f.q.Add(key) })
	case key == "odd/edited":
		return take(ctx, 20*time.Second)
	}
	return take(ctx, 100*time.Millisecond)
}

// reconciler has the poll, the cleanup and the cron schedule. The job of a tick comes last, so that
// no later step can fail and have it done again.
func (f *fleet) reconciler(schedule cron.Schedule) reconciler {
	q := f.q
	poll, cleanup, tick := q.Trigger("poll").WithPriority(-1), q.Trigger("cleanup"), q.Trigger("cron")
	do := func(ctx context.Context, what, key string) error {
		err := f.breakers[tenantOf(key)](func() error { return f.call(ctx, key) })
		if err == nil {
			f.note(what, key)
		}
		return err
	}
	return func(ctx context.Context, w queue.Work[string]) error {
		if !f.exists(w.Key) {
			q.Remove(w.Key)
			return nil
		}
		poll.Every(w.Key, time.Minute)
		tick.At(w.Key, schedule.Next(q.Now()), queue.Earliest)
		if strings.HasSuffix(w.Key, "/deleted") {
			if due := f.start.Add(cleanupAt); q.Now().Before(due) {
				cleanup.At(w.Key, due, queue.Replace)
				return nil
			}
			err := do(ctx, "cleanup", w.Key)
			f.setGone(err == nil, w.Key)
			return err
		}
		err := do(ctx, "refresh", w.Key)
		if err == nil && w.Reason.Has("cron") {
			f.note("backup", w.Key)
		}
		return err
	}
}

func TestEveryRecipeInOneController(t *testing.T) {
	const end = 2*time.Hour - time.Second
	synctest.Test(t, func(t *testing.T) {
		quotas := map[string]*rate.Limiter{"quota": rate.NewLimiter(1, 1)}
		q := queue.New(queue.Config[string]{
			Group: tenantOf,
			GroupLimits: func(name string) queue.Limits {
				return queue.Limits{Running: 2, Pace: quotas[name]}
			},
			GatedTimers: []string{"poll"},
			Interrupts:  []string{"edit"},
			Throttle:    queue.Throttle{Every: 30 * time.Second, Burst: 20},
			Slow:        queue.Slow{After: 5 * time.Second, Running: 7},
			Clock:       wallClock{},
		})
		f := &fleet{
			start: time.Now(), q: q, gone: map[string]bool{}, log: map[string][]time.Duration{},
			breakers: map[string]func(func() error) error{},
		}
		for _, name := range strings.Fields("healthy dead banned removed quota odd") {
			f.breakers[name] = newBreaker(name, q)
		}
		report := func(key string, _ error) { f.note("gave up", key) }
		reconcile := f.reconciler(parse(t, "40 * * * *"))

		reconcile = withTimeout(30*time.Second, reconcile)
		reconcile = giveUp(q, report, reconcile)
		reconcile = pauseOnRetryAfter(reconcile, q)

		addAll(q, fleetKeys)
		probe := readiness(t.Context(), q, 5*time.Minute)
		var wg sync.WaitGroup
		at := func(d time.Duration, do func()) { wg.Go(func() { time.Sleep(d); do() }) }
		var readyEarly, readyLater bool
		at(90*time.Second+time.Millisecond, func() { readyEarly = passes(probe) })
		at(3*time.Minute+time.Millisecond, func() { readyLater = passes(probe) })
		at(20*time.Minute, func() {
			f.setGone(true, keysOf("removed", 10)...)
			drop(q, "removed")
		})
		at(21*time.Minute+30*time.Second, func() {
			f.setGone(true, "odd/recreated")
			q.Add("odd/recreated")
		})
		at(25*time.Minute+30*time.Second, func() {
			f.setGone(false, "odd/recreated")
			q.Add("odd/recreated")
		})
		for i := range 10 { // each but the first interrupts a run
			at(15*time.Minute+30*time.Second+time.Duration(i)*time.Second, func() { q.Trigger("edit").Add("odd/edited") })
		}
		at(35*time.Minute+30*time.Second, func() { addAll(q, fleetKeys[:50]) }) // the healthy, the dead and the banned
		at(50*time.Minute+500*time.Millisecond, func() { addAll(q, keysOf("quota", 10)) })

		runs := serve(q, 8, end, reconcile)
		wg.Wait()
		f.mu.Lock()
		defer f.mu.Unlock()

		count := func(what string, from, to time.Duration, least, most int) {
			t.Helper()
			if got := f.times(what, from, to); len(got) < least || len(got) > most {
				t.Errorf("%q from %v to %v: %d times, want %d to %d", what, from, to, len(got), least, most)
			}
		}
		if readyEarly || !readyLater {
			t.Errorf("ready is %v amid the initial list, and %v after it", readyEarly, readyLater)
		}

		// The healthy tenant notices nothing.
		for m := time.Minute; m < end; m += time.Minute {
			count("refresh healthy/0", m, m+5*time.Second, 20, 40)
		}
		count("refresh healthy/0", 35*time.Minute+30*time.Second, 35*time.Minute+32*time.Second, 20, 20)
		count("backup healthy/0", 40*time.Minute, 40*time.Minute+5*time.Second, 20, 20)
		count("cleanup healthy/", cleanupAt, cleanupAt+5*time.Second, 1, 1)

		// The others' servers are spared, and what came due meanwhile is done once, afterwards.
		count("call dead/", troubleStart, troubleEnd, 7, 7+60)
		count("call banned/", troubleStart, troubleEnd, 1, 2)
		for name, keys := range map[string]int{"dead": 20, "banned": 10} {
			count("backup "+name, 0, troubleEnd+2*time.Minute, keys, keys)
			count("cleanup "+name, troubleEnd, troubleEnd+2*time.Minute, 1, 1)
			count("refresh "+name, end-10*time.Minute, end, 10*keys, 10*keys)
		}
		count("cleanup ", 0, end, 3, 3)
		count("call removed/", 20*time.Minute+time.Second, end, 0, 0)
		count("refresh odd/recreated", 21*time.Minute+30*time.Second, 25*time.Minute+30*time.Second, 0, 0)
		count("refresh odd/recreated", 25*time.Minute+30*time.Second, 30*time.Minute, 5, 5)

		// A quota that the polls alone would exceed is used in full, and leaves room for the backups.
		withinQuota(t, runsOf(runs, "quota/"))
		count("call quota/", 0, end, 7190, 7200)
		count("backup quota/", 40*time.Minute, 43*time.Minute, 100, 100)
		count("call quota/00", 50*time.Minute, 50*time.Minute+20*time.Second, 10, 20) // changes pass most polls

		// One tenant's odd keys neither open its breaker nor give up for each other.
		count("gave up odd/rejected", 0, end, 2*115, 2*120)
		count("gave up", 0, end, 0, len(f.times("gave up odd/rejected", 0, end)))
		count("call odd/loops", 0, end, 240, 20+240+2) // the burst, the refills, and two ticks of the schedule
		count("call odd/edited", 15*time.Minute+30*time.Second, 15*time.Minute+40*time.Second, 10, 10)
		count("refresh odd/edited", 15*time.Minute+30*time.Second, 16*time.Minute, 1, 1)
		hot := map[string]bool{}
		for _, r := range runs {
			if r.Hot {
				hot[r.Key] = true
			}
		}
		want(t, slices.Sorted(maps.Keys(hot)), "odd/loops")

		for key, status := range q.All() {
			if f.gone[key] {
				t.Errorf("%s is gone, and left in the queue: %v", key, status)
			}
		}
	})
}
