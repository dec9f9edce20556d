package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/machine"
	"github.com/wakeq/wakeq/internal/series"
)

// keepTime starts or stops the timekeeper: the one goroutine of a measured queue, which rings
// alarms and updates the gauges on time even if every worker is stuck.
func (q *core[K]) keepTime(on bool) {
	switch {
	case on && q.timekeeper == nil:
		q.timekeeper = newSleeper()
		go func(s *sleeper) {
			for q.keepTimeOnce(s) { //nolint:revive // the condition does the work
			}
		}(q.timekeeper)
	case !on && q.timekeeper != nil:
		q.signal(q.timekeeper)
		q.timekeeper = nil
	}
}

// keepTimeOnce works off a batch of alarms or else sleeps. It reports false once s is dismissed.
func (q *core[K]) keepTimeOnce(s *sleeper) bool {
	q.lock()
	defer q.unlock()
	if q.timekeeper != s {
		return false
	}
	now := q.clock.read()
	q.notifyObservers() // of a burst
	if now >= q.gauges.next {
		q.updateGauges(now)
	}
	if q.m.Behind(now) {
		q.m.Expire(now)
	} else {
		q.sleep(s, now, nil)
	}
	return true
}

// gauges are the two series of unfinished work. They are updated on a grid, as client-go's
// are, but only while there is something to tell.
type gauges struct {
	origin machine.Time // of the grid
	next   machine.Time // or Never
}

func (g *gauges) schedule(now machine.Time) {
	g.next = now.Add(series.Period - now.Since(g.origin)%series.Period)
}

func (q *core[K]) updateGauges(now machine.Time) {
	var total float64
	var longest time.Duration
	for i := range q.m.Runs() {
		_, _, start, _ := q.m.RunAt(i)
		total, longest = total+now.Since(start).Seconds(), max(longest, now.Since(start))
	}
	q.gauges.next = machine.Never
	if q.m.Runs() > 0 {
		q.gauges.schedule(now)
	}
	q.sink.Unfinished(total, longest.Seconds())
}
