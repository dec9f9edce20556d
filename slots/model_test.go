package slots_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/slots"
)

// who is a key of one of two queues.
type who struct{ queue, key int }

type request struct {
	who
	names []string
	held  bool
	since time.Time
}

// A model is the rules at their plainest: one list of requests, in the order in which they came.
type model struct {
	requests []*request
	limits   map[string]int
}

func (m *model) find(w who) *request {
	if i := slices.IndexFunc(m.requests, func(r *request) bool { return r.who == w }); i >= 0 {
		return m.requests[i]
	}
	return nil
}

// fits reports whether each of r's slots has a place beside its holders and earlier waiters.
func (m *model) fits(r *request) bool { return len(m.places(r)) == len(r.names) }

// places returns those of r's slots that have one.
func (m *model) places(r *request) (names []string) {
	for _, name := range r.names {
		n := 0
		for i, other := range m.requests {
			if slices.Contains(other.names, name) && (other.held || i < slices.Index(m.requests, r)) {
				n++
			}
		}
		if n < m.limits[name] {
			names = append(names, name)
		}
	}
	return names
}

func (m *model) release(w who) {
	m.requests = slices.DeleteFunc(m.requests, func(r *request) bool { return r.who == w })
}

// ask is Acquire, or with force Restore.
func (m *model) ask(w who, asked []slots.Slot, force bool) (held, refused bool) {
	limits := map[string]int{}
	for _, slot := range slices.Backward(asked) {
		limits[slot.Name] = max(slot.Limit, 1)
	}
	names, r := slices.Sorted(maps.Keys(limits)), m.find(w)
	holder := r != nil && r.held
	if holder && !force && slices.ContainsFunc(names, func(n string) bool { return !slices.Contains(r.names, n) }) {
		return false, true
	}
	maps.Copy(m.limits, limits)
	if holder && !force {
		return true, false
	}
	if r == nil || !slices.Equal(r.names, names) {
		m.release(w)
		if len(names) == 0 {
			return true, false
		}
		r = &request{who: w, names: names, since: time.Now()}
		m.requests = append(m.requests, r)
	}
	if !r.held && (force || m.fits(r)) {
		r.held, r.since = true, time.Now()
	}
	return r.held, false
}

func (m *model) statuses() map[who]slots.Status {
	all := map[who]slots.Status{}
	for _, r := range m.requests {
		s := slots.Status{Held: r.held, SetAside: !r.held && m.fits(r), Since: r.since}
		if !r.held {
			s.Kept = m.places(r)
		}
		for _, name := range r.names {
			s.Slots = append(s.Slots, slots.Slot{Name: name, Limit: m.limits[name]})
		}
		all[r.who] = s
	}
	return all
}

func TestRandomStoriesFollowTheModel(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(400) {
		synctest.Test(t, func(t *testing.T) { playStory(t, seed, seen) })
	}
	for _, what := range []string{"woken", "taken back", "refused", "collected"} {
		if seen[what] < 100 {
			t.Errorf("the stories have %q only %d times", what, seen[what])
		}
	}
}

func playStory(t *testing.T, seed uint64, seen map[string]int) {
	random := rand.New(rand.NewPCG(seed, 0))
	m, keys, names := &model{limits: map[string]int{}}, 2+random.IntN(5), 1+random.IntN(4)
	var set slots.Set
	var queues [2]*slots.Holders[int]
	woken := map[who]int{}
	for i := range queues {
		queues[i] = slots.NewHolders(&set, func(key int) { woken[who{i, key}]++ })
	}
	var story strings.Builder
	fail := func(format string, args ...any) {
		t.Helper()
		t.Fatalf("seed %d:\n%s%s", seed, &story, fmt.Sprintf(format, args...))
	}

	last := map[who][]slots.Slot{}
	step := func(w who, op int) {
		time.Sleep(time.Millisecond) // so that no offer lapses
		before, h, asked := m.statuses(), queues[w.queue], last[w]
		clear(woken)
		fmt.Fprintln(&story, w, [...]string{"Acquire", "Restore", "Release"}[op], asked)
		switch op {
		case 0:
			got, err := h.Acquire(w.key, asked...)
			want, refused := m.ask(w, asked, false)
			if got != want || (err != nil) != refused || errors.Is(err, slots.ErrHolding) != refused {
				fail("got %v and %v, want %v, refused %v", got, err, want, refused)
			}
			if refused {
				seen["refused"]++
			} else if got && before[w].SetAside {
				seen["collected"]++
			}
		case 1:
			m.ask(w, asked, true)
			if err := h.Restore(w.key, asked...); err != nil {
				fail("%v", err)
			}
		case 2:
			h.Release(w.key)
			m.release(w)
		}

		got, want, wantWoken := map[who]slots.Status{}, m.statuses(), map[who]int{}
		for i, h := range queues {
			for key, status := range h.All() {
				got[who{i, key}] = status
			}
		}
		for other, status := range want {
			if status.SetAside && !before[other].SetAside {
				wantWoken[other] = 1
				seen["woken"]++
			} else if other != w && before[other].SetAside && !status.SetAside {
				seen["taken back"]++
			}
		}
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(h.Explain(w.key), want[w]) || !maps.Equal(woken, wantWoken) {
			fail(" got %v, and woke %v\nwant %v, and %v", got, woken, want, wantWoken)
		}
	}

	for range 150 {
		w := who{random.IntN(2), random.IntN(keys)}
		if last[w] == nil || random.IntN(4) == 0 {
			last[w] = nil
			for range random.IntN(4) {
				name := random.IntN(names)
				slot := slots.Slot{Name: string(rune('a' + name)), Limit: name}
				if random.IntN(10) == 0 {
					slot.Limit = random.IntN(4)
				}
				last[w] = append(last[w], slot)
			}
		}
		step(w, [...]int{0, 0, 0, 0, 0, 0, 1, 2, 2, 2}[random.IntN(10)])
	}

	// Nobody is deadlocked: while any key waits, another holds or has been woken.
	for len(m.requests) > 0 {
		i := slices.IndexFunc(m.requests, func(r *request) bool { return r.held || m.fits(r) })
		if i < 0 {
			fail("every key waits")
		}
		step(m.requests[i].who, 2)
	}
}
