package main

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	clientgo "k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// A peer is client-go's or controller-runtime's queue, with the priorities that it has.
type peer struct {
	clientgo.TypedRateLimitingInterface[object]
	get   func() (key object, priority int, shutdown bool)
	add   func(key object, after time.Duration, priority int)
	retry func(key object, priority int)
}

// newClientGo has the backoff of the other two. Its default adds a bucket that all
// keys share, through which one tenant's failures would delay another's retries.
func newClientGo() peer {
	q := clientgo.NewTypedRateLimitingQueue(
		clientgo.NewTypedItemExponentialFailureRateLimiter[object](5*time.Millisecond, 1000*time.Second))
	return peer{
		TypedRateLimitingInterface: q,
		get: func() (object, int, bool) {
			key, shutdown := q.Get()
			return key, 0, shutdown
		},
		add:   func(key object, after time.Duration, _ int) { q.AddAfter(key, after) },
		retry: func(key object, _ int) { q.AddRateLimited(key) },
	}
}

func newControllerRuntime() peer {
	q := priorityqueue.New[object]("")
	return peer{
		TypedRateLimitingInterface: q,
		get:                        q.GetWithPriority,
		add: func(key object, after time.Duration, priority int) {
			q.AddWithOpts(priorityqueue.AddOpts{After: after, Priority: &priority}, key)
		},
		retry: func(key object, priority int) {
			q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true, Priority: &priority}, key)
		},
	}
}

// work arms the first polls, and starts the workers.
func (q peer) work(d *day, run func(key object, priority int)) {
	for _, key := range d.keys {
		q.add(key, time.Until(d.nextPoll(key)), pollPriority)
	}
	for range workers {
		go func() {
			for key, priority, shutdown := q.get(); !shutdown; key, priority, shutdown = q.get() {
				d.read(key)
				run(key, priority)
				q.Done(key)
			}
		}()
	}
}

// reconcile sets the next poll again after each success, so that none is lost.
// After a failure the retry stands in for it.
func (q peer) reconcile(d *day, key object, priority int) error {
	next := d.nextPoll(key)
	if err := d.call(key); err != nil {
		q.retry(key, priority)
		return err
	}
	q.Forget(key)
	q.add(key, time.Until(next), pollPriority)
	return nil
}

// unguarded is the usual worker loop, with no defence but the backoff.
func unguarded(build func() peer) controller {
	return func(d *day) (func(object), func()) {
		q := build()
		q.work(d, func(key object, priority int) { _ = q.reconcile(d, key, priority) })
		return q.Add, q.ShutDown
	}
}

// guarded gives a peer each of wakeq's defences, as a skilled user would build it. These
// queues cannot keep a key back, so a worker takes it and then finds that it may not start:
//
//   - Of a banned tenant, it is put back until the ban ends.
//   - Over the quota, it reserves a token and is put back until that is good.
//   - Over the tenant's cap, it is parked in a list, and added again when one of the
//     tenant's runs ends. Putting it back for a while would cost more runs and more delay.
//
// Against loops, the event handler has a token bucket for each key. No worker ever sleeps.
func guarded(build func() peer) controller {
	return func(d *day) (func(object), func()) {
		g := &guard{q: build(), pace: newPace(), tokens: map[object]time.Time{}, throttles: map[object]*throttle{}}
		g.q.work(d, func(key object, priority int) {
			if g.admit(key, priority) {
				g.release(key, g.q.reconcile(d, key, priority))
			}
		})
		return g.event, g.q.ShutDown
	}
}

type guard struct {
	q peer

	mu        sync.Mutex
	tenants   [tenants]tenantState
	pace      *rate.Limiter
	tokens    map[object]time.Time // when each token that is reserved from pace is good
	throttles map[object]*throttle
}

type tenantState struct {
	running     int
	parked      []parkedKey
	bannedUntil time.Time
}

type parkedKey struct {
	key      object
	priority int
}

type throttle struct {
	bucket *rate.Limiter
	opens  time.Time // events until then share one token, and so run up no debt
}

func (g *guard) event(key object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.throttles[key]
	if t == nil {
		t = &throttle{bucket: rate.NewLimiter(rate.Every(throttleEvery), throttleBurst)}
		g.throttles[key] = t
	}
	if now := time.Now(); !t.opens.After(now) {
		t.opens = now.Add(t.bucket.Reserve().Delay())
	}
	g.q.add(key, time.Until(t.opens), 0)
}

// admit reports whether key may start. If not, it sees to it that the key comes back.
func (g *guard) admit(key object, priority int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &g.tenants[key.tenant]
	wait := time.Until(t.bannedUntil)
	if wait <= 0 && key.tenant == overQuota {
		if _, reserved := g.tokens[key]; !reserved {
			g.tokens[key] = time.Now().Add(g.pace.Reserve().Delay())
		}
		wait = time.Until(g.tokens[key])
	}
	if wait > 0 {
		g.q.add(key, wait, priority)
		g.unpark(t)
		return false
	}
	if i := slices.IndexFunc(t.parked, func(p parkedKey) bool { return p.key == key }); i >= 0 {
		priority = max(priority, t.parked[i].priority)
		if t.running == tenantRuns {
			t.parked[i].priority = priority
			return false
		}
		t.parked = slices.Delete(t.parked, i, i+1)
	}
	if t.running == tenantRuns {
		t.parked = append(t.parked, parkedKey{key, priority})
		return false
	}
	t.running++
	delete(g.tokens, key)
	return true
}

func (g *guard) release(key object, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &g.tenants[key.tenant]
	if ban, ok := errors.AsType[retryAfter](err); ok {
		t.bannedUntil = time.Now().Add(time.Duration(ban))
	}
	t.running--
	g.unpark(t)
}

// unpark adds the first of the tenant's most urgent parked keys again, if there is room for it.
func (g *guard) unpark(t *tenantState) {
	if len(t.parked) == 0 || t.running == tenantRuns {
		return
	}
	next := slices.MaxFunc(t.parked, func(a, b parkedKey) int { return cmp.Compare(a.priority, b.priority) })
	t.parked = slices.DeleteFunc(t.parked, func(p parkedKey) bool { return p == next })
	g.q.add(next.key, 0, next.priority)
}
