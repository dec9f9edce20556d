package debug

import (
	"cmp"
	"iter"

	"github.com/wakeq/wakeq/queue"
)

// groups yields each group that has a Ready or running key, or a pause.
func (s *scan[K]) groups() iter.Seq[group] {
	return func(yield func(group) bool) {
		ready := s.backlog()
		for name, status := range s.q.Groups() {
			g := group{
				fullName: name, Name: clipGroup(name), Ready: status.Ready, Running: status.Running, Limit: status.Limit,
				Blocked: cmp.Or(status.Blocked, ready.byGroup[name].blocked), PausedUntil: status.PausedUntil, ReadySince: ready.byGroup[name].since,
				Slow: status.Slow, Suspect: status.Suspect, SlowBlocked: ready.byGroup[name].slow,
			}
			g.Lasting = (g.Blocked != "" || g.SlowBlocked > 0) && (s.lasted(g.ReadySince) || g.PausedUntil.Sub(s.now) >= longTime)
			if s.ctx.Err() != nil || !yield(g) {
				return
			}
		}
	}
}

// limited returns the status of a group that has a pause or a limit of runs. It visits the groups once for each request.
func (s *scan[K]) limited(group string) queue.GroupStatus {
	if s.statuses == nil {
		s.statuses = map[string]queue.GroupStatus{}
		for name, g := range s.q.Groups() {
			if !g.PausedUntil.IsZero() || g.Limit > 0 {
				s.statuses[name] = g
			}
		}
	}
	return s.statuses[group]
}

// withTokens tells those of the groups that their pace blocks, or will after their pause, when its next token comes.
func (s *scan[K]) withTokens(groups []group) []group {
	for i := range groups {
		g := &groups[i]
		_, token := s.q.NextTokens(g.fullName)
		if g.Blocked == "group-pace" || g.Blocked == "group-pause" && token.After(g.PausedUntil) {
			g.NextToken = token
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
			v.blocked.add(s.backlog().byGroup[g.fullName].wait)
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
