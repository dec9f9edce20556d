package fuzz

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// The model says that the queue follows its rules, and cannot see whether those starve someone.
// These checks know no rule. They watch random mixes of tenants, and hold the outcomes to the bounds in docs/semantics.md.

var mixes = flag.Int("mixes", 30, "how many random mixes of tenants each check of fairness plays")

const (
	tick       = time.Second // limiters gain a token in a power of two of these, so that nothing is rounded
	mixTicks   = 1500
	lowerShare = 8
	longestRun = 6 // ticks
)

var mixLevels = []int{-1, 0, 5}

// A claimant waits for turns of its parent. It is a key, a group that has a limit, or a limiter that groups share.
type claimant struct {
	name     string
	parent   *claimant // nil for the queue
	children int       // and the groups of a limiter that is one

	mayStart bool // some key in it may
	top      int  // the highest priority of those
	passed   int  // turns of its parent for which it could have been chosen, since it was

	lower map[bool]*lowerTurn // the last, of the workers that take any key and of the further ones
}

// A lowerTurn is one that has gone to a child whose keys were all below its parent's top.
type lowerTurn struct {
	priority int
	run      *mixRun
	since    []*mixRun // the parent's turns
	beside   []*mixRun // and its runs that were in progress
	unclear  bool      // one of those turns was no higher, so there may be a later run of the lower level
}

// A mixRun lasts from its first tick until its end.
type mixRun struct {
	key        *mixKey
	start, end int
	regular    bool // it is on a worker that takes any key
}

// owed returns how many ticks of work the higher levels have yet to get by now, or 0 if that cannot be told.
func (l *lowerTurn) owed(now int) int {
	if l.unclear || l.run.end > now || slices.ContainsFunc(l.beside, func(r *mixRun) bool { return r.end >= l.run.end }) {
		return 0
	}
	owed := (lowerShare - 1) * (l.run.end - l.run.start)
	for _, r := range slices.Concat(l.beside, l.since) {
		if r.end <= now {
			owed -= r.end - r.start
		}
	}
	return owed
}

func (c *claimant) child(name string) *claimant {
	c.children++
	return &claimant{name: name, parent: c, lower: map[bool]*lowerTurn{}}
}

type mixTenant struct {
	*claimant // its own if it has a limit, and otherwise the queue
	group     string
	limits    queue.Limits
	pause     time.Duration // after each run

	running     int
	pausedUntil time.Time
}

type mixKey struct {
	*claimant
	tenant      *mixTenant
	priority    int
	takes, rest int // ticks; with no rest it is due again when its run ends

	ready, running bool
	next           int // the tick at which its run or its rest ends
}

// A mix is a queue with random tenants, and what a user could know of it.
type mix struct {
	q       *queue.Queue[int]
	clock   *stillClock
	cfg     queue.Config[int]
	twins   map[*rate.Limiter]*rate.Limiter // only the mix takes their tokens
	keys    []*mixKey
	all     []*claimant
	runs    []*mixRun // in progress
	workers int
	hasSlow bool
}

func newMix(seed int) *mix {
	r := rand.New(rand.NewPCG(uint64(seed), 19))
	m := &mix{clock: &stillClock{now: epoch}, twins: map[*rate.Limiter]*rate.Limiter{}, workers: 1 + r.IntN(6), hasSlow: seed%3 == 2}
	limiter := func(slowest int) *rate.Limiter {
		limit, burst := rate.Limit(1)/rate.Limit(int(1)<<r.IntN(slowest)), 1+r.IntN(3)
		l := rate.NewLimiter(limit, burst)
		m.twins[l] = rate.NewLimiter(limit, burst)
		return l
	}
	root := &claimant{name: "the queue", lower: map[bool]*lowerTurn{}}
	shared, sharedPace := root.child("the shared limiter"), limiter(3)
	m.all = []*claimant{root, shared}
	tenants := map[string]*mixTenant{}
	for i := range 2 + r.IntN(9) {
		t, parent := &mixTenant{claimant: root, group: strconv.Itoa(i)}, root
		switch r.IntN(5) {
		case 0:
			t.limits.Pace = limiter(5)
		case 1, 2:
			t.limits.Pace, parent = sharedPace, shared
		}
		if r.IntN(3) == 0 || m.hasSlow { // a group with slow keys is as one with a limit, from when the queue has seen one
			t.limits.Running = 1 + r.IntN(3)
		}
		if r.IntN(4) == 0 {
			t.pause = time.Duration(1+r.IntN(3)) * tick
		}
		if parent == shared {
			root.children++
		}
		if t.limits != (queue.Limits{}) || t.pause > 0 {
			t.claimant = parent.child("group " + t.group)
			m.all = append(m.all, t.claimant)
		}
		tenants[t.group] = t
		m.addKeys(r, t)
	}
	m.cfg = queue.Config[int]{
		Clock:       m.clock,
		Group:       func(key int) string { return m.keys[key].tenant.group },
		GroupLimits: func(group string) queue.Limits { return tenants[group].limits },
	}
	if r.IntN(4) == 0 {
		m.cfg.Pace = limiter(2)
	}
	if m.hasSlow {
		m.cfg.Slow = queue.Slow{After: 3 * tick, Running: 1 + r.IntN(m.workers)}
	}
	m.q = queue.New(m.cfg)
	for _, t := range tenants {
		m.pauseTenant(t)
	}
	return m
}

