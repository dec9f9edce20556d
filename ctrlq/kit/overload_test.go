package kit_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/ctrlq/kit"
)

// A rush is a random hour with more work than workers. Its times are drawn to the nanosecond, so nothing falls together.
//
// A key of the first third polls, one of the second fails at times, and one of the last is given delayed adds. So stock
// seldom loses a deadline, and no failing or polling object is edited or deleted, but by a rush's few mishaps.
type rush struct {
	seed                  uint64
	fifo                  bool
	keys, listed, workers int
	takes                 []time.Duration // about so long
	steps                 []step
}

func within(r *rand.Rand, d time.Duration) time.Duration {
	return 1 + time.Duration(r.Int64N(int64(d)))
}

func newRush(seed uint64) rush {
	r := rand.New(rand.NewPCG(seed, 5))
	h := rush{seed: seed, fifo: seed%2 == 1 || oldest, keys: 3 * (3 + r.IntN(20)), workers: 1 + r.IntN(4)}
	h.listed = r.IntN(h.keys + 1)
	h.takes = oneOf(r, []time.Duration{time.Minute}, []time.Duration{20 * time.Millisecond, 5 * time.Second, 40 * time.Second, 4 * time.Minute})
	for at := within(r, taleLength); at < taleLength; at += within(r, taleLength) {
		for key := range h.keys {
			h.steps = append(h.steps, step{at + time.Duration(key), key, "resync", 0})
		}
	}
	for range 100 + r.IntN(300) {
		s := step{within(r, taleLength), r.IntN(h.keys), oneOf(r, "update", "update", "add-low", "add-urgently"), 0}
		if s.key%3 == 2 && r.IntN(2) == 0 {
			s.verb, s.d = oneOf(r, "edit", "add-after", "add-after"), within(r, oneOf(r, time.Second, 5*time.Second))
		}
		h.steps = append(h.steps, s)
	}
	for range oneOf(r, 0, 0, 3) {
		h.steps = append(h.steps, step{within(r, taleLength), r.IntN(h.keys), oneOf(r, "edit", "delete", "add-after", "add-rate-limited"), within(r, 10*time.Minute)})
	}
	slices.SortFunc(h.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return h
}

// A rushing is a rush being played. It is its controller's reconciler and limiter.
type rushing struct {
	rush
	*stage
	mu       sync.Mutex
	trace    []entry
	runs     map[int]uint64
	failures map[int]int
}

func (p *rushing) note(e entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.at = p.now(); e.at < taleLength {
		p.trace = append(p.trace, e)
	}
}

func (p *rushing) Reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	key := keyIn(req.Name)
	p.mu.Lock()
	p.runs[key]++
	r := rand.New(rand.NewPCG(p.seed, uint64(key)<<32+p.runs[key]))
	p.mu.Unlock()
	p.note(entry{key: key, what: "start"})
	sleep(ctx, within(r, oneOf(r, p.takes...)))
	end := entry{key: key, what: "succeeded"}
	if key%3 == 0 {
		result.RequeueAfter = within(r, 20*time.Minute)
	} else if key%3 == 1 && r.IntN(2) == 0 {
		end.what, err = "failed", errDown
	}
	end.d = result.RequeueAfter
	p.note(end)
	return result, err
}

func (p *rushing) When(req reconcile.Request) time.Duration {
	key := keyIn(req.Name)
	p.mu.Lock()
	d := 10*time.Second<<min(p.failures[key], 6) + time.Duration(key)
	p.failures[key]++
	p.mu.Unlock()
	p.note(entry{key: key, what: "counted", d: d})
	return d
}

func (p *rushing) Forget(req reconcile.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.failures, keyIn(req.Name))
}

func (p *rushing) NumRequeues(req reconcile.Request) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failures[keyIn(req.Name)]
}

