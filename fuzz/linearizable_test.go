package fuzz

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

const defaultHistories = 100

var histories = flag.Int("histories", defaultHistories, "how many concurrent histories of each kind to check")

const clients, rounds, callsPerRound = 4, 4, 4

// With the clock still while the clients run, every answer must fit one order of
// the calls, and hand-outs must come in the model's order.
func TestConcurrentCallsAreLinearizable(t *testing.T) {
	checkHistories(t, false, "len", "stats", "forget", "numrequeues")
}

// With steps among the calls there may be a backlog of alarms, so any Ready key may
// come next. Len and Stats, which let go of the lock within a backlog, are left out.
// So are failure counts: the Limiter's lock does not order them against the clock.
func TestConcurrentCallsAndClockStepsAreLinearizable(t *testing.T) {
	checkHistories(t, true, "step", "step", "step", "step")
}

func checkHistories(t *testing.T, moving bool, extraVerbs ...string) {
	verbs := append(strings.Fields(`
		add add event event addafter addratelimited after after at every cancel hold remove explain explain
		next next next next next finish finish finish done shuttingdown
		trynext trynext pausegroup await awaitall awaitall pause resume resume context`), extraVerbs...)
	calls, overlaps, seen := 0, 0, map[string]int{}
	for seed := range *histories {
		s := source{data: randomBytes(seed)[2:]}
		c := s.config()
		c.jitter, c.lazy, c.delays = 0, moving, []time.Duration{s.duration()}
		if s.oneIn(3) { // as the first seeds have few groups
			c.group, c.caps, c.paces = true, []groupCap{{"b", 1}}, []groupPace{s.groupPace(c)}
		}
		if seed%2 == 0 {
			c.slow = queue.Slow{After: time.Second, Running: 1}
		}
		if moving && c.suspects() {
			c.slow = queue.Slow{}
		}
		verbs := verbs
		if c.pace.Every > 0 || len(c.paces) > 0 { // a limiter reads the clock afresh, so a step could fall inside a hand-out
			verbs = slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool { return verb == "step" })
		}
		var history []porcupine.Operation
		synctest.Test(t, func(*testing.T) { history = record(c, seed, verbs) })

		slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
		if r := porcupine.CheckOperationsTimeout(specification(c), history, time.Minute); r != porcupine.Ok {
			t.Fatalf("%s: found no order of these calls that explains their answers:\n%v\n%s", r, &c, formatHistory(history))
		}
		tally(seen, c, history)
		for i, o := range history[1:] {
			if calls++; o.Call < history[i].Return && o.ClientId != history[i].ClientId {
				overlaps++
			}
		}
	}
	t.Logf("%d of %d calls began during the one before", overlaps, calls)
	if overlaps == 0 {
		t.Error("the clients never ran at once")
	}
	for feature, n := range seen {
		if n == 0 && *histories >= defaultHistories {
			t.Errorf("no history shows %s at work", feature)
		}
	}
	t.Logf("answers that show a feature at work: %v", seen)
}

// tally counts the answers that show a feature at work.
func tally(seen map[string]int, c config, history []porcupine.Operation) {
	for _, each := range history {
		o := each.Input.(op)
		handOut := strings.HasSuffix(o.verb, "next") && o.want != "none" && o.want != "shutdown"
		group := namespace(o.want)
		for feature, atWork := range map[string]bool{
			"TryNext":        handOut && o.verb == "trynext",
			"Await":          o.verb == "await" && o.want == "waiting",
			"AwaitAll":       o.verb == "awaitall" && o.want == "waiting",
			"Interrupts":     o.verb == "context" && o.want == "interrupted",
			"GatedTimers":    o.verb == "all" && c.gated != nil && gatedFiring.MatchString(o.want),
			"RetryPolicy":    c.replaceRetry && o.failed,
			"Pause":          o.verb == "stats" && strings.HasSuffix(o.want, "paused"),
			"PauseGroup":     o.verb == "groups" && strings.Contains(o.want, "group-pause"),
			"a cap":          o.verb == "groups" && strings.Contains(o.want, "group-running"),
			"a group's pace": o.verb == "groups" && strings.Contains(o.want, "group-pace"),
			"Slow":           o.verb == "stats" && strings.Contains(o.want, "noroom"),
			"a shared pace":  handOut && c.limits(group).Pace.Shared,
		} {
			n := seen[feature]
			if atWork {
				n++
			}
			seen[feature] = n
		}
	}
}

var gatedFiring = regexp.MustCompile(`held \S*(resync|retry)`)

