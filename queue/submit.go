package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/invariants"
	"github.com/wakeq/wakeq/internal/machine"
)

// A call adds an event or a deadline.
//
// The compiler keeps a struct of up to four fields in registers.
type call struct {
	kind     callKind
	trigger  machine.TriggerID
	priority int
	delay    time.Duration
}

type callKind uint8

const (
	deadline callKind = iota // plus a machine.Policy
	event    callKind = 4
	retry    callKind = 5

	viaAddAfter callKind = 8 // a flag, as client-go counts those calls
)

// deferredCalls are the last few calls in a row, noted but not applied yet. In a large queue
// a call mostly waits for memory, and several can wait together.
//
// Nobody can tell. Each call keeps its own time, every other use of the machine starts
// with lock, which applies them first, and no call is put off if a waiter or a
// callback would hear of it or if it could panic.
type deferredCalls[K comparable] struct {
	len   int
	inRow bool // the last call was one of these; a call on its own gains nothing by waiting
	timed bool // a call among them may arm a timer
	keys  [machine.WarmBatch]K
	calls [machine.WarmBatch]call
	times [machine.WarmBatch]machine.Time
}

// submit is the whole of a call: it locks, and applies or defers c.
func (q *Queue[K]) submit(key K, c call) {
	// Comparing a key with itself also makes an unhashable one panic here, and not later.
	if key != key { //nolint:gocritic,staticcheck // NaN
		return
	}
	q.mu.Lock()
	defer q.unlock()
	d, now, counted := &q.deferred, machine.Unread, c.kind&viaAddAfter != 0
	c.kind &^= viaAddAfter
	if c.kind != event || d.timed || q.m.Timed() {
		now = q.clock.read()
	}
	switch {
	case q.sink == nil || q.m.Closed():
	case counted:
		q.sink.Delayed()
	case c.kind == retry:
		q.sink.Retried(c.delay)
	}
	if !d.inRow || q.waiters > 0 || !q.m.Deferrable(now) {
		if d.len > 0 {
			q.applyDeferred()
		}
		d.inRow = true
		q.apply(now, key, c)
		return
	}
	d.keys[d.len], d.calls[d.len], d.times[d.len] = key, c, now
	d.timed = d.timed || c.kind != event
	if d.len++; d.len == len(d.keys) {
		q.applyDeferred()
	}
}

func (q *Queue[K]) applyDeferred() {
	d := &q.deferred
	keys := d.keys[:d.len]
	d.len, d.timed = 0, false
	if len(keys) > 1 {
		q.m.WarmKeys(keys)
	}
	for i := range keys {
		var none K
		q.apply(d.times[i], keys[i], d.calls[i])
		keys[i] = none
	}
	if invariants.Enabled {
		q.m.Check() // the call that follows may be a query
	}
}

func (q *Queue[K]) apply(now machine.Time, key K, c call) {
	switch cause := (machine.Cause{Trigger: c.trigger, Priority: c.priority}); c.kind {
	case event:
		q.m.Add(now, key, cause)
	case retry:
		q.m.Retry(now, key, c.delay)
	default:
		q.m.After(now, key, cause, c.delay, machine.Policy(c.kind))
	}
}