// play returns the trace of the rush on a route.
func (h rush) play(t *testing.T, r route) (trace []entry) {
	playUnder(t, r.newManager, func(s *stage) {
		p := &rushing{rush: h, stage: s, runs: map[int]uint64{}, failures: map[int]int{}}
		objects := make([]client.Object, h.keys)
		for key := range objects {
			if objects[key] = app(strconv.Itoa(key)); key < h.listed {
				s.listed(objects[key])
				p.trace = append(p.trace, entry{key: key, what: "resync"})
			}
		}
		var q priorityqueue.PriorityQueue[reconcile.Request]
		raw := source.Func(func(_ context.Context, given requests) error {
			q = given.(priorityqueue.PriorityQueue[reconcile.Request])
			return nil
		})
		options, rec := controller.Options{MaxConcurrentReconciles: h.workers, RateLimiter: p}, s.parked(p)
		if r.tune != nil {
			r.tune(&options)
		}
		if r.kitBuilder {
			s.check(kit.ControllerManagedBy(s).For(app("")).WatchesRawSource(raw).WithOptions(options).Complete(rec))
		} else {
			s.check(builder.ControllerManagedBy(s).For(app("")).WatchesRawSource(raw).WithOptions(options).Complete(rec))
		}
		s.start()
		for _, step := range h.steps {
			s.until(step.at)
			p.note(entry{key: step.key, what: step.verb, d: step.d})
			p.take(step, objects[step.key], q)
		}
		s.until(taleLength)
		p.mu.Lock()
		defer p.mu.Unlock()
		trace = slices.Clone(p.trace)
	}, func(o *manager.Options) {
		prioritized, patience := !h.fifo, day // client-go's queue works its backlog off at the end
		o.Controller.UsePriorityQueue, o.GracefulShutdownTimeout = &prioritized, &patience
	})
	return trace
}

func (p *rushing) take(s step, o client.Object, q priorityqueue.PriorityQueue[reconcile.Request]) {
	priority := map[string]int{"add-low": -7, "add-urgently": 100}[s.verb] + int(s.d%3) - int(min(s.d, 1))
	switch opts := (priorityqueue.AddOpts{Priority: &priority}); s.verb {
	case "resync":
		p.resync(o)
	case "update":
		p.update(o)
	case "edit":
		p.update(o, edited)
	case "delete":
		p.delete(o)
	case "add-rate-limited":
		q.AddRateLimited(request(o.GetName()))
	default:
		opts.After = s.d
		q.AddWithOpts(opts, request(o.GetName()))
	}
}

// A stockKey is what the stock queue has for one key, and the deadlines that it has been asked for.
type stockKey struct {
	due, running, failing bool
	timer, requeue        time.Duration // or 0
	delayed               []time.Duration
	missed                time.Duration // when the RequeueAfter came during this run, or 0
	limited               bool          // a handler has asked for a retry, and the limiter has yet to tell its delay
}

// firstException returns when one of the promise's exceptions first applies to a trace of the stock queue, and which.
// It asks no queue of wakeq's.
func firstException(h rush, trace []entry) (at time.Duration, which string) {
	at = taleLength
	except := func(when time.Duration, what string) {
		if when < at {
			at, which = when, what
		}
	}
	keys := make([]stockKey, h.keys)
	for _, e := range append(slices.Clip(trace), entry{at: taleLength}) {
		for key := range keys {
			keys[key].pass(e.at, except)
		}
		k := &keys[e.key]
		arm := func() {
			if (h.fifo || !k.due) && (k.timer == 0 || e.at+e.d < k.timer) {
				k.timer = e.at + e.d
			}
		}
		switch e.what {
		case "":
		case "start":
			k.due, k.running = false, true
		case "add-rate-limited":
			k.limited = true
		case "add-after":
			if h.fifo && k.delayed != nil && slices.Min(k.delayed) != k.timer {
				except(slices.Min(k.delayed), "a lost deadline")
			}
			k.delayed = append(k.delayed, e.at+e.d)
			arm()
		case "counted":
			if k.limited {
				k.delayed = append(k.delayed, e.at+e.d)
			}
			k.failing, k.limited = true, false
			arm()
		case "failed", "succeeded":
			if k.missed > 0 && (e.d == 0 || h.fifo) && !k.due {
				except(k.missed, "a lost deadline")
			}
			k.running, k.missed, k.failing = false, 0, k.failing && e.what == "failed"
			if e.d > 0 && (!h.fifo || k.requeue == 0 || e.at+e.d < k.requeue) {
				k.requeue = e.at + e.d
			} else if e.d > 0 && k.timer != k.requeue {
				except(k.requeue, "a lost deadline") // which is the nearer, and so takes the new one's place
			}
			if e.d > 0 {
				arm()
			}
		default:
			if e.what == "edit" && k.failing || e.what == "delete" && (k.failing || k.running || k.requeue > 0) {
				except(e.at, e.what)
			}
			k.due = true
		}
		if k.due && !h.fifo {
			k.timer = 0
		}
	}
	return at, which
}

