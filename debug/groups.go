package debug

import (
	"cmp"
	"iter"
	"time"
)

// groups yields each group that has a Ready or running key, or a pause.
func (s *scan[K]) groups() iter.Seq[group] {
	return func(yield func(group) bool) {
		ready := s.backlog()
		for name, status := range s.q.Groups() {
			g := group{
				fullName: name, Name: clipGroup(name), Ready: status.Ready, Running: status.Running, Limit: status.Limit,
				Blocked: status.Blocked, PausedUntil: status.PausedUntil, ReadySince: ready.byGroup[name].since,
				Slow: status.Slow, Suspect: status.Suspect, SlowBlocked: ready.slowByGroup[name],
			}
			g.Lasting = (g.Blocked != "" || g.SlowBlocked > 0) && (s.lasted(g.ReadySince) || g.PausedUntil.Sub(s.now) >= longTime)
			if s.ctx.Err() != nil || !yield(g) {
				return
			}
		}
	}
}

// pausedUntil returns when a group's pause ends, or zero. It visits the groups once for each request.
func (s *scan[K]) pausedUntil(group string) time.Time {
	if s.pauses == nil {
		s.pauses = map[string]time.Time{}
		for name, g := range s.q.Groups() {
			if !g.PausedUntil.IsZero() {
				s.pauses[name] = g.PausedUntil
			}
		}
	}
	return s.pauses[group]
}

// withTokens tells those of the groups that their pace blocks when its next token comes.
func (s *scan[K]) withTokens(groups []group) []group {
	for i := range groups {
		if g := &groups[i]; g.Blocked == "group-pace" {
			_, g.NextToken = s.inside.NextTokens(g.fullName)
		}
	}
	return groups
}

// troubled reports whether g is paused, or has keys that a limit keeps back.
func (g group) troubled() bool {
	return g.Blocked != "" && (g.Ready > 0 || !g.PausedUntil.IsZero()) || g.SlowBlocked > 0
}

// A groupSurvey is the part of a survey that is about groups.
type groupSurvey[K comparable] struct {
	worstGroups           []group // the blocked ones with the most Ready keys, and then the others
	groups, blockedGroups int
	lastingGroups         int     // blocked for long by a pause or a limit of their own
	blocked               wait[K] // their Ready keys
	worstLasting          group   // the first of them in the order of worstGroups
}

func (s *scan[K]) surveyGroups() (v groupSurvey[K]) {
	trouble := func(g group) int {
		switch {
		case g.Lasting:
			return 2
		case g.troubled():
			return 1
		}
		return 0
	}
	worst := top[group]{limit: topRows, compare: func(a, b group) int {
		if order := cmp.Or(trouble(b)-trouble(a), b.Ready-a.Ready, b.Running-a.Running); order != 0 {
			return order
		}
		return cmp.Compare(a.Name, b.Name)
	}}
	for g := range s.groups() {
		v.groups++
		if g.troubled() {
			v.blockedGroups++
		}
		if g.Lasting && g.Blocked != "" {
			if v.lastingGroups == 0 || worst.compare(g, v.worstLasting) < 0 {
				v.worstLasting = g
			}
			v.lastingGroups++
			v.blocked.add(s.backlog().byGroup[g.fullName])
		}
		worst.offer(g)
	}
	v.worstGroups = append([]group{}, worst.sorted()...)
	return v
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
	return &groupList{paging, s.withTokens(groups)}
}

// group returns the group with a name as it is shown, or nil if it has no key and no pause.
func (s *scan[K]) group(name string) *group {
	for g := range s.groups() {
		if g.Name == name {
			return &s.withTokens([]group{g})[0]
		}
	}
	return nil
}
