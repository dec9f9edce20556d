package queue

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/machine"
)

// A burst is the last few calls in a row that add an event or a deadline, noted but not applied yet.
// In a large queue a call mostly waits for memory, and several can wait together.
//
// No caller can tell. Each call keeps its own time, every other use of the machine starts
// with lock, which applies them first, and no call is put off if a waiter or a
// callback would hear of it or if it could panic. Only the series can lag, and
// the timekeeper's next update of the gauges ends that.
type burst[K comparable] struct {
	allowed bool // see mayBurst
	len     int
	inRow   bool // the last call was of this kind; a call on its own gains nothing by waiting
	keys    [machine.WarmBatch]K
	calls   [machine.WarmBatch]call
	times   [machine.WarmBatch]machine.Time
}

// A call has four fields, so that the compiler keeps it in registers.
type call struct {
	kind   callKind
	policy machine.Policy
	cause  machine.Cause
	delay  time.Duration
}

type callKind uint8

const (
	event callKind = iota
	deadline
	retry
)

// mayBurst reports whether nothing must hear of a call at once. A test with a Clock of its own reads the series at once.
func (q *core[K]) mayBurst() bool {
	return q.cfg.Observe == nil && len(q.meters) == 0 && q.cfg.Group == nil && len(q.cfg.Interrupts) == 0 &&
		(q.sink == nil || q.clock.custom == nil)
}

// bursts reports whether it pays to put calls off. The answer can change only in a call that has applied them.
func (q *core[K]) bursts() bool { return q.m.Large() && q.burst.allowed }

// putOff reports whether the burst has taken a call. If not, the burst is empty. It is for a queue that bursts.
func (q *core[K]) putOff(now machine.Time, key K, c call) bool {
	b := &q.burst
	if !b.inRow || q.othersWait() || q.awaited.Len() > 0 || !q.m.Deferrable(now) || !valid(key) {
		if b.len > 0 {
			q.applyBurst()
		}
		b.inRow = true
		return false
	}
	b.keys[b.len], b.calls[b.len], b.times[b.len] = key, c, now
	if c.kind != event {
		q.m.ExpectAlarm()
	}
	if q.timekeeper != nil && q.gauges.next == machine.Never {
		q.gauges.schedule(now)
	}
	b.len++
	if b.len == len(b.keys) {
		q.applyBurst()
	}
	return true
}

func (q *core[K]) applyBurst() {
	b := &q.burst
	keys := b.keys[:b.len]
	b.len = 0
	var hashes [machine.WarmBatch]uint32
	if len(keys) == 1 {
		hashes[0] = q.m.Hash(keys[0])
	} else {
		q.m.WarmKeys(keys, hashes[:], slices.ContainsFunc(b.calls[:len(keys)], func(c call) bool { return c.kind != event }))
	}
	for i, key := range keys {
		switch c, now := b.calls[i], b.times[i]; c.kind {
		case event:
			if at, repeats := q.m.Repeats(key, hashes[i], c.cause); !repeats {
				q.m.AddAt(now, at, key, c.cause)
			}
		case deadline:
			q.m.After(now, key, c.cause, c.delay, c.policy)
		case retry:
			q.m.Retry(now, key, c.delay)
		}
	}
	clear(keys)
	if invariants.Enabled {
		q.m.Check() // the call that follows may be a query
	}
}