// addKeys makes the first of a tenant's keys always busy, so that the queue never forgets the group.
func (m *mix) addKeys(r *rand.Rand, t *mixTenant) {
	for i := range 1 + r.IntN(6) {
		k := &mixKey{claimant: t.child(fmt.Sprint("key ", len(m.keys))), tenant: t, priority: mixLevels[r.IntN(len(mixLevels))], takes: 1}
		if r.IntN(4) == 0 {
			k.takes += r.IntN(longestRun)
		}
		if i > 0 && r.IntN(3) == 0 {
			k.rest = 1 + r.IntN(40)
		}
		m.keys, m.all = append(m.keys, k), append(m.all, k.claimant)
	}
}

func (m *mix) pauseTenant(t *mixTenant) {
	if t.pause == 0 {
		return
	}
	m.q.PauseGroup(t.group, t.pause)
	t.pausedUntil, t.passed = m.clock.Now().Add(t.pause), 0 // a group that is free again has the last turn
}

// endRuns ends the runs and the rests that last until this tick.
func (m *mix) endRuns(now int) {
	for key, k := range m.keys {
		if k.ready || k.next > now {
			continue
		}
		if k.ready = !k.running || k.rest == 0; k.ready {
			m.q.Trigger("t").WithPriority(k.priority).Add(key)
		}
		if k.running {
			m.q.Done(key)
			m.pauseTenant(k.tenant)
			k.running, k.next = false, now+k.rest
			k.tenant.running--
		}
	}
	m.runs = slices.DeleteFunc(m.runs, func(r *mixRun) bool { return r.end <= now })
}

func (m *mix) hasToken(l *rate.Limiter) bool {
	return l == nil || m.twins[l].TokensAt(m.clock.Now()) >= 1
}

// hasRoom reports whether a worker that takes any key is free.
func (m *mix) hasRoom() bool {
	regular := 0
	for _, r := range m.runs {
		if r.regular {
			regular++
		}
	}
	return !m.hasSlow || regular < m.cfg.Slow.Running
}

// survey works out who may start.
func (m *mix) survey() {
	for _, c := range m.all {
		c.mayStart, c.top = false, math.MinInt
	}
	if !m.hasRoom() && m.q.Stats().SlowRuns == 0 {
		return
	}
	for key, k := range m.keys {
		t := k.tenant
		blocked := t.pausedUntil.After(m.clock.Now()) || t.limits.Running > 0 && t.running >= t.limits.Running || !m.hasToken(t.limits.Pace)
		if !k.ready || blocked || !m.hasToken(m.cfg.Pace) || m.hasSlow && m.q.Explain(key).Blocked == "slow" {
			continue
		}
		for c := k.claimant; c != nil; c = c.parent {
			c.mayStart, c.top = true, max(c.top, k.priority)
		}
	}
}

// play calls check for each try to start a run, after a survey. The run is nil if none has started.
func (m *mix) play(check func(*mixRun) error) error {
	for now := range mixTicks {
		m.endRuns(now)
		for len(m.runs) < m.workers {
			m.survey()
			var r *mixRun
			if w, ok := m.q.TryNext(); ok {
				r = &mixRun{key: m.keys[w.Key], start: now, end: now + m.keys[w.Key].takes, regular: m.hasRoom()}
			}
			if err := check(r); err != nil {
				return fmt.Errorf("at tick %d %w", now, err)
			}
			if r == nil {
				break
			}
			m.start(r)
		}
		m.clock.step(tick)
	}
	return nil
}

func (m *mix) start(r *mixRun) {
	k := r.key
	k.ready, k.running, k.next = false, true, r.end
	k.tenant.running++
	m.runs = append(m.runs, r)
	for _, l := range []*rate.Limiter{m.cfg.Pace, k.tenant.limits.Pace} {
		if l != nil {
			m.twins[l].AllowN(m.clock.Now(), 1)
		}
	}
}

func eachMix(t *testing.T, check func(*mix, *mixRun) error) {
	failed := 0
	for seed := range *mixes {
		m := newMix(*firstSeed + seed)
		if err := m.play(func(r *mixRun) error { return check(m, r) }); err != nil {
			if failed++; failed == 1 {
				t.Errorf("seed %d: %v", *firstSeed+seed, err)
			}
		}
	}
	if failed > 0 {
		t.Errorf("%d of %d mixes fail", failed, *mixes)
	}
}

