package queue_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

var vigils = flag.Int("vigils", 320, "how many random runs to watch for a lost wake-up")

// A vigil is a queue with blocked workers, and what Observe has told of it. Any call of the queue
// could make up for a lost wake-up, so none is made to judge it.
type vigil struct {
	q       *queue.Queue[string]
	r       *rand.Rand
	pace    *rate.Limiter
	limits  map[string]queue.Limits
	limiter nextDelay

	measured, gated, replace, interrupts, slow bool

	workers        []worker
	awaiters       []*awaiter
	running        []*vigilRun
	ended          []*vigilRun // since the last complaint
	lastFailed     string
	retries        map[string]time.Time // the last that was armed, unless it was dropped
	succeeded      map[string]int       // the number of the key's last run that did
	keys           int
	paused, closed bool
	pausedUntil    map[string]time.Time

	mu        sync.Mutex
	ready     map[string]int       // by group
	runs      map[string]int       // by group
	deadlines map[string]time.Time // of the keys that are not Ready yet
	states    map[string]queue.State
	handOuts  map[string]int
}

// A nextDelay is a Limiter that gives the delay which the test has chosen.
type nextDelay struct{ d time.Duration }

func (l *nextDelay) When(string) time.Duration { return l.d }
func (*nextDelay) Forget(string)               {}
func (*nextDelay) NumRequeues(string) int      { return 0 }

const vigilSlowRuns = 2

var vigilGroups = []string{"a", "b", "c"}

// newVigil takes its features from the bits of seed.
func newVigil(t *testing.T, seed uint64) *vigil {
	v := &vigil{
		r: rand.New(rand.NewPCG(seed, 0)), limits: map[string]queue.Limits{}, measured: seed&2 != 0, pausedUntil: map[string]time.Time{},
		ready: map[string]int{}, runs: map[string]int{}, deadlines: map[string]time.Time{},
		retries: map[string]time.Time{}, succeeded: map[string]int{}, states: map[string]queue.State{}, handOuts: map[string]int{},
		gated: seed&32 != 0, replace: seed&64 != 0, interrupts: seed&128 != 0, slow: seed%3 == 0,
	}
	if seed&1 != 0 {
		v.pace = rate.NewLimiter(rate.Every(2*time.Second), 2)
	}
	cfg := config{Observe: v.observe, Pace: v.pace, Limiter: &v.limiter}
	if v.gated {
		cfg.GatedTimers = []string{"poll"}
	}
	if v.replace {
		cfg.RetryPolicy = queue.Replace
	}
	if v.interrupts {
		cfg.Interrupts = []string{"edit"}
	}
	if v.slow {
		cfg.Slow = queue.Slow{After: time.Second, Running: vigilSlowRuns}
	}
	if seed&28 != 0 {
		cfg.Group = func(key string) string { return key[:1] }
		cfg.GroupLimits = func(group string) queue.Limits { return v.limits[group] }
	}
	shared := rate.NewLimiter(rate.Every(4*time.Second), 1)
	for i, group := range vigilGroups {
		var l queue.Limits
		if seed&4 != 0 {
			l.Running = i
		}
		switch seed & 24 {
		case 8:
			l.Pace = rate.NewLimiter(rate.Every(8*time.Second), 1+i)
		case 16:
			l.Pace = shared
		case 24:
			l.Pace = []*rate.Limiter{v.pace, shared, shared}[i]
		}
		v.limits[group] = l
	}
	if v.q = queue.New(cfg); v.measured {
		t.Cleanup(v.q.Measure(func(queue.Sample[string]) {}))
	}
	if cfg.Group == nil {
		v.limits = nil
	}
	return v
}

func (v *vigil) group(key string) string {
	if v.limits == nil {
		return ""
	}
	return key[:1]
}

func (v *vigil) observe(tr queue.Transition[string]) {
	v.mu.Lock()
	defer v.mu.Unlock()
	count := func(state queue.State, n int) {
		if state == queue.Ready {
			v.ready[v.group(tr.Key)] += n
			delete(v.deadlines, tr.Key)
		} else if state > queue.Ready {
			v.runs[v.group(tr.Key)] += n
		}
	}
	count(tr.From, -1)
	count(tr.To, 1)
	if v.states[tr.Key] = tr.To; tr.From == queue.Ready && tr.To == queue.Running {
		v.handOuts[tr.Key]++
	}
}

func (v *vigil) key(n int) string { return vigilGroups[max(n, 0)%len(vigilGroups)] + strconv.Itoa(n) }

// newKey returns a key that will be due in d.
func (v *vigil) newKey(d time.Duration) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.keys += 1 + v.r.IntN(2); !v.closed {
		v.deadlines[v.key(v.keys)] = time.Now().Add(d)
	}
	return v.key(v.keys)
}