func formatHistory(history []porcupine.Operation) string {
	var b strings.Builder
	for _, o := range history {
		fmt.Fprintf(&b, "client %d, from %3d to %3d: %v\n", o.ClientId, o.Call, o.Return, o.Input)
	}
	return b.String()
}

// A yieldingClock lets other goroutines in, often while the caller has the lock.
type yieldingClock struct{ *stillClock }

func (c yieldingClock) Now() time.Time {
	defer runtime.Gosched()
	return c.stillClock.Now()
}

// firstSteps are of the calls that take two: AddRateLimited asks the Limiter before it locks, and Await
// takes its place before it waits. AwaitAll walks the keys, so it takes a first step for each, in any order.
var firstSteps = map[string]string{"addratelimited": "when", "await": "beginawait", "awaitall": "beginawait"}

// historyStage names every trigger beforehand, as the clients share it.
func historyStage(c config) *stage {
	s := newStage(c)
	s.names.Set("resync", "drain")
	return s
}

// doInHistory is driver.do, but an Await or an AwaitAll gives up once all clients are blocked.
func doInHistory(d *driver, o op) answer {
	ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
	defer cancel()
	switch o.verb {
	case "await":
		err := d.q.Await(ctx, o.key)
		return answer{text: formatOutcome(!errors.Is(err, context.DeadlineExceeded), err)}
	case "awaitall":
		err := d.q.AwaitAll(ctx)
		return answer{text: formatOutcome(!errors.Is(err, context.DeadlineExceeded), err)}
	case "context":
		ctx := d.q.RunContext(context.WithoutCancel(ctx), o.key)
		return answer{text: formatOutcome(ctx.Err() != nil, context.Cause(ctx))}
	}
	return d.do(o)
}

// historyOp returns a client's next call. The key of an AwaitAll is all the keys, with spaces between them.
func historyOp(g *generator, client int, verb string) op {
	if verb == "awaitall" && client != 0 { // the orders of its steps would multiply with those of another's
		verb = "await"
	}
	o := g.op(verb)
	switch {
	case verb == "step":
		o.d = g.span()
	case verb == "awaitall":
		var keys words
		for i := range g.keys {
			keys = append(keys, g.key(i))
		}
		o.key = keys.String()
	case g.config.interrupts != nil && len(g.running) > 0 && g.oneIn(4): // as few calls would otherwise interrupt a run
		o = op{verb: "event", trigger: g.config.interrupts[0], key: pick(&g.source, g.running...)}
	}
	return o
}

// record has the clients call one queue at once. Each op's want is its answer.
func record(c config, seed int, verbs []string) []porcupine.Operation {
	d := newDriver(historyStage(c), func(d *driver, cfg *queue.Config[string]) { cfg.Clock = yieldingClock{d.clock} })
	var (
		ticks atomic.Int64
		logs  [clients][]porcupine.Operation
		gens  [clients]generator
	)
	call := func(client int, o op) (handedOut string) {
		start := ticks.Add(1)
		runtime.Gosched()
		a := doInHistory(d, o)
		o.want, o.line = a.format(&d.names), client
		done := porcupine.Operation{ClientId: client, Input: o, Call: start, Return: ticks.Add(1)}
		logs[client] = append(logs[client], done)
		if first, ok := firstSteps[o.verb]; ok {
			for key := range strings.FieldsSeq(o.key) {
				done.Input = op{verb: first, key: key, line: client}
				logs[client] = append(logs[client], done)
			}
		}
		return a.work.Key
	}
	for i := range gens {
		gens[i] = generator{
			source: source{data: slices.Concat(randomBytes(^seed*clients-i), randomBytes(seed+i))},
			config: c, keys: 2 + seed%3, groups: 2, triggers: []string{"resync", "retry"}, ranks: true, now: epoch,
		}
	}
	for round := range rounds {
		var wg sync.WaitGroup
		for client := range gens {
			wg.Go(func() {
				g := &gens[client]
				for range callsPerRound {
					o := historyOp(g, client, pick(&g.source, verbs...))
					if round == rounds-1 && g.oneIn(20) {
						o = op{verb: "shutdown"}
					}
					g.track(o, call(client, o))
				}
			})
		}
		wg.Wait()
		call(0, op{verb: "step", d: gens[0].span()})
		call(0, op{verb: "stats"})
		call(0, op{verb: "all"})
		call(0, op{verb: "groups"})
		for i := range gens[0].keys {
			call(0, op{verb: "context", key: gens[0].key(i)})
		}
	}
	return slices.Concat(logs[:]...)
}

// A sequential is the model between two calls.
type sequential struct {
	model *model.Model
	asked string // a key for each AddRateLimited that is between its two steps, and #client for each place that an awaiter has taken
	print string
}

