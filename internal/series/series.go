// Package series is the one translation of a queue's changes into the seven workqueue
// series that client-go and controller-runtime both have. It imports only machine.
package series

import (
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// A Sink keeps the series of one queue. All its methods but Close are called with the
// queue's lock held. A run's start counts from the queue's creation.
type Sink interface {
	// Due tells that a key has become Ready or Dirty.
	Due(priority int)
	// Raised tells that a due key has another priority. Only in stock order can that be a lower one.
	Raised(from, to int)
	// Retracted tells that a key is no longer due, and has not run.
	Retracted(priority int)
	// Started tells that a due key is being handed out.
	Started(priority int, waited, start time.Duration)
	// Ended tells that a run has ended.
	Ended(ran, start time.Duration)

	// Delayed tells of a call of AddAfter before shutdown.
	Delayed()
	// Retried tells of a retry before shutdown, with the Limiter's delay.
	Retried(d time.Duration)

	// Unfinished tells the ages of the runs in progress, in seconds. That is every Period
	// on the queue's clock until shutdown, from a run's start until both have been 0.
	Unfinished(total, longest float64)

	// Close tells, once, that no key will become due any more. Runs may still start and end.
	Close()
}

// Period is how often both ecosystems update the gauges of unfinished work.
const Period = 500 * time.Millisecond

// Report tells s what a change means to it.
func Report(s Sink, c *machine.Change) {
	if c.HandOut() {
		s.Started(c.Priority, c.At.Since(c.Since), time.Duration(c.At))
		return
	}
	if c.EndsRun() {
		s.Ended(c.At.Since(c.Since), time.Duration(c.Since))
	}
	switch was, is := c.From.Due(), c.To.Due(); {
	case is && !was:
		s.Due(c.Priority)
	case was && !is:
		s.Retracted(c.Was)
	case c.Was != c.Priority:
		s.Raised(c.Was, c.Priority)
	}
}
