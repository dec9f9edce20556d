package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/wakeq/wakeq/queue"
)

// order is who is next.
type order struct {
	turns     []turn
	rotations rotations
	ranked    bool // a key has been Ready with a priority other than 0, and since then runs are timed

	// The order among lanes is not known any more, as the queue may have found another
	// limit closed than the model, or have kept a group that the model has forgotten.
	unsure bool

	sweep int // the tick that began the present step of the clock, or shutdown; or 0
}

// A place in a line is some tick from first to last. They differ where the rules leave a choice.
type place struct{ first, last int }

func (p place) before(other place) bool { return p.last < other.first }

// endOfSweep stands for the last tick of the present sweep.
const endOfSweep = math.MaxInt

func (m *Model) back() place {
	t := m.tick()
	return place{t, t}
}

// A turn is a lane: a group's place in a level in which it has Ready keys, slow or not.
type turn struct {
	lane
	place
}

type lane struct {
	level, group int
	slow         bool
}

func (f *facts) lane() lane { return lane{f.priority, f.group, f.slow} }

func (m *Model) beginSweep() { m.sweep = m.tick() }

func (m *Model) endSweep() {
	end := m.tick()
	for i := range m.turns {
		m.turns[i].last = min(m.turns[i].last, end)
	}
	for _, g := range m.groups {
		g.sentBack.last, g.mayBeKept = min(g.sentBack.last, end), false
	}
	m.sweep = 0
	if m.closed {
		for _, f := range m.keys {
			f.place.last = min(f.place.last, end)
		}
	}
}

func (m *Model) turn(l lane) int {
	return slices.IndexFunc(m.turns, func(t turn) bool { return t.lane == l })
}

// head returns the first Ready key that runs in turn t, or nil.
func (m *Model) head(t turn, except *facts) (head *facts) {
	for _, f := range m.keys {
		if f.state == queue.Ready && f.lane() == t.lane && f != except &&
			(head == nil || f.place.last < head.place.last) {
			head = f
		}
	}
	return head
}

// join puts a key at the back of its level. Its group is asked for each time, also at a raise.
func (m *Model) join(f *facts) {
	name := ""
	if m.cfg.Group != nil {
		name = m.cfg.Group(f.key)
	}
	g := m.group(name)
	f.group, f.place = g.id, m.back()
	g.ready++
	m.ranked = m.ranked || f.priority != 0
	if !g.asked {
		g.asked = true
		g.trackings++
	}
	m.unsure = m.unsure || g.mayBeKept || m.mayKeep(g.bucket)
	if m.turn(f.lane()) < 0 {
		m.turns = append(m.turns, turn{f.lane(), f.place})
	}
	m.review(g)
}

func (m *Model) leave(f *facts) {
	g, i := m.groups[f.group], m.turn(f.lane())
	switch head := m.head(m.turns[i], f); {
	case head == nil:
		m.turns = slices.Delete(m.turns, i, i+1)
	case m.sweep != 0 && head.place.first > m.sweep:
		// The queue asks for groups after each batch of alarms, so it may have seen this
		// group empty, and sent it to the back.
		m.turns[i].last = endOfSweep
	}
	g.ready--
}

// loosen lets a key that the present sweep has placed have any later place in it.
func (m *Model) loosen(f *facts) {
	if f.state != queue.Ready || f.place.first < m.sweep {
		return
	}
	f.place.last = endOfSweep
	if t := &m.turns[m.turn(f.lane())]; t.first > m.sweep {
		t.last = endOfSweep
	}
}

// openTurns returns those of the groups that may start a run, or none if no run may start.
// If refused, the queue has handed out nothing.
func (m *Model) openTurns(refused bool, open []turn) []turn {
	if m.paused || m.noWorker() {
		return nil
	}
	sure := false
	for _, t := range m.turns {
		if g := m.groups[t.group]; m.mayStart(g) && !m.lacksRoom(t.lane) {
			open, sure = append(open, t), sure || !m.buckets[g.bucket].doubtful(m.now)
		}
	}
	switch pace := m.buckets[0]; {
	case !pace.lost && !pace.has(m.now):
		if len(open) > 0 && m.now < pace.last { // after a step back, the bucket fills from the new time
			pace.take(m.now, 0)
		}
		return nil
	case refused && (!sure || pace.doubtful(m.now)):
		return nil
	}
	return open
}

