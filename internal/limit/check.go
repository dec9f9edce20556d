package limit

import (
	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/mono"
	"github.com/wakeq/wakeq/internal/order"
)

// Check panics if the Set is damaged. It is given the number of Ready keys and of runs in each group, and the runs that it has timed.
func (s *Set) Check(ready, running map[order.Group]int32, timed []Run) {
	must := invariants.Must
	s.groups.Check()
	users := map[*Pace]int{}
	var pausedKeys, groupAlarms, paceAlarms int
	for g := range order.Group(s.groups.Top() + 1) {
		if g == order.NoGroup || !s.tracks(g) {
			continue
		}
		l := s.limitsOf(g)
		must(s.group(g).ready == ready[g] && s.running.Get(int32(g)) == running[g], "a group counts its keys")
		must(ready[g] > 0 || running[g] > 0 || l != nil && (l.alarm.isSet() || l.own == GroupPause || s.trackedUntil(l) == mono.Never),
			"a group is tracked for a reason")
		if l == nil {
			continue
		}
		must(l.group == g && (l.pausedUntil != mono.Unread) == (l.own == GroupPause), "limits know their group and its pause")
		must(l.isSuspect() == l.turns.State().Suspect && (!l.isSuspect() || ready[g]+running[g] > 0), "a suspect group has a key")
		must(s.lapse(l) == mono.Never || l.alarm.isSet() && l.alarm.when <= s.lapse(l), "a suspicion has an alarm")
		if l.own == GroupPause {
			pausedKeys += int(ready[g])
		}
		if l.alarm.isSet() {
			groupAlarms++
		}
		if l.pace != nil {
			users[l.pace]++
		}
	}
	if s.cfg.Pace != nil {
		users[s.cfg.Pace] = 0
	}
	for p, n := range users {
		must(p.users == n && p.dry == p.turns.State().Closed, "a pace counts its users, and is closed while it is dry")
		must(!p.dry || p.Waiting() == 0 || p.alarm.isSet() || p.unread || p.last.At.Add(maxReadingGap) == mono.Never,
			"a pace is read again while keys wait and time lasts")
		if p.alarm.isSet() {
			paceAlarms++
		}
	}
	runs := Set{cfg: s.cfg}
	for _, r := range timed {
		runs.count(&r, 1)
	}
	must(runs.slowRuns == s.slowRuns && runs.regularRuns == s.regularRuns && s.regularRuns <= max(s.cfg.Slow.Running, 0), "the runs are counted")
	must(pausedKeys == s.pausedKeys, "the keys behind a pause are counted")
	must(len(s.unread) > 0 || paceAlarms == s.waitedFor && (s.alarms.tree == nil || groupAlarms+paceAlarms == s.alarms.tree.Len()),
		"every alarm has an owner")
}