func (s *sequential) fingerprint(c config) string {
	if s.print == "" {
		asked := strings.Fields(s.asked)
		slices.Sort(asked)
		s.print = strings.Join(asked, " ") + s.model.Fingerprint(c.lazy)
	}
	return s.print
}

// unordered is what a Status says that need not keep step with a clock that moves: the Limiter's
// count, and a pause whose end is still in the backlog.
var unordered = regexp.MustCompile(` failures=\d+| blocked=(group-[a-z]+|slow)`)

func specification(c config) porcupine.Model {
	stage := historyStage(c)
	return porcupine.Model{
		Init:  func() any { return &sequential{model: stage.newModel()} },
		Equal: func(a, b any) bool { return a.(*sequential).fingerprint(c) == b.(*sequential).fingerprint(c) },
		Step: func(state, input, _ any) (bool, any) {
			last, o := state.(*sequential), input.(op)
			s := &sequential{model: last.model.Clone(), asked: last.asked}
			switch o.verb {
			case "when":
				s.model.When(o.key)
				s.asked += o.key + " "
				return true, s
			case "addratelimited":
				before, after, ok := strings.Cut(s.asked, o.key+" ")
				s.asked = before + after
				s.model.Retry(o.key, c.delays[0])
				return ok, s
			case "beginawait":
				s.model.Await(o.line, o.key)
				s.asked += fmt.Sprint("#", o.line, " ")
				return true, s
			case "await", "awaitall":
				begun := fmt.Sprint("#", o.line, " ")
				ok := strings.Count(s.asked, begun) == len(strings.Fields(o.key))
				s.asked = strings.ReplaceAll(s.asked, begun, "")
				defer s.model.EndAwait(o.line)
				return ok && formatOutcome(s.model.Awaited(o.line)) == o.want, s
			case "context": // takes effect at the call if the context is still open, and otherwise when that ended
				return contextOutcome(s.model.Run(o.key)) == o.want, s
			}
			now := epoch.Add(s.model.Now())
			if o.verb == "step" {
				now = now.Add(o.d)
			}
			key, _, _ := strings.Cut(o.want, " ")
			if key == "none" || key == "shutdown" {
				key = ""
			}
			answer := stage.onModel(s.model, o, now, hints{key: key, anyOrder: c.lazy || s.model.ShuttingDown()}).format(&stage.names)
			if paceIsOpen(s.model, answer) {
				answer, o.want = paceReadings.ReplaceAllString(answer, ""), paceReadings.ReplaceAllString(o.want, "")
			}
			if c.lazy {
				answer, o.want = unordered.ReplaceAllString(answer, ""), unordered.ReplaceAllString(o.want, "")
			}
			return answer == o.want, s
		},
	}
}

func TestAHistoryThatNoOrderExplainsIsRefused(t *testing.T) {
	for calls, legal := range map[string]bool{ // those between two semicolons overlap
		"add a; next -> a add, next -> none":              true,
		"add a; next -> a add, next -> a add":             false,
		"add a, next -> none":                             true,
		"add a; next -> none":                             false,
		"add a, add b; next -> b add":                     true,
		"add a; add b; next -> b add":                     false,
		"addafter a 1s; step 1s, len -> 0":                true,
		"addafter a 1s; step 1s; cancel after a -> false": false,
		"add a; pause, trynext -> a add":                  true,
		"add a; pause; trynext -> a add":                  false,
		"when a, addratelimited a, numrequeues a -> 1":    true,
		"addratelimited a; numrequeues a -> 0; when a":    false,

		"add a, beginawait a, beginawait b, awaitall -> ok":      true,
		"add b; beginawait a, beginawait b, awaitall -> ok":      false,
		"add b; beginawait a, beginawait b, awaitall -> waiting": true,
		"beginawait a, beginawait b, awaitall -> waiting":        false,
		"add a; next -> a add; add a; context a -> interrupted":  false,
	} {
		var history []porcupine.Operation
		for i, group := range strings.Split(calls, ";") {
			for client, text := range strings.Split(group, ",") {
				o, err := parseOp(strings.NewReplacer("when", "forget", "beginawait", "await").Replace(text))
				if err != nil {
					t.Fatal(err)
				}
				if o.verb = strings.Fields(text)[0]; o.verb == "awaitall" {
					o.key = "a b"
				}
				history = append(history, porcupine.Operation{ClientId: client, Input: o, Call: int64(2 * i), Return: int64(2*i + 1)})
			}
		}
		if porcupine.CheckOperations(specification(config{delays: []time.Duration{1}}), history) != legal {
			t.Errorf("%s: want linearizable %t", calls, legal)
		}
	}
}
