package machine

import "github.com/wakeq/wakeq/heap"

// A timeline is the time, and the alarms to come. What an alarm does is in alarm.go.
type timeline struct {
	now    Time // of the call in progress
	latest Time // the latest that any call has had, or 0
	next   Time // what NextAlarm returns

	alarms    heap.Slots // of the keys, by slot
	drawn     int64      // the last sequence number, of which an alarm keeps 32 bits
	nextLimit Time       // the first alarm of package limit; those go on after Close
	nextSlow  Time       // no run turns slow before this

	alwaysTimed bool // every call depends on the time, alarms or not
	needsTime   bool

	closed   bool
	closedAt Time
}

// setTime starts a call, and reports whether time has left it anything to do.
func (t *timeline) setTime(now Time) bool {
	t.now, t.latest = now, max(t.latest, now)
	return t.next <= now
}

// NextAlarm returns a time before which nothing happens by itself, or Never.
func (t *timeline) NextAlarm() Time { return t.next }

// Behind reports whether Expire has work to do.
func (t *timeline) Behind(now Time) bool { return t.next <= now }

// NeedsTime reports whether a call that is given no duration needs the time. Reading
// the clock costs as much as an Add.
func (t *timeline) NeedsTime() bool { return t.needsTime }

// ExpectAlarm tells of a call that may set an alarm, and that the caller has put off.
func (t *timeline) ExpectAlarm() { t.needsTime = true }

func (t *timeline) updateNext() {
	t.next = min(Time(t.alarms.Next()), t.nextLimit, t.nextSlow)
	t.needsTime = t.alwaysTimed || t.next != Never || t.alarms.Len() > 0
	if t.closed && t.alarms.Len() > 0 {
		t.next = Unread // every key's alarm is overdue: it rings or is dropped
	}
}

// Now returns the time of the last call.
func (t *timeline) Now() Time { return t.now }

// Close makes the machine ignore events, timers and holds from now on. Expire then rings the keys'
// alarms that were overdue at this time, and drops the rest. It reports whether it was open.
func (t *timeline) Close(now Time) bool {
	t.setTime(now)
	if t.closed {
		return false
	}
	t.closed, t.closedAt = true, now
	t.updateNext()
	return true
}

// Closed reports whether Close has been called.
func (t *timeline) Closed() bool { return t.closed }

// An alarm is when a timer fires or a gate opens. Alarms with
// equal times ring in the order they were set, except across the one point in 4 billion
// where the sequence number wraps. The zero alarm is not set.
type alarm struct {
	when Time
	seq  uint32
}

func (a alarm) set() bool { return a.seq != 0 }

func (a alarm) before(b alarm) bool { return a.when < b.when || a.when == b.when && a.seq < b.seq }

func (t *timeline) newAlarm(when Time) alarm { return alarm{when, t.draw()} }

// draw returns the next sequence number, which is never 0.
func (t *timeline) draw() uint32 {
	t.drawn++
	if uint32(t.drawn) == 0 {
		t.drawn++
	}
	return uint32(t.drawn)
}

// widen returns all the bits of a sequence number, taking it for one of the last 4 billion.
func (t *timeline) widen(seq uint32) int64 { return t.drawn - int64(uint32(t.drawn)-seq) }

// A key that has alarms has one entry in timeline.alarms, which is no later than the first
// of them. It may be earlier: an alarm that moves later, or goes while others stay, leaves
// the entry alone, and the key is filed again when that comes up. So most changes of a
// deadline do not touch the heap, which at a million keys saves four cache misses.

// filed returns the key's entry, which is not set if there is none.
func (t *timeline) filed(slot int32) alarm {
	when, seq, _ := t.alarms.Get(slot)
	return alarm{Time(when), uint32(seq)}
}

// fileBy makes the key's entry no later than a.
func (t *timeline) fileBy(slot int32, a alarm) {
	if f := t.filed(slot); !f.set() || a.before(f) {
		t.fileExactly(slot, a)
	}
}

func (t *timeline) fileExactly(slot int32, a alarm) {
	t.alarms.Set(slot, int64(a.when), uint64(a.seq))
	t.updateNext()
}

func (t *timeline) unfile(slot int32) {
	if t.alarms.Remove(slot) {
		t.updateNext()
	}
}
