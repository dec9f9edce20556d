package queue

import (
	"slices"

	"github.com/wakeq/wakeq/internal/machine"
)

// sleepers are the blocked workers. One of them, the watch, also waits for the
// clock, so the queue needs no goroutine of its own.
//
// At most one worker is on its way from a signal to the lock. Its own unlock
// signals the next, whether it took a key or left without one, so no wake-up is
// lost and a thousand workers do not all start for one key.
type sleepers struct {
	asleep int  // all whom rouse may have to wake: workers, meters and drainers
	waking bool // a worker has been signalled and has not locked yet

	idle   []*sleeper // all but the watch, the latest last
	watch  *sleeper
	alarm  alarm
	spares []*sleeper
}

type sleeper struct {
	signal    chan struct{} // holds one
	signalled bool
}

// wakeTime returns when a worker could next find a key that it cannot have now.
func (q *Queue[K]) wakeTime() machine.Time {
	if q.paced && q.m.Count(machine.Ready) > 0 {
		return min(q.pacedTo, q.m.NextAlarm())
	}
	return q.m.NextAlarm()
}

// rouse wakes those for whom there is something to do.
func (q *Queue[K]) rouse() {
	for _, m := range q.meters {
		q.rouseMeter(m)
	}
	if len(q.drainers) > 0 {
		q.releaseDrainers(q.drained)
	}
	if q.waking {
		return
	}
	work := q.m.Closed()
	if q.m.Count(machine.Ready) > 0 {
		work = !q.paced
	}
	at := q.wakeTime()
	unwatched := at != machine.Never && (q.watch == nil || q.alarm.c == nil || at < q.alarm.at)

	var s *sleeper
	switch n := len(q.idle) - 1; {
	case n >= 0 && (work || unwatched && q.watch == nil):
		s, q.idle = q.idle[n], q.idle[:n]
	case q.watch != nil && (work || unwatched):
		s, q.watch = q.watch, nil
	default:
		return
	}
	q.waking, s.signalled = true, true
	s.signal <- struct{}{}
}

// sleep releases the lock until there may be a key for the caller, or cancel is
// closed. It holds the lock again when it returns.
func (q *Queue[K]) sleep(now machine.Time, cancel <-chan struct{}) {
	at := q.wakeTime()
	watch := q.watch == nil && at != machine.Never
	if watch && !q.alarm.set(&q.clock, now, at) {
		q.release() // or alarms that keep coming, and give this worker nothing, would lock everyone out
		q.lock()
		return
	}
	var s *sleeper
	if n := len(q.spares) - 1; n >= 0 {
		s, q.spares = q.spares[n], q.spares[:n]
	} else {
		s = &sleeper{signal: make(chan struct{}, 1)}
	}
	ring := q.alarm.c
	if watch {
		q.watch = s
	} else {
		q.idle, ring = append(q.idle, s), nil
	}
	q.asleep++
	q.release()

	var signalled, rang bool
	if ring == nil && cancel == nil {
		<-s.signal
		signalled = true
	} else {
		select {
		case <-s.signal:
			signalled = true
		case <-ring:
			rang = true
		case <-cancel:
		}
	}

	q.lock()
	q.asleep--
	if rang && q.alarm.c == ring {
		q.alarm.c = nil
	}
	switch {
	case s.signalled:
		q.waking, s.signalled = false, false
		if !signalled {
			<-s.signal
		}
	case watch:
		q.watch = nil
	default:
		i := slices.Index(q.idle, s)
		q.idle = slices.Delete(q.idle, i, i+1)
	}
	q.spares = append(q.spares, s)
}
