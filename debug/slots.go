package debug

import (
	"cmp"
	"slices"
	"time"
)

// maxHolders is how many of a slot's holders are named.
const maxHolders = 5

// slots returns the slots that belong in the answer v to r, or nil if none do.
func (all registry) slots(r request, v *view) *slotList {
	var names []string
	switch {
	case r.Show == showSlots:
		page, matches := newPager(r, func(s *slot) string { return s.Name }), r.matcher()
		for _, s := range all.slotsNamed(all.slotNames(r.Queue), v.Now) {
			if matches(s.Name) {
				page.offer(s)
			}
		}
		rows, paging := page.result()
		return &slotList{paging, rows}
	case v.Overview != nil:
		names = all.slotNames(r.Queue)
	case v.Key != nil && v.Key.Slots != nil:
		names = v.Key.Slots.Names
	}
	if len(names) == 0 {
		return nil
	}
	rows := all.slotsNamed(names, v.Now)
	longestLines := top[*slot]{limit: topRows, compare: func(a, b *slot) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(a.Name, b.Name))
	}}
	for _, s := range rows {
		longestLines.offer(s)
	}
	return &slotList{paging{Matches: len(rows)}, longestLines.sorted()}
}

// slotNames returns those that a queue's keys hold or wait for, some of them many times.
func (all registry) slotNames(queue string) (names []string) {
	for _, status := range all.queues[queue].claims() {
		for _, s := range status.Slots {
			names = append(names, clipGroup(s.Name))
		}
	}
	return names
}

// slotsNamed gathers the holders and waiters of some slots from every queue.
func (all registry) slotsNamed(names []string, now time.Time) map[string]*slot {
	rows := map[string]*slot{}
	for _, name := range names {
		rows[name] = &slot{Name: name, Holders: []claimant{}}
	}
	for _, queue := range all.names {
		for key, status := range all.queues[queue].claims() {
			c := claimant{queue, key, onClock(status.Since, now)}
			for _, s := range status.Slots {
				if row := rows[clipGroup(s.Name)]; row != nil {
					row.Limit = s.Limit
					row.add(c, status.Held)
				}
			}
		}
	}
	return rows
}

func (s *slot) add(c claimant, held bool) {
	earlier := func(a, b claimant) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key)) }
	if held {
		s.Held++
		s.Holders = append(s.Holders, c)
		slices.SortFunc(s.Holders, earlier)
		s.Holders = s.Holders[:min(len(s.Holders), maxHolders)]
		return
	}
	s.Waiting++
	if s.First == nil || earlier(c, *s.First) < 0 {
		s.First = &c
	}
}
