package debug

import (
	"cmp"
	"slices"
	"time"
)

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
		// Only the list of slots has room for every place.
		s.Holders = s.Holders[:min(len(s.Holders), topRows)]
		s.KeptFor = s.KeptFor[:min(len(s.KeptFor), topRows)]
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
	systemNow := time.Now() // read once, or the claims would change their order
	for _, queue := range all.names {
		for key, status := range all.queues[queue].claims() {
			c := claimant{queue, key, now.Add(status.Since.Sub(systemNow))}
			for _, s := range status.Slots {
				if row := rows[clipGroup(s.Name)]; row != nil {
					row.Limit = s.Limit
					row.add(c, status.Held, slices.Contains(status.Kept, s.Name))
				}
			}
		}
	}
	for _, row := range rows {
		slices.SortFunc(row.Holders, compareClaimants)
		slices.SortFunc(row.KeptFor, compareClaimants)
	}
	return rows
}

func compareClaimants(a, b claimant) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key))
}

func (s *slot) add(c claimant, held, kept bool) {
	if held {
		s.Held++
		s.Holders = append(s.Holders, c)
		return
	}
	if kept {
		s.Kept++
		s.KeptFor = append(s.KeptFor, c)
	}
	s.Waiting++
	if s.First == nil || compareClaimants(c, *s.First) < 0 {
		s.First = &c
	}
}
