package queue_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/queue"
)

// Module ctrlq compares this order with the real one. These tests are of a naive twin, and of what that queue does not have.

func inStockOrder(cfg config) (*queue.Queue[string], func(time.Duration)) {
	q, clock := onFakeClock(cfg)
	hook.Of(q).OrderAsStock()
	return q, clock.Step
}

// serveAll returns the keys that can be handed out, each with its priority unless that is 0.
func serveAll(q *queue.Queue[string]) string {
	var served []string
	for w, ok := q.TryNext(); ok; w, ok = q.TryNext() {
		served = append(served, strings.TrimSuffix(fmt.Sprint(w.Key, ":", w.Priority), ":0"))
		q.Done(w.Key)
	}
	return strings.Join(served, " ")
}

// A line has one entry for each key, into which it merges every request.
type line struct {
	entries []*lineEntry // in the order of their numbers
	now     time.Duration
}

type lineEntry struct {
	key      string
	priority int
	at       time.Duration
}

func (l *line) sendBack(e *lineEntry) {
	l.entries = append(slices.DeleteFunc(l.entries, func(other *lineEntry) bool { return other == e }), e)
}

func (l *line) request(key string, priority int, delay time.Duration) {
	i := slices.IndexFunc(l.entries, func(e *lineEntry) bool { return e.key == key })
	if i < 0 {
		l.entries = append(l.entries, &lineEntry{key, priority, l.now + delay})
		return
	}
	e := l.entries[i]
	if e.at = min(e.at, l.now+delay); priority > e.priority {
		e.priority = priority
		l.sendBack(e)
	}
}

func (l *line) step() {
	l.now += time.Second
	for _, e := range slices.Clone(l.entries) {
		if e.at == l.now {
			l.sendBack(e)
		}
	}
}

func (l *line) take() (first lineEntry) {
	for _, e := range l.entries {
		if e.at <= l.now && (first.key == "" || e.priority > first.priority) {
			first = *e
		}
	}
	l.entries = slices.DeleteFunc(l.entries, func(e *lineEntry) bool { return e.key == first.key })
	return first
}

func TestInStockOrderKeysComeAsFromALineWithOneEntryForEach(t *testing.T) {
	r, names := rand.New(rand.NewPCG(1, 2)), []string{"one", "other"}
	q, step := inStockOrder(config{})
	var naive line
	for i := range 10_000 {
		switch op := r.IntN(10); {
		case op < 6:
			key, priority, delay := fmt.Sprint(r.IntN(30)), r.IntN(3)-1, time.Duration(max(r.IntN(8)-2, 0))*time.Second
			q.Trigger(names[r.IntN(2)]).WithPriority(priority).After(key, delay, queue.Earliest)
			naive.request(key, priority, delay)
		case op < 7:
			step(time.Second)
			q.Len()
			naive.step()
		default:
			w, _ := q.TryNext()
			first := naive.take()
			want(t, fmt.Sprint("call ", i), fmt.Sprint(w.Key, ":", w.Priority), fmt.Sprint(first.key, ":", first.priority))
			for _, name := range names { // as the line has lost them
				q.Trigger(name).Cancel(w.Key)
			}
			q.Done(w.Key)
		}
	}
}

func TestInStockOrderAnEventKeepsThePlaceOfADeadlineWithinItsGroup(t *testing.T) {
	q, _ := inStockOrder(config{Group: tenant})
	q.AddAfter("a/quiet", time.Hour)
	for _, key := range []string{"a/1", "b/1", "a/2", "b/2", "a/quiet"} {
		q.Add(key)
	}
	want(t, "the order", serveAll(q), "a/quiet b/1 a/1 b/2 a/2")
}

func TestInStockOrderTheRunOfALostDeadlineLeavesTheNextItsPlace(t *testing.T) {
	q, step := inStockOrder(config{})
	q.Trigger("lost").WithPriority(-1).After("k", time.Second, queue.Earliest)
	q.Add("k")
	want(t, "the event's run", serveAll(q), "k")
	q.AddAfter("k", time.Hour)
	q.Add("earlier")
	step(time.Second)
	want(t, "the lost deadline's run", serveAll(q), "earlier k:-1")
	q.Add("other")
	q.Trigger("resync").WithPriority(-100).Add("k")
	want(t, "the next event's run", serveAll(q), "k other")
}

func TestInStockOrderADeadlineThatWasTakenBackLeavesNoPlace(t *testing.T) {
	q, _ := inStockOrder(config{})
	q.Trigger("poll").Every("k", time.Hour)
	q.Trigger("check").WithPriority(5).After("k", time.Hour, queue.Earliest)
	q.Trigger("check").Cancel("k")
	q.Add("other")
	q.Add("k")
	want(t, "the order", serveAll(q), "other k")
}

