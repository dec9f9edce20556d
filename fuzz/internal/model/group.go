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
	blocked     bool // by its pause or its cap, at the last review

	// A group that has a limit, or has been blocked, has one seat and chooses for itself.
	confined  bool
	rotations rotations
	sentBack  place
	mayBeKept bool // the queue may still know those three, which the present sweep has made the model forget

	asked     bool          // for its limits, since it was last forgotten
	fullAt    time.Duration // when its bucket would be full, as of its last hand-out
	trackings int

	suspect      bool
	suspectSince time.Duration
	wasSuspect   bool // as the alarms of the last step began to ring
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

// paced reports whether the group has a limiter that limits.
func (m *Model) paced(g *group) bool {
	return m.buckets[g.bucket].limit != rate.Inf
}

// mayKeep reports whether the queue may still know a limiter's rotation that the model has forgotten.
func (m *Model) mayKeep(bucket int) bool {
	return m.sweep != 0 && m.buckets[bucket].forgottenIn == m.sweep
}

func (m *Model) contested(g *group) bool {
	b := m.buckets[g.bucket]
	return b.contested && b.name != ""
}

// Where the rules allow either, OpenPace stands for "group-pace" or "", and OpenPaceOrSlow for that or "slow".
const (
	OpenPace       = "group-pace?"
	OpenPaceOrSlow = OpenPace + "slow"
)

func (m *Model) blocker(g *group) string {
	switch {
	case g.paused:
		return "group-pause"
	case g.full():
		return "group-running"
	case m.contested(g):
		return OpenPace
	case !m.buckets[g.bucket].has(m.now):
		return "group-pace"
	}
	return ""
}

// mayStart reports whether the group's limits let a run start.
func (m *Model) mayStart(g *group) bool {
	b := m.buckets[g.bucket]
	return !g.paused && !g.full() && (b.lost || b.has(m.now))
}

// review follows each change of what may block a group. One that its pause or its cap frees has the last turn.
func (m *Model) review(g *group) {
	was := g.blocked
	g.blocked = g.paused || g.full()
	slow := m.slowKeys(g)
	g.suspect = g.suspect && g.ready+g.running > 0
	g.confined = m.cfg.Group != nil && (g.confined || g.blocked || g.suspect || slow > 0 || g.asked && (g.limit > 0 || m.paced(g)))
	switch {
	case !was || g.blocked:
	case m.sweep != 0:
		g.sentBack = place{m.sweep, endOfSweep}
	default:
		g.sentBack = m.back()
	}
	if !g.listed() && g.fullAt <= m.now {
		m.forget(g)
	}
}

func (m *Model) forget(g *group) {
	limited := g.limit > 0 || m.paced(g)
	g.mayBeKept = g.mayBeKept || m.sweep != 0 && (g.confined && (!limited || g.sentBack.last == endOfSweep) || g.rotations != rotations{})
	g.asked, g.confined, g.rotations, g.sentBack, g.fullAt = false, false, rotations{}, place{}, -Never
	b := m.buckets[g.bucket]
	if b.rotations != (rotations{}) && !slices.ContainsFunc(m.groups, func(other *group) bool { return other.asked && other.bucket == g.bucket }) {
		b.rotations, b.forgottenIn = rotations{}, m.sweep
	}
}

// passTime is SetClock for a group, before the keys' alarms ring. Whether one that has no keys is
// forgotten before it gets another depends on the queue's batches.
func (m *Model) passTime(g *group) {
	g.paused = g.paused && g.pausedUntil > m.now
	g.suspect = g.suspect && m.lapse(g) > m.now
	if b := m.buckets[g.bucket]; m.paced(g) && b.misread(m.now) && (g.bucket != 0 || b.has(m.now)) {
		b.contested, m.unsure = true, true
	}
	m.review(g)
	g.wasSuspect = g.suspect
}

// start counts a hand-out against the limits.
func (m *Model) start(g *group) {
	g.running++
	b, whole := m.buckets[g.bucket], m.buckets[0]
	whole.take(m.now, 1)
	if b != whole {
		b.take(m.now, 1)
	}
	if b.name != "" {
		g.fullAt, b.soonest, b.latest = b.when(m.now, b.burst), b.when(m.now, 1), b.when(m.now, 1)
	}
	if whole.shared && !whole.has(m.now) {
		whole.contested = true
	}
}

// Pause is Queue.Pause, or with false Queue.Resume.
func (m *Model) Pause(paused bool) { m.paused, m.deserted = paused, m.deserted && paused }

// PauseGroup is Queue.PauseGroup.
func (m *Model) PauseGroup(name string, d time.Duration) {
	g := m.group(name)
	g.paused, g.pausedUntil = d > 0, Later(m.now, max(d, 0))
	if d == Never {
		g.pausedUntil = Never
	}
	m.deserted = m.deserted && d > 0
	m.review(g)
}

// PauseGroupAtLeast is Queue.PauseGroupAtLeast.
func (m *Model) PauseGroupAtLeast(name string, d time.Duration) {
	if g := m.group(name); d > 0 && (!g.paused || d == Never || g.pausedUntil < Later(m.now, d)) {
		m.PauseGroup(name, d)
	}
}

// RefreshLimits is Queue.RefreshLimits, for a Config whose Limits give the group another cap.
func (m *Model) RefreshLimits(name string) {
	g := m.group(name)
	g.limit = max(m.cfg.Limits(name).Running, 0)
	m.review(g)
}

// Trackings returns how often the group has had a first Ready key since it may have been forgotten.
func (m *Model) Trackings(name string) int { return m.group(name).trackings }