func (v *vigil) act() {
	q, group := v.q, v.group(v.key(v.r.IntN(3)))
	switch d := time.Duration(1+v.r.IntN(8)) * time.Second; v.r.IntN(23) {
	case 0, 1, 2, 3:
		v.workers = append(v.workers, startWorker(q))
	case 4:
		if len(v.workers) > 0 {
			v.workers[v.r.IntN(len(v.workers))].cancel()
		}
	case 5:
		q.Trigger("change").WithPriority(v.r.IntN(2)).Add(v.newKey(0))
	case 6:
		q.AddAfter(v.newKey(d), d)
	case 7:
		key := v.newKey(d)
		q.Hold(key, d)
		q.Add(key)
	case 8:
		key := v.key(v.keys - v.r.IntN(3))
		q.Remove(key)
		v.mu.Lock()
		delete(v.deadlines, key)
		v.mu.Unlock()
		delete(v.retries, key)
	case 9, 10, 11, 17:
		v.endRun(d)
	case 12:
		if v.paused = d < 3*time.Second; v.paused {
			q.Pause()
		} else {
			q.Resume()
		}
	case 13:
		q.PauseGroup(group, d-2*time.Second)
		v.pausedUntil[group] = time.Now().Add(d - 2*time.Second)
	case 14:
		if pace := v.limits[group].Pace; pace != nil {
			pace.Allow() // another user of the limiter
		}
	case 15:
		if w, ok := q.TryNext(); ok { // perhaps the key that a worker has been woken for
			v.running = append(v.running, &vigilRun{key: w.Key})
		}
	case 16:
		v.poll(d)
	case 18:
		v.cutBackoffShort()
	case 19, 20:
		v.disturbRun()
	case 21, 22:
		v.await()
	}
}

// poll sets a timer that fires in d. If it is gated, a Hold may keep it back for longer.
func (v *vigil) poll(d time.Duration) {
	var hold time.Duration
	if v.gated {
		hold = time.Duration(v.r.IntN(9)) * time.Second
	}
	key := v.newKey(max(d, hold))
	v.q.Hold(key, hold)
	v.q.Trigger("poll").After(key, d, queue.Earliest)
}

// complaint says what the sleepers, who are all blocked, should have woken for.
func (v *vigil) complaint() string {
	v.workers = slices.DeleteFunc(v.workers, func(w worker) bool {
		result := w.poll()
		if result != blocked && !strings.Contains(result, " ") {
			v.running = append(v.running, &vigilRun{key: result})
		}
		return result != blocked
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	if missed := cmp.Or(v.missedByContexts(), v.missedByAwaiters()); missed != "" {
		return missed
	}
	for key, when := range v.deadlines {
		if (len(v.workers) > 0 || v.measured) && !v.closed && !when.After(time.Now()) {
			return "the deadline of " + key
		}
	}
	dry := func(pace *rate.Limiter) bool { return pace != nil && pace.Tokens() < 1 }
	runs := 0
	for _, n := range v.runs {
		runs += n
	}
	room := !v.slow || runs < vigilSlowRuns // whichever runs and keys are slow
	exhausted := v.closed
	for group, ready := range v.ready {
		if ready == 0 || v.paused || v.pausedUntil[group].After(time.Now()) {
			continue
		}
		exhausted = false
		if l := v.limits[group]; len(v.workers) > 0 && room && !dry(v.pace) && !dry(l.Pace) && (l.Running == 0 || v.runs[group] < l.Running) {
			return "a Ready key of the group " + strconv.Quote(group)
		}
	}
	if exhausted && len(v.workers) > 0 {
		return "the shutdown"
	}
	return ""
}

// Each burst of calls races with the workers that the earlier ones woke. Once all are blocked again, none
// may be asleep while there is a key that it could have. A measured queue keeps time with no worker too.
// Nor may Await or AwaitAll sleep once its keys are served, or a run's context outlive an interrupt.
func TestNoWorkerSleepsWhileAKeyIsReady(t *testing.T) {
	for seed := range uint64(*vigils) {
		synctest.Test(t, func(t *testing.T) {
			v := newVigil(t, seed)
			for step := range 80 {
				for range v.r.IntN(7) {
					v.act()
				}
				if step == 65 {
					v.q.ShutDown()
					v.closed = true
				}
				time.Sleep(time.Duration(v.r.IntN(3)) * time.Second)
				synctest.Wait()
				if missed := v.complaint(); missed != "" {
					t.Errorf("seed %d, step %d, %d blocked workers: nobody woke for %s", seed, step, len(v.workers), missed)
					break
				}
			}
			for _, w := range v.workers {
				w.cancel()
			}
			for _, a := range v.awaiters {
				a.cancel()
			}
		})
	}
}
