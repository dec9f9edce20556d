package model

import (
	"slices"
	"time"
)

// A turn is a group's place in a level.
type turn struct {
	level int
	group string
}

func (m *Model) turnOf(key string, level int) turn {
	if m.cfg.Group == nil {
		return turn{level: level}
	}
	return turn{level, m.cfg.Group(key)}
}

// head returns the first Ready key that runs in turn t.
func (m *Model) head(t turn) (key string, ok bool) {
	for _, key := range m.line {
		if m.turnOf(key, m.keys[key].priority) == t {
			return key, true
		}
	}
	return "", false
}

func (m *Model) join(key string, level int) {
	m.line, m.joined = append(m.line, key), append(m.joined, key)
	if t := m.turnOf(key, level); !slices.Contains(m.turns, t) {
		m.turns = append(m.turns, t)
	}
}

func (m *Model) leave(key string, level int) {
	m.line = without(m.line, key)
	t := m.turnOf(key, level)
	switch head, ok := m.head(t); {
	case !ok:
		m.turns = without(m.turns, t)
	case m.cfg.Group != nil && slices.Contains(m.joined, head):
		// The queue asks for groups after each batch of alarms, so it may have seen this
		// group empty, and sent it to the back.
		m.loose = append(m.loose, level)
	}
	if !slices.ContainsFunc(m.turns, func(t turn) bool { return t.level == level }) {
		m.loose = without(m.loose, level)
	}
}

func without[T comparable](s []T, v T) []T {
	return slices.DeleteFunc(s, func(x T) bool { return x == v })
}

// choose picks among the Ready keys, and moves the rotations on. Where the turns
// are not known, it gives this one to the group of hint.
func (m *Model) choose(hint string) string {
	var levels []int
	for _, t := range m.turns {
		levels = append(levels, t.level)
	}
	slices.Sort(levels)
	slices.Reverse(levels)
	levels = slices.Compact(levels)

	level := levels[0]
	if lower := levels[1:]; len(lower) > 0 {
		if m.passed++; m.passed%8 == 0 {
			level = lower[0]
			if i := slices.IndexFunc(lower, func(l int) bool { return l < m.lower }); i >= 0 && m.passed > 8 {
				level = lower[i]
			}
			m.lower = level
		}
	}
	t := m.turns[slices.IndexFunc(m.turns, func(t turn) bool { return t.level == level })]
	if other := m.turnOf(hint, level); slices.Contains(m.loose, level) && slices.Contains(m.turns, other) {
		t = other
	}
	m.turns = append(without(m.turns, t), t)
	key, _ := m.head(t)
	return key
}

// charge takes a token from Pace, if there is one.
func (m *Model) charge() bool {
	if m.cfg.Pace == nil {
		return true
	}
	t := time.Unix(0, 0).Add(m.now)
	ok := m.cfg.Pace.AllowN(t, 1)
	if ok || m.now < m.charged { // after a step back, the bucket fills from the new time
		m.cfg.Pace.AllowN(t, 0)
		m.charged = m.now
	}
	return ok
}
