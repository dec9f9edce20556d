package ordertest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A request is an event handler's.
type request struct {
	at            time.Duration
	key, priority int
	kind          requestKind
	delay         time.Duration
}

type requestKind int

const (
	added requestKind = iota
	edited
	deleted
	delayed
	rateLimited
)

var triggerNames = [...]string{"add", "edit", "delete", "after", "retry"}

// A result is what a run ends with.
type result struct {
	ending   ending
	delay    time.Duration
	priority int
}

type ending int

const (
	succeeds ending = iota
	requeues
	fails
	givesUp
	abandons
)

type handOut struct {
	at            time.Duration
	key, priority int
	extra         bool // it serves only deadlines from before the key's last hand-out
}

func (h handOut) String() string {
	return fmt.Sprintf("key %d at %v with priority %d", h.key, h.at, h.priority)
}

// A story is an hour with more work than workers. Its times are drawn to the nanosecond, so only
// deadlines ever fall together, and nothing depends on Go's scheduler.
type story struct {
	seed          uint64
	keys, workers int
	requests      []request

	// In a lossless story stock loses no deadline: an even key always returns a RequeueAfter, an odd one
	// never does, and a handler's delayed add is due before anything else can happen.
	lossless bool
}

const length = time.Hour

func upTo(r *rand.Rand, d time.Duration) time.Duration { return 1 + time.Duration(r.Int64N(int64(d))) }

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func somePriority(r *rand.Rand) int { return pick(r, 0, 0, 0, 0, -100, -100, 5, 1<<40) }

// someDelay ends on a whole minute in one case of three, so that many deadlines are equal.
func someDelay(r *rand.Rand, now time.Duration) time.Duration {
	d := upTo(r, pick(r, time.Second, time.Minute, 20*time.Minute))
	if r.IntN(3) == 0 {
		d += time.Minute - (now+d)%time.Minute
	}
	return d
}

func newStory(seed uint64, lossless bool) story {
	r := rand.New(rand.NewPCG(seed, 0))
	s := story{seed: seed, keys: 5 + r.IntN(80), workers: 1 + r.IntN(4), lossless: lossless}
	for at := time.Duration(0); at < length; at += upTo(r, length) {
		for i, key := range r.Perm(s.keys) { // the initial list, and then resyncs
			s.requests = append(s.requests, request{at: at + time.Duration(i), key: key, priority: -100})
		}
	}
	for range 50 + r.IntN(400) {
		q := request{at: upTo(r, length), key: r.IntN(s.keys), priority: somePriority(r)}
		switch q.kind = pick(r, added, added, edited, deleted, delayed, rateLimited); {
		case q.kind == deleted:
			q.priority = 0
		case q.kind == delayed && lossless:
			q.delay = 1
		case q.kind == delayed:
			q.delay = someDelay(r, q.at)
		}
		s.requests = append(s.requests, q)
	}
	slices.SortFunc(s.requests, func(a, b request) int { return cmp.Compare(a.at, b.at) })
	return s
}

// run makes the run of a hand-out, which depends on nothing else.
func (s story) run(h handOut) result {
	r := rand.New(rand.NewPCG(s.seed, uint64(h.at)*uint64(s.keys)+uint64(h.key)))
	takes := upTo(r, pick(r, 10*time.Millisecond, time.Second, 20*time.Second, 2*time.Minute))
	time.Sleep(takes)
	res := result{ending: pick(r, succeeds, requeues, requeues, fails, givesUp, abandons), priority: h.priority}
	if s.lossless {
		res.ending = [...]ending{requeues, pick(r, succeeds, fails, fails, givesUp)}[h.key%2]
	}
	if res.ending == requeues {
		res.delay = someDelay(r, h.at+takes)
	}
	if r.IntN(8) == 0 {
		res.priority = somePriority(r)
	}
	return res
}

// play returns the story's hand-outs, by time and key.
func (s story) play(t *testing.T, newQueue func() contender) (all []handOut) {
	synctest.Test(t, func(*testing.T) {
		q, start := newQueue(), time.Now()
		var mu sync.Mutex
		var workers sync.WaitGroup
		for range s.workers {
			workers.Go(func() {
				for h, ok := q.next(); ok; h, ok = q.next() {
					h.at = time.Since(start)
					mu.Lock()
					all = append(all, h)
					mu.Unlock()
					q.end(h.key, s.run(h))
				}
			})
		}
		for _, r := range s.requests {
			time.Sleep(r.at - time.Since(start))
			q.request(r)
		}
		time.Sleep(time.Second / 3) // when no deadline is due
		q.stop()
		workers.Wait()
	})
	slices.SortFunc(all, func(a, b handOut) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key)) })
	return all
}