// choose picks the key to hand out, if any, and moves the rotations on. It notes in r where the run is low.
func (m *Model) choose(hint string, anyOrder bool, r *Run) *facts {
	open := m.openTurns(hint == "", make([]turn, 0, 16))
	if len(open) == 0 {
		return nil
	}
	wish := &facts{group: -1}
	if i, ok := m.index[hint]; ok && m.keys[i].state == queue.Ready && m.mayStart(m.groups[m.keys[i].group]) && !m.lacksRoom(m.keys[i].lane()) {
		if wish = m.keys[i]; anyOrder {
			return wish
		}
	}
	// To a worker that takes any key, a group's slow keys and its others are one line.
	sameLine := func(a, b lane) bool { return a.level == b.level && a.group == b.group }
	wished := func(t turn) bool { return sameLine(t.lane, wish.lane()) }
	t := open[max(slices.IndexFunc(open, wished), 0)]
	if !m.unsure {
		t = m.turnAmong(open, inQueue, &m.rotations, wished, r)
	}
	head := m.head(t, nil)
	for _, other := range open {
		if !sameLine(other.lane, t.lane) {
			continue
		}
		m.turns[m.turn(other.lane)].place = m.back()
		if first := m.head(other, nil); first.place.last < head.place.last {
			head = first
		}
	}
	if wished(t) && !head.place.before(wish.place) {
		return wish
	}
	return head
}

// A seat is a lane, or all the slow or all the other lanes behind one limit, as one of those that take turns.
type seat struct {
	level int
	place
	lanes    []turn
	slow     bool
	rotation *rotations // of the limit, or nil
}

// The depths at which lanes take turns.
const (
	inQueue = iota
	inPace
	inGroup
)

// seats gathers lanes by the limit, if any, that they are behind at one depth.
func (m *Model) seats(lanes []turn, depth int) (seats []seat) {
	for _, t := range lanes {
		var limit *rotations
		slow := t.slow
		switch g := m.groups[t.group]; {
		case depth == inQueue && m.paced(g):
			limit, slow = &m.buckets[g.bucket].rotations, slow || g.suspect
		case depth < inGroup && g.confined:
			limit = &g.rotations
		}
		if i := slices.IndexFunc(seats, func(s seat) bool { return s.rotation == limit && s.slow == slow }); i >= 0 && limit != nil {
			seats[i].lanes = append(seats[i].lanes, t)
		} else {
			seats = append(seats, seat{t.level, t.place, []turn{t}, slow, limit})
		}
	}
	for i := range seats {
		if s := &seats[i]; s.rotation != nil {
			m.standForFirst(s)
		}
	}
	return seats
}

// depthIn returns the depth of what is behind the seat's limit.
func (m *Model) depthIn(s *seat) int {
	if s.rotation == &m.groups[s.lanes[0].group].rotations {
		return inGroup
	}
	return inPace
}

// standForFirst gives a limit's seat the level and the place of the first that is behind it.
func (m *Model) standForFirst(s *seat) {
	inner := m.seats(s.lanes, m.depthIn(s))
	s.level, s.place = levels(inner)[0], place{endOfSweep, endOfSweep}
	for _, in := range inner {
		if in.level == s.level {
			s.place = place{min(s.first, in.first), min(s.last, in.last)}
		}
	}
	if back := m.groups[s.lanes[0].group].sentBack; m.depthIn(s) == inGroup && !s.slow {
		s.place = place{max(s.first, back.first), max(s.last, back.last)}
	}
}

// levels returns those of the seats, in descending order.
func levels(seats []seat) (all []int) {
	for _, s := range seats {
		all = append(all, s.level)
	}
	slices.Sort(all)
	slices.Reverse(all)
	return slices.Compact(all)
}

// turnAmong returns the lane to serve, which is the wished one if the rules allow that.
func (m *Model) turnAmong(lanes []turn, depth int, counts *rotations, wished func(turn) bool, r *Run) turn {
	all, level := m.seats(lanes, depth), 0
	if r.timed {
		level, r.low[depth] = counts.of(r.extra).next(levels(all))
	}
	seats := slices.DeleteFunc(slices.Clone(all), func(s seat) bool { return s.level != level })
	chosen := slices.MinFunc(seats, func(a, b seat) int { return cmp.Compare(a.last, b.last) })
	for _, s := range seats {
		if slices.ContainsFunc(behind(all, s), wished) && !chosen.before(s.place) {
			chosen = s
			break
		}
	}
	if chosen.rotation == nil {
		return chosen.lanes[0]
	}
	return m.turnAmong(behind(all, chosen), m.depthIn(&chosen), chosen.rotation, wished, r)
}

// behind returns the lanes that a seat's turn may go to: a limit chooses among those of both its seats.
func behind(all []seat, s seat) (lanes []turn) {
	if s.rotation == nil {
		return s.lanes
	}
	for _, other := range all {
		if other.rotation == s.rotation {
			lanes = append(lanes, other.lanes...)
		}
	}
	return lanes
}