// runsIn returns the runs in progress that are a claimant's, on one kind of worker.
func (m *mix) runsIn(parent *claimant, regular bool) (runs []*mixRun) {
	for _, r := range m.runs {
		for c := r.key.claimant; c != nil; c = c.parent {
			if c == parent && r.regular == regular {
				runs = append(runs, r)
			}
		}
	}
	return runs
}

func TestLowerKeysGetAtMostAnEighthOfTheTurnsAndTheTimeOfAGroupALimiterOrTheQueue(t *testing.T) {
	eachMix(t, func(m *mix, r *mixRun) error {
		if r == nil {
			return nil
		}
		for c := r.key.claimant; c.parent != nil; c = c.parent {
			last := c.parent.lower[r.regular]
			switch lower := c.top < c.parent.top; {
			case lower && last != nil && len(last.since) < lowerShare-1:
				return fmt.Errorf("%s passed a higher key in %s, %d turns after the last that did", c.name, c.parent.name, len(last.since)+1)
			case lower && last != nil && c.parent.top > last.priority && last.owed(r.start) > 0:
				return fmt.Errorf("%s passed a higher key in %s, which was owed %d ticks of work", c.name, c.parent.name, last.owed(r.start))
			case lower:
				c.parent.lower[r.regular] = &lowerTurn{priority: c.top, run: r, beside: m.runsIn(c.parent, r.regular)}
			case last != nil:
				last.since, last.unclear = append(last.since, r), last.unclear || c.top <= last.priority
			}
		}
		return nil
	})
}

func TestWhoeverMayStartDoesSoWithinABoundedNumberOfTurns(t *testing.T) {
	eachMix(t, func(m *mix, r *mixRun) error {
		if r == nil {
			return nil
		}
		// A lower level's turn may have to wait for seven of the longest runs' worth of the shortest to end.
		k, each := r.key, lowerShare*longestRun*len(mixLevels)
		var served []*claimant
		for c := k.claimant; c != nil; c = c.parent {
			c.passed, served = 0, append(served, c)
		}
		for _, c := range m.all {
			if !c.mayStart || slices.Contains(served, c) || !slices.Contains(served, c.parent) {
				continue
			}
			if c.passed++; c.passed > each*c.parent.children {
				return fmt.Errorf("%s has waited for %d turns of %s, among %d", c.name, c.passed, c.parent.name, c.parent.children)
			}
		}
		return nil
	})
}

func TestARunStartsIfAndOnlyIfItsLimitsLetIt(t *testing.T) {
	eachMix(t, func(m *mix, r *mixRun) error {
		switch {
		case r != nil && !r.key.mayStart:
			return fmt.Errorf("%s ran against a limit", r.key.name)
		case r == nil && m.all[0].mayStart:
			return fmt.Errorf("a worker got nothing, though a key of priority %d may start", m.all[0].top)
		}
		return nil
	})
}

// sharersRuns returns how many of so many hand-outs, one a tick, go to the first of some groups that are always busy.
func sharersRuns(handOuts, sharers, others int, pace *rate.Limiter) (runs int) {
	clock := &stillClock{now: epoch}
	q := queue.New(queue.Config[int]{Clock: clock, Group: strconv.Itoa, GroupLimits: func(group string) queue.Limits {
		if i, _ := strconv.Atoi(group); i < sharers {
			return queue.Limits{Pace: pace}
		}
		return queue.Limits{}
	}})
	for key := range sharers + others {
		q.Add(key)
	}
	for range handOuts {
		w, _ := q.TryNext()
		q.Add(w.Key)
		q.Done(w.Key)
		if w.Key < sharers {
			runs++
		}
		clock.step(tick)
	}
	return runs
}

func TestASharedLimitersRateIsKeptAndReachedBesideBusyGroups(t *testing.T) {
	const handOuts = 2000
	for seed := range *mixes {
		r := rand.New(rand.NewPCG(uint64(*firstSeed+seed), 4))
		sharers, others, every, burst := 1+r.IntN(40), 1+r.IntN(30), 1+r.IntN(20), 1+r.IntN(4)
		runs := sharersRuns(handOuts, sharers, others, rate.NewLimiter(rate.Every(time.Duration(every)*tick), burst))
		tokens, turns := handOuts/every, sharersRuns(handOuts, sharers, others, nil)
		if runs > tokens+burst || 10*runs < 9*min(tokens, turns) {
			t.Errorf("%d groups beside %d, with a burst of %d: %d runs, of %d tokens and %d turns", sharers, others, burst, runs, tokens, turns)
		}
	}
}
