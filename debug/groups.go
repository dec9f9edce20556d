package debug

import (
	"cmp"
	"iter"
	"time"
)

// groups yields each group that has a Ready or running key, or a pause.
func (s *scan[K]) groups() iter.Seq[group] {
	return func(yield func(group) bool) {
		for name, g := range s.q.Groups() {
			if s.ctx.Err() != nil || !yield(group{clipGroup(name), g.Ready, g.Running, g.Limit, g.Blocked, g.PausedUntil}) {
				return
			}
		}
	}
}

// pauses returns when the pauses end that block any of keys, by group.
func (s *scan[K]) pauses(keys []found[K]) map[string]time.Time {
	pauses := map[string]time.Time{}
	for _, f := range keys {
		if f.status.Blocked == "group-pause" {
			pauses[f.status.Group] = s.now // if it has just ended
		}
	}
	if len(pauses) > 0 {
		for name, g := range s.q.Groups() {
			if _, wanted := pauses[name]; wanted && !g.PausedUntil.IsZero() {
				pauses[name] = g.PausedUntil
			}
		}
	}
	return pauses
}

// Troubled reports whether g is blocked, other than by a limit that keeps no key back.
func (g group) Troubled() bool { return g.Blocked != "" && (g.Ready > 0 || !g.PausedUntil.IsZero()) }

// worstGroups returns the blocked groups with the most Ready keys, and then the others.
func (s *scan[K]) worstGroups(t *totals) []group {
	blocked := func(g group) int {
		if g.Troubled() {
			return 1
		}
		return 0
	}
	worst := top[group]{limit: topRows, compare: func(a, b group) int {
		if order := cmp.Or(blocked(b)-blocked(a), b.Ready-a.Ready, b.Running-a.Running); order != 0 {
			return order
		}
		return cmp.Compare(a.Name, b.Name)
	}}
	for g := range s.groups() {
		t.Groups++
		t.BlockedGroups += blocked(g)
		worst.offer(g)
	}
	return append([]group{}, worst.sorted()...)
}

// groupList returns a page of groups in the order of their names.
func (s *scan[K]) groupList(r request) *groupList {
	page, matches := newPager(r, func(g group) string { return g.Name }), r.matcher()
	for g := range s.groups() {
		if matches(g.Name) {
			page.offer(g)
		}
	}
	groups, paging := page.result()
	return &groupList{paging, groups}
}
