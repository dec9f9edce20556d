package model

import (
	"math"
	"slices"

	"github.com/wakeq/wakeq/queue"
)

// order is who is next.
type order struct {
	turns []turn
	rotation
	levelsOpen bool // the rotation is not known, as the queue may have seen other levels than the model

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

// A turn is a group's place in a level in which it has Ready keys.
type turn struct {
	level, group int
	place
}

// A rotation gives every eighth hand-out to the lower levels, from the top down.
type rotation struct {
	passed int // hand-outs made while lower levels waited, since their last
	lower  int // the lower level that was served last
	begun  bool
}

// next returns one of the levels, which are in descending order.
func (r *rotation) next(levels []int) int {
	if len(levels) == 1 {
		return levels[0]
	}
	if r.passed++; r.passed < 8 {
		return levels[0]
	}
	i := slices.IndexFunc(levels[1:], func(l int) bool { return l < r.lower })
	if i < 0 || !r.begun {
		i = 0
	}
	*r = rotation{lower: levels[1+i], begun: true}
	return r.lower
}

func (m *Model) beginSweep() { m.sweep = m.tick() }

func (m *Model) endSweep() {
	end := m.tick()
	for i := range m.turns {
		m.turns[i].last = min(m.turns[i].last, end)
	}
	if m.sweep = 0; m.closed {
		for _, f := range m.keys {
			f.place.last = min(f.place.last, end)
		}
	}
}

func (m *Model) turn(level, group int) int {
	return slices.IndexFunc(m.turns, func(t turn) bool { return t.level == level && t.group == group })
}

// head returns the first Ready key that runs in turn t, or nil.
func (m *Model) head(t turn, except *facts) (head *facts) {
	for _, f := range m.keys {
		if f.state == queue.Ready && f.group == t.group && f.priority == t.level && f != except &&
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
	if g.ready++; !g.asked {
		g.asked = true
		g.trackings++
	}
	if m.review(g); m.turn(f.priority, g.id) < 0 {
		t := turn{f.priority, g.id, f.place}
		if m.sweep != 0 && g.freedIn == m.sweep {
			t.place = place{m.sweep, endOfSweep}
		}
		m.turns = append(m.turns, t)
	}
}

func (m *Model) leave(f *facts) {
	g, i := m.groups[f.group], m.turn(f.priority, f.group)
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
	if t := &m.turns[m.turn(f.priority, f.group)]; t.first > m.sweep {
		t.last = endOfSweep
	}
}

func (m *Model) sendToBack(g *group) {
	for i := range m.turns {
		switch t := &m.turns[i]; {
		case t.group != g.id:
		case m.sweep != 0:
			t.place = place{m.sweep, endOfSweep}
		default:
			t.place = m.back()
		}
	}
}

// levels returns those of the turns, in descending order.
func levels(turns []turn, room []int) []int {
	for _, t := range turns {
		if !slices.Contains(room, t.level) {
			room = append(room, t.level)
		}
	}
	slices.Sort(room)
	slices.Reverse(room)
	return room
}

// openTurns returns those of the groups that may start a run, or none if no run may start.
// If refused, the queue has handed out nothing.
func (m *Model) openTurns(refused bool, open []turn) []turn {
	if m.paused {
		return nil
	}
	sure := false
	for _, t := range m.turns {
		if g := m.groups[t.group]; m.mayStart(g) {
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
		if len(open) == 0 && !pace.doubtful(m.now) {
			m.standInLine()
		}
		return nil
	}
	return open
}

// choose picks the key to hand out, if any, and moves the rotations on.
func (m *Model) choose(hint string, anyOrder bool) *facts {
	open := m.openTurns(hint == "", make([]turn, 0, 16))
	if len(open) == 0 {
		return nil
	}
	wish := &facts{group: -1}
	if i, ok := m.index[hint]; ok && m.keys[i].state == queue.Ready && m.mayStart(m.groups[m.keys[i].group]) {
		if wish = m.keys[i]; anyOrder {
			return wish
		}
	}
	all := levels(open, make([]int, 0, 16))
	m.levelsOpen = m.levelsOpen || slices.ContainsFunc(m.turns, func(t turn) bool {
		// A group whose limiter another has emptied keeps its level in the queue's rotation until its turn comes.
		g := m.groups[t.group]
		return (len(all) > 1 || t.level != all[0]) && (m.contested(g) && !g.paused && !g.full() || g.rotationOpen && m.mayStart(g))
	})
	level := m.next(all)
	if m.levelsOpen && wish.group >= 0 {
		level = wish.priority
	}
	t := m.firstTurn(open, level, wish.group)
	if top := m.topTurn(wish.group); m.levelsOpen && top != nil && top.level > level && m.mayBeLimited(m.groups[wish.group]) {
		// The group may have used this level's turn, or its highest.
		used := &m.turns[m.turn(level, wish.group)]
		t, used.last, top.last = *used, m.tick(), m.tick()
	} else {
		m.turns[m.turn(t.level, t.group)].place = m.back()
	}
	if g := m.groups[t.group]; m.limited(g) {
		t.level = m.ownLevel(g, open, t.level)
	}
	head := m.head(t, nil)
	if wish.group == t.group && wish.priority == t.level && !head.place.before(wish.place) {
		return wish
	}
	return head
}

// firstTurn returns the turn in level of the wished group if that may be first, and otherwise one that may.
func (m *Model) firstTurn(open []turn, level, wish int) turn {
	var first, wished *turn
	for i := range open {
		switch t := &open[i]; {
		case t.level != level:
		case t.group == wish:
			wished = t
		case first == nil || m.contested(m.groups[first.group]) || !m.contested(m.groups[t.group]) && t.last < first.last:
			first = t
		}
	}
	switch {
	case wished == nil:
		return *first
	case first == nil, m.contested(m.groups[wish]) && m.buckets[m.groups[wish].bucket].lost: // it may have been freed sooner
		return *wished
	case m.jumpsLine(m.groups[wish]) || !m.contested(m.groups[first.group]) && first.before(wished.place):
		return *first
	}
	return *wished
}

// topTurn returns the group's turn in its highest level, or nil.
func (m *Model) topTurn(group int) (top *turn) {
	for i := range m.turns {
		if t := &m.turns[i]; t.group == group && (top == nil || t.level > top.level) {
			top = t
		}
	}
	return top
}

// ownLevel returns the level that a limited group uses a turn in level for. A turn that
// the queue has given to one of its lower levels counts as that level's share.
func (m *Model) ownLevel(g *group, open []turn, level int) int {
	own := levels(slices.DeleteFunc(open, func(t turn) bool { return t.group != g.id }), make([]int, 0, 16))
	if level == own[0] {
		return g.next(own)
	}
	g.rotation = rotation{lower: level, begun: true}
	return level
}
