package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wakeq/wakeq/queue"
)

// Clone returns a copy that shares only the Config, and has no Changes to report.
func (m *Model) Clone() *Model {
	c := *m
	c.keys, c.failures = map[string]*facts{}, maps.Clone(m.failures)
	c.line, c.turns, c.loose, c.log = slices.Clone(m.line), slices.Clone(m.turns), slices.Clone(m.loose), nil
	for key, f := range m.keys {
		g := *f
		g.events, g.timers = maps.Clone(f.events), maps.Clone(f.timers)
		g.firings, g.carried = maps.Clone(f.firings), maps.Clone(f.carried)
		c.keys[key] = &g
	}
	return &c
}

// Fingerprint is the same for two models that will give the same answers, Changes
// aside, however they got there. With anyOrder it is so for those that differ only
// in the order of hand-outs.
func (m *Model) Fingerprint(anyOrder bool) string {
	var orders []int
	for _, f := range m.keys {
		for _, a := range f.alarms() {
			orders = append(orders, a.order)
		}
	}
	slices.Sort(orders)
	rank := func(a alarm) alarm {
		if a.armed() {
			a.order = 1 + slices.Index(orders, a.order)
		}
		return a
	}
	b := fmt.Append(nil, m.now, m.closed, m.failures)
	if !anyOrder {
		b = fmt.Append(b, m.line, m.turns, m.loose, m.passed, m.lower)
	}
	for _, key := range slices.Sorted(maps.Keys(m.keys)) {
		f := m.keys[key]
		if f.state == queue.Idle && len(f.alarms()) == 0 {
			continue
		}
		timers := maps.Clone(f.timers)
		for trigger, t := range timers {
			t.alarm = rank(t.alarm)
			timers[trigger] = t
		}
		b = fmt.Appendln(b, key, f.events, timers, f.firings, f.carried, f.hotEvent, f.hot, f.taken,
			rank(f.hold), rank(f.debounce), rank(f.refill))
		if f.debounce.armed() {
			b = fmt.Appendln(b, "limit", f.debounceLimit)
		}
		if f.state == queue.Ready || f.state == queue.Dirty {
			b = fmt.Appendln(b, "due", f.priority)
		}
		if f.run != nil {
			b = fmt.Appendln(b, "run", f.run.reason, f.run.priority, f.run.retryAsked)
		}
	}
	return string(b)
}
