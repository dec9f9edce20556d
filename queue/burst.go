package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/machine"
)

// A burst is the last few calls in a row that add an event or a deadline, noted but not applied yet.
// In a large queue a call mostly waits for memory, and several can wait together.
//
// Nobody can tell. Each call keeps its own time, every other use of the machine starts
// with lock, which applies them first, and no call is put off if a waiter or a
// callback would hear of it or if it could panic.
type burst[K comparable] struct {
	len   int
	inRow bool // the last call was of this kind; a call on its own gains nothing by waiting
	keys  [machine.WarmBatch]K
	calls [machine.WarmBatch]call
	times [machine.WarmBatch]machine.Time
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

// putOff reports whether the burst has taken a call. If not, the burst is empty. It is for a machine that Bursts.
func (q *core[K]) putOff(now machine.Time, key K, c call) bool {
	b := &q.burst
	if !b.inRow || q.waiters > 0 || q.awaited.Len() > 0 || !q.m.Deferrable(now) || !valid(key) {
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
	if len(keys) > 1 {
		q.m.WarmKeys(keys)
	}
	for i, key := range keys {
		switch c, now := b.calls[i], b.times[i]; c.kind {
		case event:
			q.m.Add(now, key, c.cause)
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