func TestInStockOrderAMassExpiryIsServedByPriority(t *testing.T) {
	q, step := inStockOrder(config{})
	for i := range 200 {
		q.AddAfter(fmt.Sprint(i), time.Second)
	}
	q.Trigger("after").WithPriority(1).After("urgent", time.Second, queue.Earliest)
	step(time.Second)
	w, _ := q.TryNext()
	want(t, "the first", w.Key, "urgent")
}

func TestLowerLevelsGetNoTurnInStockOrderUntilTurnsAreShared(t *testing.T) {
	q, _ := inStockOrder(config{})
	for _, order := range []string{"0 1 2 3 4 5 6 7 8 low:-1", "0 1 2 3 4 5 6 low:-1 7 8", "0 1 2 3 4 5 6 low:-1 7 8"} {
		q.Trigger("add").WithPriority(-1).Add("low")
		for i := range 9 {
			q.Add(fmt.Sprint(i))
		}
		want(t, "the order", serveAll(q), order)
		hook.Of(q).ShareTurns()
	}
}

func TestACycleInStockOrderAllocatesNothing(t *testing.T) {
	if invariants.Enabled {
		t.Skip("the self-checks allocate")
	}
	q, _ := inStockOrder(config{})
	requeue := q.Trigger("requeue")
	want(t, "the allocations", testing.AllocsPerRun(1000, func() {
		q.Add("k")
		q.Get()
		requeue.After("k", time.Hour, queue.Replace)
		q.Done("k")
	}), 0)
}

// With -tags invariants this also takes the self-checks through every feature, as keys and groups come and go.
func TestInStockOrderEveryEventIsServedWithinTheLimitsAndGates(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 28))
		cfg := config{GatedTimers: []string{"poll"}, Interrupts: []string{"edit"}, RetryPolicy: queue.Policy(r.IntN(2)), BackoffEvents: r.IntN(3) == 0}
		if r.IntN(3) > 0 {
			cfg.Group, cfg.GroupLimits = tenant, func(string) queue.Limits { return queue.Limits{Running: 2} }
		}
		if r.IntN(2) == 0 {
			cfg.Slow = queue.Slow{After: 2 * time.Second, Running: 3}
		}
		if r.IntN(3) == 0 {
			cfg.Throttle, cfg.Debounce = queue.Throttle{Every: 5 * time.Second}, queue.Debounce{Quiet: time.Second}
		}
		q, step := inStockOrder(cfg)
		if r.IntN(2) == 0 {
			hook.Of(q).ShareTurns()
		}
		owed, running := map[string]bool{}, []string{}
		for i := range 1500 {
			key := fmt.Sprint(r.IntN(40), "/", r.IntN(4))
			if i%500 > 400 { // few keys stay, so that they and their groups move to other slots
				key = fmt.Sprint("39/", r.IntN(4))
			}
			d, priority := time.Duration(r.IntN(20))*time.Second, []int{0, 0, -100, 1 << 20}[r.IntN(4)]
			switch r.IntN(14) {
			case 0, 1:
				q.Trigger("add").WithPriority(priority).Add(key)
				owed[key] = true
			case 2, 3:
				q.Trigger([]string{"after", "edit", "retry"}[r.IntN(3)]).WithPriority(priority).After(key, d, queue.Policy(r.IntN(2)))
			case 4:
				q.Trigger("poll").WithPriority(priority).Every(key, 10*d)
			case 5:
				q.Hold(key, d)
			case 6:
				q.PauseGroup(tenant(key), d)
			case 7:
				q.Remove(key)
				delete(owed, key)
			case 8:
				step(d / 10)
			case 9, 10, 11:
				if w, ok := q.TryNext(); ok {
					running = append(running, w.Key)
					delete(owed, w.Key)
				}
			default:
				if len(running) > 0 {
					q.Finish(running[0], []error{nil, nil, errFailed}[r.IntN(3)])
					running = running[1:]
				}
			}
			for _, g := range q.Groups() {
				if cfg.Group != nil && g.Running > 2 {
					t.Fatalf("seed %d: a group is over its cap: %v", seed, g)
				}
			}
		}
		for _, key := range running {
			q.Done(key)
		}
		step(time.Hour)
		for w, ok := q.TryNext(); ok; w, ok = q.TryNext() {
			delete(owed, w.Key)
			q.Remove(w.Key)
			q.Done(w.Key)
		}
		if len(owed) > 0 || q.Len() > 0 {
			t.Errorf("seed %d: %d keys are Ready, and the events of %v are unserved", seed, q.Len(), owed)
		}
	}
}
