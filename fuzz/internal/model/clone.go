package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wakeq/wakeq/queue"
)

func clones[T any](all []*T, deepen func(*T)) []*T {
	all = slices.Clone(all)
	for i, p := range all {
		c := *p
		deepen(&c)
		all[i] = &c
	}
	return all
}

// Clone returns a copy that shares only the Config, and has no Changes to report.
func (m *Model) Clone() *Model {
	c := *m
	c.index, c.turns, c.waits, c.log = maps.Clone(m.index), slices.Clone(m.turns), slices.Clone(m.waits), nil
	c.buckets = clones(m.buckets, func(*bucket) {})
	c.groups = clones(m.groups, func(*group) {})
	c.keys = clones(m.keys, func(f *facts) {
		if f.timers, f.firings = slices.Clone(f.timers), slices.Clone(f.firings); f.run != nil {
			r := *f.run
			f.run = &r
		}
	})
	return &c
}

// Fingerprint is the same only for models that will give the same answers, Changes aside,
// and mostly whatever the order of the calls that made them. With anyOrder it is so for those
// that differ only in the order of hand-outs.
func (m *Model) Fingerprint(anyOrder bool) string {
	var lines []string
	add := func(facts ...any) { lines = append(lines, fmt.Sprintln(facts...)) }
	rank := m.ranks(anyOrder)
	alarm := func(a alarm) string { return fmt.Sprint(a.when, rank(a.order)) }
	add(m.now, m.closed, m.paused, m.deserted, m.lastSlowEnd, m.lastFinished)
	for _, w := range m.waits {
		add("wait", w)
	}
	for _, b := range m.buckets {
		add("bucket", *b)
	}
	for _, g := range m.groups {
		add("group", g.name, g.paused, g.pausedUntil, g.asked, g.fullAt, g.suspect, m.lapse(g))
		if !anyOrder {
			add("group's order", g.name, g.confined, g.rotations, rank(g.sentBack.first), rank(g.sentBack.last))
		}
	}
	if !anyOrder {
		add("order", m.rotations, m.ranked, m.unsure)
		for _, t := range m.turns {
			add("turn", t.level, t.slow, m.groups[t.group].name, rank(t.first), rank(t.last))
		}
	}
	for _, f := range m.keys {
		add("key", f.key, f.failures, f.events, f.carried, f.hotEvent, f.hot, f.slow, f.shortChanged, f.taken, alarm(f.hold), alarm(f.debounce), alarm(f.refill))
		if f.events != 0 {
			add("events", f.key, f.eventPriority, f.debounceLimit)
		}
		for _, t := range f.timers {
			add("timer", f.key, t.trigger, alarm(t.alarm), t.period, t.priority, t.setIn)
		}
		for _, x := range f.firings {
			add("firing", f.key, x, f.gatedPriority)
		}
		if f.state == queue.Ready || f.state == queue.Dirty {
			add("due", f.key, f.priority)
		}
		if f.state == queue.Ready && !anyOrder {
			add("place", f.key, rank(f.place.first), rank(f.place.last))
		}
		if r := f.run; r != nil {
			add("run", f.key, r.reason, r.priority, r.retryAsked, r.deadlines, r.Interrupted)
			if m.cfg.Slow.After > 0 {
				add("timed", f.key, r.slowAt, r.slow, r.overran, r.extra)
			}
			if r.timed && !anyOrder {
				add("share", f.key, r.since, r.low)
			}
		}
	}
	slices.Sort(lines)
	return fmt.Sprint(lines)
}

// ranks returns a func that numbers the ticks that still matter, from 0.
func (m *Model) ranks(anyOrder bool) func(tick int) int {
	var ticks []int
	for _, a := range m.alarms(Never) {
		ticks = append(ticks, a.order)
	}
	if !anyOrder {
		for _, t := range m.turns {
			ticks = append(ticks, t.first, t.last)
		}
		for _, g := range m.groups {
			ticks = append(ticks, g.sentBack.first, g.sentBack.last)
		}
		for _, f := range m.keys {
			if f.state == queue.Ready {
				ticks = append(ticks, f.place.first, f.place.last)
			}
		}
	}
	slices.Sort(ticks)
	ticks = slices.Compact(ticks)
	return func(tick int) int { return slices.Index(ticks, tick) }
}
