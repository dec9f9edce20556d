package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// blocking is who waits, and for what. One sleeper, the watch, also waits for the clock. That is
// the timekeeper if there is one, and otherwise a worker, so the queue needs no goroutine of its own.
//
// At most one worker is on its way from a signal to the lock. Its own unlock
// signals the next, whether it took a key or left without one, so no wake-up is
// lost and a thousand workers do not all start for one key.
type blocking struct {
	waiters int  // all whom wake may have to wake: blocked workers, the timekeeper and drainers
	waking  bool // a worker has been signalled and has not locked yet

	idle       sleeperList // the blocked workers but the watch
	watch      *sleeper
	timekeeper *sleeper
	timer      wakeTimer
	spares     sleeperList
}

// maxSpareSleepers are kept, so that a steady flow allocates nothing.
const maxSpareSleepers = 256

type sleeper struct {
	signal       chan struct{}    // holds one
	asleep       bool             // and not signalled
	ring         <-chan time.Time // the timer that it waits for, as the watch
	above, below *sleeper
}

func newSleeper() *sleeper { return &sleeper{signal: make(chan struct{}, 1)} }

// A sleeperList is a stack that any member can leave.
type sleeperList struct {
	top *sleeper
	len int
}

func (l *sleeperList) push(s *sleeper) {
	s.above, s.below = nil, l.top
	if l.top != nil {
		l.top.above = s
	}
	l.top = s
	l.len++
}

func (l *sleeperList) remove(s *sleeper) {
	if s.below != nil {
		s.below.above = s.above
	}
	if s.above != nil {
		s.above.below = s.below
	} else {
		l.top = s.below
	}
	s.above, s.below = nil, nil
	l.len--
}

// wakeTime returns when the watch must look at the queue again.
func (q *core[K]) wakeTime() machine.Time { return min(q.m.NextAlarm(), q.gauges.next) }

// othersWait reports whether anyone waits but the timekeeper.
func (b *blocking) othersWait() bool {
	return b.waiters > 1 || b.waiters == 1 && (b.timekeeper == nil || !b.timekeeper.asleep)
}

// mayWake is false if wake has nothing to do: nobody waits, or only a timekeeper whose timer is set.
func (q *core[K]) mayWake() bool {
	return q.waiters > 0 && (q.waiters > 1 || q.timekeeper == nil || q.watch != q.timekeeper || !q.watchedUntil(q.wakeTime()))
}

// watchedUntil reports whether the watch will wake no later than at. It may be waiting for a
// timer that has rung for an earlier watch, who had not yet come back to say so.
func (b *blocking) watchedUntil(at machine.Time) bool {
	return b.watch != nil && b.timer.ringsBy(at) && b.watch.ring == b.timer.channel()
}

// wake signals those for whom there is something to do.
func (q *core[K]) wake() {
	if len(q.drainers) > 0 {
		q.releaseDrainers(q.drained)
	}
	if q.idle.top != nil || q.watch != nil && q.watch != q.timekeeper {
		if q.m.CanStart() || q.m.Closed() && (q.m.Exhausted() || q.m.Behind(machine.Unread)) {
			q.wakeWorker()
		}
	}
	switch at := q.wakeTime(); {
	case at == machine.Never || q.watchedUntil(at):
	case q.watch != nil && q.clock.custom == nil:
		q.timer.set(&q.clock, q.clock.read(), at) // far cheaper than waking the watch to do it
	case q.watch != nil:
		q.signal(q.watch)
	case q.timekeeper != nil:
		q.signal(q.timekeeper)
	default:
		q.wakeWorker()
	}
}

// wakeWorker leaves the watch asleep if it can.
func (q *core[K]) wakeWorker() {
	if q.idle.top != nil {
		q.signal(q.idle.top)
	} else if q.watch != nil && q.watch != q.timekeeper {
		q.signal(q.watch)
	}
}

func (q *core[K]) signal(s *sleeper) {
	worker := s != q.timekeeper
	if !s.asleep || worker && q.waking {
		return
	}
	q.leaveSleep(s, worker)
	q.waking = q.waking || worker
	s.signal <- struct{}{}
}

func (q *core[K]) leaveSleep(s *sleeper, worker bool) {
	s.asleep = false
	if s == q.watch {
		q.watch = nil
	} else if worker {
		q.idle.remove(s)
	}
}

// blockWorker releases the lock until there may be a key for the caller, or cancel is
// closed. It holds the lock again when it returns.
func (q *core[K]) blockWorker(now machine.Time, cancel <-chan struct{}) {
	s := q.spares.top
	if s != nil {
		q.spares.remove(s)
	} else {
		s = newSleeper()
	}
	if signalled := q.sleep(s, now, cancel); signalled {
		q.waking = false
	}
	if q.spares.len < maxSpareSleepers {
		q.spares.push(s)
	}
}

// sleep is blockWorker for the timekeeper too. It reports whether s was signalled.
func (q *core[K]) sleep(s *sleeper, now machine.Time, cancel <-chan struct{}) bool {
	worker := s != q.timekeeper
	var ring <-chan time.Time
	switch at := q.wakeTime(); {
	case at == machine.Never || q.watch != nil || worker && q.timekeeper != nil:
		if worker {
			q.idle.push(s)
		}
	case q.timer.set(&q.clock, now, at):
		ring = q.timer.channel()
		q.watch, s.ring = s, ring
	default:
		q.wakeAndUnlock() // or alarms that keep coming, and give this worker nothing, would lock everyone out
		q.lock()
		return false
	}
	s.asleep = true
	q.waiters++
	q.wakeAndUnlock()

	var received, rang bool
	if ring == nil && cancel == nil {
		_, received = <-s.signal
	} else {
		select {
		case _, received = <-s.signal:
		case <-ring:
			rang = true
		case <-cancel:
		}
	}

	q.lock()
	q.waiters--
	if rang {
		q.timer.heard(ring)
	}
	if s.asleep {
		q.leaveSleep(s, worker)
		return false
	}
	if !received {
		<-s.signal
	}
	return true
}
