package debug

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wakeq/wakeq/internal/roster"
	"github.com/wakeq/wakeq/queue"
)

func TestTheRecordsAgreeWithTheirTableAsKeysComeAndGo(t *testing.T) {
	const history = 50
	q := queue.New(queue.Config[int]{Clock: stoppedClock{}})
	in := newInspector(roster.Of(q), Options[int]{History: history})
	defer q.Measure(in.record)()
	random := rand.New(rand.NewPCG(1, 1))
	var ranLast []int
	for range 40_000 {
		key := random.IntN([]int{3, 80, 4 * maxCounted, 4 * maxCounted}[random.IntN(4)])
		q.Add(key)
		q.Get()
		if random.IntN(5) == 0 {
			q.Finish(key, nil)
		} else {
			q.Finish(key, errors.ErrUnsupported)
		}
		if random.IntN(10) == 0 {
			q.Remove(key)
		}
		ranLast = append(slices.DeleteFunc(ranLast, func(k int) bool { return k == key }), key)
		ranLast = ranLast[max(len(ranLast)-history, 0):]
	}
	if got := slices.Sorted(in.historyKeys()); !slices.Equal(got, slices.Sorted(slices.Values(ranLast))) {
		t.Errorf("the history has %v, and %v ran last", got, ranLast)
	}

	want := map[int32]places{}
	note := func(slot int32, set func(*places)) {
		p := want[slot]
		set(&p)
		want[slot] = p
	}
	for i, c := range in.counter.counts {
		note(c.slot, func(p *places) { p.count = int32(i + 1) })
	}
	for i, f := range in.failing.records {
		note(f.slot, func(p *places) { p.failure = int32(i + 1) })
	}
	for i, past := range in.history.pasts {
		note(past.slot, func(p *places) { p.past = int32(i + 1) })
	}
	if in.keys.Len() != len(want) || len(in.failing.records) < maxFailing-10 {
		t.Errorf("%d keys in the table, %d in the records, and %d failing", in.keys.Len(), len(want), len(in.failing.records))
	}
	for slot, p := range want {
		if *in.places(slot) != p {
			t.Fatalf("slot %d has %v, want %v", slot, *in.places(slot), p)
		}
	}
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time                       { return time.Unix(0, 0) }
func (stoppedClock) After(time.Duration) <-chan time.Time { return nil }
