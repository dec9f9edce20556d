package fuzz

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// maxOps bounds a generated script.
const maxOps = 600

// A source turns a fuzzer's bytes into choices. When they run out it chooses the first.
type source struct {
	data []byte
	wild bool // whether to choose extreme values too
}

func (s *source) intn(n int) int {
	if len(s.data) == 0 {
		return 0
	}
	b := s.data[0]
	s.data = s.data[1:]
	return int(b) % n
}

func (s *source) oneIn(n int) bool { return s.intn(n) == n-1 }

func pick[T any](s *source, from ...T) T { return from[s.intn(len(from))] }

// span returns a positive duration. Most are a few seconds, so that times collide.
func (s *source) span() time.Duration {
	if s.wild && s.oneIn(6) {
		return pick(s, 1, 2, model.Never, model.Never-1, model.Never/2, model.Never/2+1, model.Never/10, model.Never/10+1,
			model.Never-time.Second)
	}
	return pick[time.Duration](s, 1e9, 2e9, 3e9, 1e9, 2e9, 4e9, 5e9, 7e9, 10e9, 20e9, 60e9, 5e6, 1e9-1, 1e9+1, 1, 5e8)
}

func (s *source) duration() time.Duration {
	switch s.intn(16) {
	case 13, 14:
		return 0
	case 15:
		return -s.span() - time.Duration(s.intn(2))
	}
	return s.span()
}

func (s *source) priority() int {
	if s.wild && s.oneIn(6) {
		return pick(s, math.MaxInt, math.MinInt, math.MaxInt-1, math.MinInt+1, math.MaxInt32, math.MinInt32, 1<<16, -1<<15)
	}
	return pick(s, 0, 0, 1, -1, 2, 3, -100, 5)
}

func (s *source) config() (c config) {
	on := s.intn(256) // each combination of features is one value of this byte
	feature := func(bit int) bool { return on>>bit&1 == 1 }
	if feature(0) {
		c.debounce.Quiet, c.debounce.Max = s.span(), max(s.duration(), 0)
	}
	if feature(1) {
		c.throttle.Every, c.throttle.Burst, c.throttle.ObserveOnly = s.span(), pick(s, 0, 1, 2, 2, 3, 1, 5, math.MaxInt), s.oneIn(4)
	}
	if feature(2) {
		c.jitter = pick(s, 0.5, 1, 0.01)
	}
	if feature(3) {
		c.pace = pace(s.span()/8, pick(s, 1, 3, 20))
	}
	if feature(4) {
		for range 1 + s.intn(3) {
			c.delays = append(c.delays, s.duration())
		}
	}
	if feature(5) {
		c.replace = pick(s, "a/", "b/")
	}
	c.backoff, c.group = feature(6), feature(7)
	mode := s.intn(6)
	c.observe, c.quiet, c.lazy = s.oneIn(2), mode == 3, mode > 3

	on = s.intn(256) // and of this one
	c.replaceRetry = feature(0)
	if feature(1) {
		c.gated = s.triggerList()
	}
	if feature(2) {
		c.interrupts = s.triggerList()
	}
	if c.group = c.group || feature(3) && feature(4); c.group && feature(5) {
		c.caps = []groupCap{{pick(s, anyGroup, "a", "b"), pick(s, 1, 1, 2, 3)}, {"a", pick(s, 0, -1, 1, 4)}}
	}
	if c.group && feature(6) {
		c.paces, c.fresh = []groupPace{s.groupPace(c), s.groupPace(c)}, feature(7)
	}
	if s.oneIn(3) {
		c.slow = queue.Slow{After: s.span(), Running: pick(s, 1, 1, 2, 3)}
	}
	if c.lazy && c.suspects() {
		c.lazy, c.quiet = false, true
	}
	return c
}

// pace returns one that fills within the range of a Duration, as on x/time v0.3 no other starts full.
func pace(every time.Duration, burst int) model.Pace {
	return model.Pace{Every: min(every, model.Never/time.Duration(2*burst)), Burst: burst}
}

func (s *source) triggerList() []string {
	return strings.Split(pick(s, "resync", "resync,retry", "resync,drain,after", "retry", "add,after,retry,resync"), ",")
}

func (s *source) groupPace(c config) groupPace {
	groups := strings.Split(pick(s, "a", anyGroup, "b", anyGroup, "a+b", "a+b+c+d"), "+")
	if c.pace.Burst > 0 && s.oneIn(4) {
		return groupPace{groups, model.Pace{Name: queuePace}}
	}
	return groupPace{groups, pace(s.span()/pick[time.Duration](s, 1, 1, 8), pick(s, 1, 1, 2, 5))}
}

// verbs holds each verb as often as it should be chosen.
var verbs = strings.Fields(`
	add add add event event event event addafter addafter addratelimited addratelimited
	after after after after after at every every cancel cancel hold hold remove
	next next next next trynext trynext trynext trynext trynext finish finish finish finish finish done
	step step step step step step rare rare rare many pausegroup await context`)

var rareVerbs = strings.Fields(`
	forget numrequeues len shuttingdown explain explain all stats measure draining back back back stop
	pause resume resume resume groups awaitall awaitall giveup outcomes move move setpace
	pauseatleast pauseatleast retryafter retryafter retryafter setcap setcap`)

