package kit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A tale is a random hour in the life of a controller of Deployments, which also watches Secrets.
// Its times have odd nanoseconds, so that no two things happen at once by chance.
type tale struct {
	fifo    bool
	workers int
	listed  int // how many of the objects are there at the start
	backoff backoff

	refused    string           // the events that For's predicate refuses
	echo       string           // those for which a second watch of Deployments adds the key after ten minutes
	lags       [3]time.Duration // that For, that watch and the Secrets' take over each event
	goneIsDown bool             // the reconciler fails if it finds no object

	steps []step
}

const (
	taleKeys   = 3
	taleStart  = time.Second // of the workers
	taleLength = time.Hour
)

// A step changes an object, or from its time on what its runs do.
type step struct {
	at   time.Duration
	key  int
	verb string
	d    time.Duration
}

var (
	changes  = []string{"create", "create", "update", "update", "update", "edit", "edit", "delete", "replace", "resync"}
	handlers = []string{"add", "add", "add-urgently", "add-after", "add-rate-limited"}
	answers  = []string{"succeed", "poll", "poll", "requeue-once", "requeue-once", "deadline-once", "take"}
	failures = []string{"fail", "fail", "fail", "fail", "fail-with-requeue-after", "requeue", "panic", "terminal"}
)

// A backoff is the delays of a key's retries. The last repeats.
type backoff []time.Duration

func (b backoff) delay(earlierFailures int) time.Duration { return b[min(earlierFailures, len(b)-1)] }

func doubling(d, limit time.Duration) (b backoff) {
	for ; d < limit; d *= 2 {
		b = append(b, d)
	}
	return append(b, limit)
}

var backoffs = []backoff{
	doubling(5*time.Millisecond, 1000*time.Second), doubling(5*time.Millisecond, 1000*time.Second),
	doubling(time.Second, 7*time.Minute), doubling(time.Minute, time.Hour), {time.Second, time.Second, time.Second, 5 * time.Minute},
}

func oneOf[T any](r *rand.Rand, all ...T) T { return all[r.IntN(len(all))] }

func newTale(seed uint64) tale {
	r := rand.New(rand.NewPCG(seed, 0))
	about := func(ds ...time.Duration) time.Duration {
		d := oneOf(r, ds...)
		return d/2 + time.Duration(r.Int64N(int64(d)))
	}
	t := tale{
		fifo: seed%2 == 1, workers: oneOf(r, 1, 2, taleKeys, taleKeys, taleKeys), listed: r.IntN(taleKeys + 1), backoff: oneOf(r, backoffs...),
		refused: oneOf(r, "", "", "", "create", "delete", "update", "create delete"), echo: oneOf(r, "", "", "create", "delete", "create delete"),
		goneIsDown: r.IntN(8) == 0,
	}
	for i := range t.lags {
		t.lags[i] = about(time.Millisecond, time.Millisecond, 300*time.Millisecond)
	}
	for key := range taleKeys {
		t.steps = append(t.steps, step{0, key, oneOf(r, answers...), about(time.Minute, 10*time.Minute)})
		for range r.IntN(3) {
			from := about(2*time.Minute, 20*time.Minute)
			until := from + about(time.Second, time.Minute, 15*time.Minute)
			t.steps = append(t.steps, step{from, key, oneOf(r, failures...), about(time.Minute)}, step{until, key, "recover", 0})
		}
		for range 2 + r.IntN(5) {
			at := 2*taleStart + time.Duration(r.Int64N(int64(45*time.Minute)))
			for range oneOf(r, 1, 1, 2, 4, 10) {
				at += about(50*time.Millisecond, time.Second, 30*time.Second)
				verbs := oneOf(r, changes, changes, changes, handlers, handlers, answers)
				t.steps = append(t.steps, step{at, key, oneOf(r, verbs...), about(10*time.Second, 3*time.Minute, 15*time.Minute)})
			}
		}
	}
	slices.SortStableFunc(t.steps, func(a, b step) int { return int(a.at - b.at) })
	return t
}

// shortened returns a tale with as little as possible of t for which fails still holds.
func (t tale) shortened(fails func(tale) bool) tale {
	for shorter := true; shorter; {
		shorter = false
		for i := len(t.steps) - 1; i >= 0; i-- {
			less := t
			less.steps = slices.Delete(slices.Clone(t.steps), i, i+1)
			if fails(less) {
				t, shorter = less, true
			}
		}
	}
	for _, simplify := range []func(*tale){
		func(t *tale) { t.refused = "" }, func(t *tale) { t.echo = "" },
		func(t *tale) { t.goneIsDown = false }, func(t *tale) { t.workers = taleKeys }, func(t *tale) { t.listed = 0 },
	} {
		less := t
		simplify(&less)
		if fails(less) {
			t = less
		}
	}
	return t
}

func (t tale) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "FIFO %t; %d workers; %d listed; retries after %v to %v; For refuses %q; a second watch delays %q; lags %v; NotFound fails %t\n",
		t.fifo, t.workers, t.listed, t.backoff[0], t.backoff.delay(99), t.refused, t.echo, t.lags, t.goneIsDown)
	for _, s := range t.steps {
		fmt.Fprintf(&b, "%14v  key %d  %s", s.at.Round(time.Millisecond), s.key, s.verb)
		if slices.Contains([]string{"add-after", "poll", "requeue-once", "deadline-once", "take"}, s.verb) {
			fmt.Fprint(&b, " ", s.span().Round(time.Millisecond))
		}
		b.WriteString("\n")
	}
	return b.String()
}

// span returns the duration that the step's verb takes.
func (s step) span() time.Duration {
	if s.verb == "take" {
		return s.d / 30
	}
	return s.d
}
