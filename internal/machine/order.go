package machine

import (
	"math"

	"github.com/google/btree"

	"github.com/wakeq/wakeq/internal/table"
)

// lowerShare is the share of hand-outs, one in this many, that goes to the lower
// levels while they wait.
const lowerShare = 8

// An order sorts the Ready keys into lanes, one for each priority and group that
// has any. A machine has none until it needs one, and serves its main list as it
// is. From then on that list is an inbox, which Sort empties after each call.
type order struct {
	lanes table.Table[laneKey, lane]

	// The highest level is kept out of the tree, so that one level never touches it.
	top   level // if there are lanes
	lower *btree.BTreeG[level]

	contested int // hand-outs made while lower levels waited, modulo lowerShare
	rotation  int // the lower level served last
}

type laneKey struct {
	priority int
	group    string
}

type lane struct {
	keys links // never empty
	ring links // the lanes of its level, by the links to their lists
}

type level struct {
	priority int
	turn     int32 // the lane to serve next
}

func newOrder() *order {
	return &order{
		lanes:    table.New[laneKey, lane](),
		lower:    btree.NewG(16, func(a, b level) bool { return a.priority < b.priority }),
		rotation: math.MinInt,
	}
}

// laneLink turns a lane's slot into the link to its list, and back.
func laneLink(n int32) int32 { return mainList - 1 - n }

func (o *order) lane(link int32) *lane { return &o.lanes.At(laneLink(link)).Val }

// startOrder makes the main list, which is all of priority 0, the first lane.
func (m *Machine[K]) startOrder() {
	m.order = newOrder()
	if m.ready.next != mainList {
		link, l := m.order.laneFor(laneKey{})
		l.keys, m.ready = m.ready, links{mainList, mainList}
		m.adopt(link, l)
	}
}

// adopt points the ends of a lane's list at its head.
func (m *Machine[K]) adopt(link int32, l *lane) {
	m.links(l.keys.next).prev, m.links(l.keys.prev).next = link, link
}

// Unsorted reports whether Sort has work to do.
func (m *Machine[K]) Unsorted() bool { return m.order != nil && m.ready.next != mainList }

// Sort moves the keys that have become Ready to their lanes. It is a step of its
// own so that Config.Group runs only when the machine is whole.
func (m *Machine[K]) Sort() {
	for m.Unsorted() {
		if m.cfg.Group == nil {
			m.file("")
		} else {
			m.fileInGroup()
		}
	}
}

func (m *Machine[K]) fileInGroup() {
	var group string
	defer func() { m.file(group) }() // also if Group panics, or this key would stop all others
	group = m.cfg.Group(m.keys.At(m.ready.next).Key)
}

// file moves the first key of the inbox to its lane.
func (m *Machine[K]) file(group string) {
	e := m.entry(m.ready.next)
	m.unlink(e.record)
	link, l := m.order.laneFor(laneKey{m.priority(e.record, ofKey), group})
	m.link(&e, link, &l.keys)
}

// laneFor returns a lane. One that is new has the last turn in its level.
func (o *order) laneFor(key laneKey) (int32, *lane) {
	hash := o.lanes.Hash(key)
	slot, c := o.lanes.Find(key, hash)
	if c != nil {
		return laneLink(slot), &c.Val
	}
	lv, found := o.level(key.priority)
	slot, c = o.lanes.Insert(key, hash)
	link, l := laneLink(slot), &c.Val
	l.keys, l.ring = links{link, link}, links{link, link}
	switch {
	case found:
		l.ring = links{prev: o.lane(lv.turn).ring.prev, next: lv.turn}
		o.lane(l.ring.prev).ring.next, o.lane(l.ring.next).ring.prev = link, link
	case o.lanes.Len() == 1:
		o.top = level{key.priority, link}
	case key.priority > o.top.priority:
		o.lower.ReplaceOrInsert(o.top)
		o.top = level{key.priority, link}
	default:
		o.lower.ReplaceOrInsert(level{key.priority, link})
	}
	return link, l
}

// dropLane frees a lane that has no keys left, and its level if it was the last.
func (m *Machine[K]) dropLane(link int32) {
	o := m.order
	c := o.lanes.At(laneLink(link))
	switch ring := c.Val.ring; {
	case ring.next != link:
		o.lane(ring.prev).ring.next, o.lane(ring.next).ring.prev = ring.next, ring.prev
		o.passTurn(c.Key.priority, link, ring.next)
	case c.Key.priority == o.top.priority:
		o.top, _ = o.lower.DeleteMax()
	default:
		o.lower.Delete(level{priority: c.Key.priority})
	}
	o.lanes.Delete(laneLink(link))
	o.lanes.Compact(m.laneMoved)
}

func (m *Machine[K]) laneMoved(from, to int32) {
	o, c := m.order, m.order.lanes.At(to)
	old, link, l := laneLink(from), laneLink(to), &c.Val
	m.adopt(link, l)
	if l.ring.next == old {
		l.ring = links{link, link}
	}
	o.lane(l.ring.prev).ring.next, o.lane(l.ring.next).ring.prev = link, link
	o.passTurn(c.Key.priority, old, link)
}

func (o *order) level(priority int) (level, bool) {
	if o.lanes.Len() > 0 && priority == o.top.priority {
		return o.top, true
	}
	return o.lower.Get(level{priority: priority})
}

// passTurn gives a level's turn to the lane to, if the lane from has it.
func (o *order) passTurn(priority int, from, to int32) {
	switch lv, _ := o.level(priority); {
	case lv.turn != from || from == to:
	case priority == o.top.priority:
		o.top.turn = to
	default:
		o.lower.ReplaceOrInsert(level{priority, to})
	}
}

// next returns the level to serve.
func (o *order) next() level {
	if o.contested < lowerShare-1 || o.lower.Len() == 0 {
		return o.top
	}
	lv, _ := o.lower.Max()
	o.lower.DescendLessOrEqual(level{priority: o.rotation}, func(below level) bool {
		if below.priority == o.rotation {
			return true
		}
		lv = below
		return false
	})
	return lv
}

// first returns the slot of the key to serve.
func (o *order) first() int32 { return o.lane(o.next().turn).keys.next }

// served moves the turns on, as the key that first returns is handed out.
func (o *order) served() {
	lv := o.next()
	if o.lower.Len() > 0 {
		if o.contested = (o.contested + 1) % lowerShare; o.contested == 0 {
			o.rotation = lv.priority
		}
	}
	o.passTurn(lv.priority, lv.turn, o.lane(lv.turn).ring.next)
}