// pass lets the time go by. A deadline that finds its key due is served by that run, and so is not lost.
func (k *stockKey) pass(until time.Duration, except func(time.Duration, string)) {
	served := func(at time.Duration) bool { return k.due || k.timer > 0 && k.timer <= at }
	if at := k.requeue; at > 0 && at <= until {
		if k.requeue = 0; !served(at) && k.running {
			k.missed = at
		} else if !served(at) {
			except(at, "a lost deadline")
		}
	}
	for _, at := range k.delayed {
		if at <= until && !served(at) {
			except(at, "a lost deadline")
		}
	}
	if k.delayed = slices.DeleteFunc(k.delayed, func(at time.Duration) bool { return at <= until }); len(k.delayed) == 0 {
		k.delayed = nil
	}
	if k.timer > 0 && k.timer <= until {
		k.timer, k.due = 0, true
	}
}

// startsIn sorts those at the very start, when several workers begin at once.
func startsIn(trace []entry) []entry {
	starts := slices.DeleteFunc(slices.Clone(trace), func(e entry) bool { return e.what != "start" })
	slices.SortStableFunc(starts, func(a, b entry) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key)) })
	return starts
}

// parted returns the time of the first run that two traces do not share.
func parted(ours, stock []entry) time.Duration {
	ours, stock = append(startsIn(ours), entry{at: taleLength}), append(startsIn(stock), entry{at: taleLength})
	i := 0
	for ours[i] == stock[i] && ours[i].at < taleLength {
		i++
	}
	return min(ours[i].at, stock[i].at)
}

// leadingUpTo returns what has last happened to the keys that start at a time.
func leadingUpTo(at time.Duration, trace []entry) string {
	var lines []string
	for _, e := range trace {
		if e.at <= at && slices.ContainsFunc(trace, func(s entry) bool { return s.at == at && s.what == "start" && s.key == e.key }) {
			lines = append(lines, fmt.Sprint("  ", e.at, " key ", e.key, " ", e.what, " ", e.d))
		}
	}
	return strings.Join(lines[max(len(lines)-16, 0):], "\n")
}

func TestHoweverBusyTheWorkersAreTheRunsAreStocksUntilAnExceptionAppliesInRandomHours(t *testing.T) {
	bare := route{name: "NewQueue", newManager: stockManager, tune: func(o *controller.Options) { o.NewQueue = ctrlq.NewQueue[reconcile.Request] }}
	sharing := route{newManager: kitManager(kit.WithQueueConfig(func(string) queueConfig { return queueConfig{Jitter: 0.1} }))}
	var whole, runs, caught int
	exceptions := map[string]int{}
	for seed := *firstTale; seed < *firstTale+*tales && !t.Failed(); seed++ {
		h := newRush(seed)
		stock := h.play(t, onStock)
		until, which := firstException(h, stock)
		exceptions[fmt.Sprint(which, map[bool]string{true: ", FIFO"}[h.fifo])]++
		for _, r := range append(slices.Clip(onRoutes), bare) {
			if r.tune != nil && h.fifo {
				continue // it stands in for the priority queue
			}
			ours := h.play(t, r)
			if at := parted(ours, stock); at < until {
				t.Errorf("-tale %d, FIFO %t: %s parts from stock at %v, and the first exception is at %v: %s\nthe kit:\n%s\nstock:\n%s",
					seed, h.fifo, r.name, at, until, which, leadingUpTo(at, ours), leadingUpTo(at, stock))
			}
		}
		if until == taleLength {
			whole++
		}
		runs += len(slices.DeleteFunc(startsIn(stock), func(e entry) bool { return e.at >= until }))
		if !h.fifo && caught == 0 && parted(h.play(t, sharing), stock) < until {
			caught++ // a queue that gives lower levels a share must not pass
		}
	}
	if t.Logf("%d runs were compared; the first exceptions were %v", runs, exceptions); whole < int(*tales)/5 || caught == 0 && !oldest {
		t.Errorf("only %d hours had no exception, and another order was caught %d times", whole, caught)
	}
}
