package model

import (
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// Limits is queue.Limits for the model.
type Limits struct {
	Running int
	Pace    Pace
}

type group struct {
	name           string
	id             int // in Model.groups
	ready, running int
	limit          int
	bucket         int // in Model.buckets

	paused      bool
	pausedUntil time.Duration
	dry         bool // its Pace had no token at the last reading
	blocked     bool // at the last review
	freedIn     int  // the sweep in which it was last freed

	rotation // of its own hand-outs, if it has limits

	// If it is known to stand in its limiter's line, the groups that have had a token since.
	inLine   bool
	passedBy []int

	rotationOpen bool // the queue may have forgotten the group, and so its rotation, where the model has not

	asked     bool          // for its limits, since it was last forgotten
	fullAt    time.Duration // when its bucket would be full, as of its last hand-out
	trackings int
}

func (m *Model) group(name string) *group {
	if i := slices.IndexFunc(m.groups, func(g *group) bool { return g.name == name }); i >= 0 {
		return m.groups[i]
	}
	var l Limits
	if m.cfg.Limits != nil {
		l = m.cfg.Limits(name)
	}
	g := &group{name: name, id: len(m.groups), limit: max(l.Running, 0), bucket: m.bucketOf(l.Pace), fullAt: -Never}
	m.groups = append(m.groups, g)
	return g
}

func (g *group) full() bool { return g.limit > 0 && g.running >= g.limit }

// listed reports whether Groups yields it.
func (g *group) listed() bool { return g.ready > 0 || g.running > 0 || g.paused }

func (m *Model) limited(g *group) bool {
	b := m.buckets[g.bucket]
	return !g.rotationOpen && (!b.lost || b.name == "") && (g.limit > 0 || b.name != "" && b.limit != rate.Inf && !b.changed)
}

func (m *Model) mayBeLimited(g *group) bool { return g.limit > 0 || m.buckets[g.bucket].name != "" }

func (m *Model) contested(g *group) bool {
	b := m.buckets[g.bucket]
	return b.contested && b.name != ""
}

// OpenPace stands for "group-pace" or "", where the rules allow either.
const OpenPace = "group-pace?"

func (m *Model) blocker(g *group) string {
	switch {
	case g.paused:
		return "group-pause"
	case g.full():
		return "group-running"
	case m.contested(g):
		return OpenPace
	case g.dry:
		return "group-pace"
	}
	return ""
}

// mayStart reports whether the group's limits let a run start.
func (m *Model) mayStart(g *group) bool {
	b := m.buckets[g.bucket]
	return !g.paused && !g.full() && (b.lost || b.has(m.now))
}

// review follows each change of what may block a group. One that is free again has the last turns.
func (m *Model) review(g *group) {
	was := g.blocked
	if g.blocked = g.paused || g.full() || g.dry && g.ready > 0; was && !g.blocked {
		g.freedIn = m.sweep
		m.sendToBack(g)
	}
	if g.paused || g.full() || g.ready == 0 {
		g.inLine, g.passedBy = false, nil
	}
	if !g.listed() && g.fullAt <= m.now {
		g.asked, g.rotation, g.rotationOpen, g.fullAt = false, rotation{}, false, -Never
	}
}

// passTime is SetClock for a group, before the keys' alarms ring. Whether one that has no keys is
// forgotten before it gets another depends on the queue's batches.
func (m *Model) passTime(g *group) {
	g.paused = g.paused && g.pausedUntil > m.now
	b := m.buckets[g.bucket]
	g.dry = g.dry && !b.has(m.now)
	b.contested = b.contested || b.has(m.now) && m.now < b.expected || g.dry && m.now >= b.expected // by rounding
	open := g.rotationOpen || g.rotation != rotation{}
	if m.review(g); !g.asked {
		g.rotationOpen = open
	}
}

// start counts a hand-out against the limits.
func (m *Model) start(g *group) {
	g.running++
	b := m.buckets[g.bucket]
	if m.buckets[0].take(m.now, 1); g.bucket != 0 {
		b.take(m.now, 1)
	}
	if b.name != "" {
		g.fullAt, b.expected = b.when(m.now, b.burst), b.when(m.now, 1)
	}
	if g.dry = !b.has(m.now); g.dry && b.shared {
		b.contested = true
	}
	if pace := m.buckets[0]; pace.shared && !pace.has(m.now) {
		pace.contested = true
	}
	g.inLine, g.passedBy = false, nil
	for _, other := range m.groups {
		if other.inLine && other.bucket == g.bucket {
			other.passedBy = append(other.passedBy, g.id)
		}
	}
}

// standInLine follows a Next that has given every group its turn, and found no token for any.
func (m *Model) standInLine() {
	for _, g := range m.groups {
		g.inLine = g.inLine || g.ready > 0 && !g.paused && !g.full() && g.bucket != 0
	}
}

// jumpsLine reports whether a token would be g's second while another group has waited for one.
func (m *Model) jumpsLine(g *group) bool {
	b := m.buckets[g.bucket]
	return b.shared && !b.lost && b.at(m.now) < 2 && b.limit != rate.Inf &&
		slices.ContainsFunc(m.groups, func(other *group) bool { return slices.Contains(other.passedBy, g.id) })
}

// Pause is Queue.Pause, or with false Queue.Resume.
func (m *Model) Pause(paused bool) { m.paused = paused }

// PauseGroup is Queue.PauseGroup.
func (m *Model) PauseGroup(name string, d time.Duration) {
	g := m.group(name)
	if g.paused, g.pausedUntil = d > 0, Later(m.now, max(d, 0)); d == Never {
		g.pausedUntil = Never
	}
	m.review(g)
}

// Trackings returns how often the group has had a first Ready key since it may have been forgotten.
func (m *Model) Trackings(name string) int { return m.group(name).trackings }