// A generator hears the answers to its calls, to aim the next ones at the keys that are running.
type generator struct {
	source
	config       config
	calls        int
	keys, groups int
	triggers     []string
	ranks        bool // whether to use priorities

	call    func(op) (handedOut string, ok bool)
	stopped bool // a call was not ok
	now     time.Time
	running []string
}

// newGenerator takes a config from any bytes.
func newGenerator(data []byte) *generator {
	g := &generator{source: source{data: data}, now: epoch}
	g.wild, g.ranks = g.oneIn(3), !g.oneIn(4)
	g.config = g.source.config()
	g.keys, g.groups = pick(&g.source, 1, 2, 3, 3, 5, 12, 24, 70), pick(&g.source, 2, 3, 4, 26)
	g.triggers = []string{"resync", "retry", "drain", "after", "add", "t1", "t2", "t3"}[:pick(&g.source, 1, 2, 3, 5, 8)]
	return g
}

// run turns the rest of the bytes into calls.
func (g *generator) run() {
	if g.oneIn(16) {
		for i := range 23 { // so that the others take the last of the 32 names
			g.emit(op{verb: "cancel", trigger: fmt.Sprint("spare", i), key: g.key(0)})
		}
		g.triggers = slices.Concat([]string{"last"}, g.triggers)
	}
	if g.oneIn(3) {
		g.emit(op{verb: "measure"})
	}
	for len(g.data) > 0 && g.calls < maxOps && !g.stopped {
		g.choose(pick(&g.source, verbs...))
	}
}

func (g *generator) key(i int) string { return string(rune('a'+i%g.groups)) + "/" + strconv.Itoa(i) }

func (g *generator) emit(o op) {
	if g.stopped {
		return
	}
	if g.calls++; o.verb == "step" {
		g.now = g.now.Add(o.d)
	}
	key, ok := g.call(o)
	g.stopped = !ok
	g.track(o, key)
}

func (g *generator) track(o op, handedOut string) {
	if handedOut != "" {
		g.running = append(g.running, handedOut)
	} else if o.endsRun() {
		g.running = slices.DeleteFunc(g.running, func(key string) bool { return key == o.key })
	}
}

func (g *generator) choose(verb string) {
	switch verb {
	case "rare":
		g.choose(pick(&g.source, rareVerbs...))
	case "back":
		g.emit(op{verb: "step", d: -g.span()})
	case "stop":
		if len(g.data) < 200 { // little happens afterwards
			g.choose(pick(&g.source, "shutdown", "shutdownwithdrain", "drain"))
		}
	case "step":
		g.emit(op{verb: "step", d: g.span()})
	case "many":
		g.many()
	default:
		g.emit(g.op(verb))
	}
}

// many makes one call for a range of keys, so that tables grow and shrink.
func (g *generator) many() {
	o := g.op(pick(&g.source, "event", "event", "after", "after", "every", "hold", "remove", "remove", "next", "trynext", "finish"))
	first, n := g.intn(g.keys), g.keys-g.intn(g.keys)/2
	spread, serve := pick(&g.source, 0, 1, 7, 100), g.oneIn(2)
	for i := range n {
		each := o
		if o.key != "" {
			each.key = g.key((first + i) % g.keys)
		}
		if spread > 0 && o.d > 0 {
			each.d = model.Later(o.d, time.Duration(i*11%spread)*time.Second)
		}
		if spread > 0 && o.priority != 0 {
			each.priority -= i % spread
		}
		g.emit(each)
		if o.key == "" && serve && len(g.running) > 0 {
			g.emit(op{verb: "finish", key: g.running[len(g.running)-1]})
		}
	}
}

func (g *generator) op(verb string) op {
	o := op{verb: verb, failed: verb == "retryafter"}
	for _, param := range grammar[verb] {
		switch param {
		case "KEY":
			o.key = g.key(g.intn(g.keys))
			if ends := o.endsRun() || verb == "context"; len(g.running) > 0 && ends != g.oneIn(5) {
				o.key = pick(&g.source, g.running...)
			}
		case "GROUP":
			if g.config.group != g.oneIn(16) {
				o.group = namespace(g.key(g.intn(g.keys)))
			}
		case "TRIGGER":
			if o.trigger = pick(&g.source, g.triggers...); g.ranks {
				o.priority = g.priority()
			}
		case "DURATION":
			if o.d = g.duration(); verb == "at" && !g.oneIn(4) {
				o.d += elapsed(g.now) // it may wrap, which is as good a time as any
			}
		case "COUNT":
			o.count = g.intn(4)
		case "[replace]":
			o.replace = g.oneIn(3)
		case "[error]":
			o.failed = g.oneIn(2)
		case "[PRIORITY]":
			if o.ranked = o.failed && g.ranks && g.oneIn(4); o.ranked {
				o.priority = g.priority()
			}
		}
	}
	return o
}

// randomBytes returns input for a generator. Any 256 seeds in a row cover every
// combination of the first eight features.
func randomBytes(seed int) []byte {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	data := make([]byte, 100+r.IntN(900))
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	data[2] = byte(seed)
	return data
}
