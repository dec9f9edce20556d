package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// A call adds an event or a deadline.
type call struct {
	kind     callKind
	trigger  machine.TriggerID
	priority int
	delay    time.Duration
}

type callKind uint8

const (
	event callKind = iota
	deadlineEarliest
	deadlineReplace
	retry
)

// A burst is the last few calls in a row, noted but not applied yet. In a large queue
// a call mostly waits for memory, and a burst of them can wait together.
//
// Nobody can tell. Each call keeps its own time, every other use of the machine starts
// with lock, which applies them first, and no call is put off if a sleeper or a
// callback would hear of it or if it could panic.
type burst[K comparable] struct {
	len   int
	open  bool // the last call was one of these; a call on its own gains nothing by waiting
	timed bool // a call among them may arm a timer
	keys  [machine.WarmBatch]K
	calls [machine.WarmBatch]call
	times [machine.WarmBatch]machine.Time
}

// submit is the whole of a call: it locks, and applies c or adds it to the burst.
func (q *Queue[K]) submit(key K, c call, countsAsRetry bool) {
	// Comparing a key with itself also makes an unhashable one panic here, and not in flush.
	if key != key { //nolint:gocritic,staticcheck // NaN
		return
	}
	q.mu.Lock()
	defer q.unlock()
	if countsAsRetry {
		q.countRetry()
	}
	b := &q.burst
	var now machine.Time
	if c.kind != event || b.timed || q.timed || q.m.Timed() {
		now = q.clock.read()
	}
	if !b.open || !q.m.Batchable(now) || q.asleep > 0 || q.cfg.Observe != nil || q.cfg.Group != nil {
		if b.len > 0 {
			q.flush()
		}
		b.open = true
		q.apply(now, key, c)
		return
	}
	b.keys[b.len], b.calls[b.len], b.times[b.len] = key, c, now
	b.timed = b.timed || c.kind != event
	if b.len++; b.len == len(b.keys) {
		q.flush()
	}
}

func (q *Queue[K]) flush() {
	b := &q.burst
	keys := b.keys[:b.len]
	b.len, b.timed = 0, false
	if len(keys) > 1 {
		q.m.WarmKeys(keys)
	}
	for i := range keys {
		var none K
		q.apply(b.times[i], keys[i], b.calls[i])
		keys[i] = none
	}
}

func (q *Queue[K]) apply(now machine.Time, key K, c call) {
	switch cause := (machine.Cause{Trigger: c.trigger, Priority: c.priority}); c.kind {
	case event:
		q.m.Add(now, key, cause)
	case retry:
		q.m.Retry(now, key, c.delay)
	default:
		q.m.After(now, key, cause, c.delay, c.kind == deadlineReplace)
	}
}
