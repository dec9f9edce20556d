package debug

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/wakeq/wakeq/slots"
)

// allObjects returns what Options.Waits yields. It asks once for each request.
func (s *scan[K]) allObjects() map[K][]string {
	if s.objects == nil && s.waits != nil {
		s.objects = maps.Collect(s.waits)
	}
	return s.objects
}

// objectsOf returns the objects that key waits for.
func (s *scan[K]) objectsOf(key K) []string { return clipAll(slices.Values(s.allObjects()[key])) }

// slotKeys yields the keys that hold slots or wait for them.
func (in *inspector[K]) slotKeys() iter.Seq2[K, slots.Status] {
	if in.holders == nil {
		return func(func(K, slots.Status) bool) {}
	}
	return in.holders.All()
}

// claims is slotKeys with the keys' texts.
func (in *inspector[K]) claims() iter.Seq2[string, slots.Status] {
	return func(yield func(string, slots.Status) bool) {
		format := in.formatter()
		for key, status := range in.slotKeys() {
			if !yield(clipKey(format(key)), status) {
				return
			}
		}
	}
}

// claimOf returns the slots that key holds or waits for, or nil.
func (s *scan[K]) claimOf(key K) *claim {
	if s.holders == nil {
		return nil
	}
	status := s.holders.Explain(key)
	if status.Slots == nil {
		return nil
	}
	c := &claim{Held: status.Held, SetAside: status.SetAside, Since: onClock(status.Since, s.now)}
	for _, slot := range status.Slots {
		c.Names = append(c.Names, clipGroup(slot.Name))
	}
	return c
}

// onClock moves a time of package slots, which has no clock but the system's, to a queue's.
func onClock(t, now time.Time) time.Time { return now.Add(-time.Since(t)) }

// slotWaiters returns the keys that wait for slots.
func (s *scan[K]) slotWaiters() (w wait[K]) {
	for key, status := range s.slotKeys() {
		if !status.Held {
			w.add(wait[K]{1, key, status.Since})
		}
	}
	if w.count > 0 {
		w.since = onClock(w.since, s.now)
	}
	return w
}

// waitingKeys yields, once each, the keys that wait for objects or slots.
func (s *scan[K]) waitingKeys() iter.Seq[K] {
	return concat(maps.Keys(s.allObjects()), func(yield func(K) bool) {
		for key, status := range s.slotKeys() {
			if _, seen := s.objects[key]; !seen && !status.Held && !yield(key) {
				return
			}
		}
	})
}
