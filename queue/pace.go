package queue

import (
	"time"

	"github.com/wakeq/wakeq/internal/machine"
)

// maxPaceWait bounds a wait for a token, as someone may change the limit meanwhile.
const maxPaceWait = time.Second

// pacing is what the queue remembers of its dealings with Config.Pace.
type pacing struct {
	paced     bool         // it has refused a Ready key
	pacedTo   machine.Time // and has a token at this time
	chargedAt machine.Time // when it last gave one
	paid      bool         // and no hand-out has used that yet
}

// charge takes a token from Pace for a hand-out, or notes when there will be one.
// It reserves nothing, so a worker that leaves, or a key that does, owes nothing.
func (q *Queue[K]) charge(now machine.Time) bool {
	if q.paid {
		return true // a callback's panic stopped the last hand-out
	}
	pace, t := q.cfg.Pace, q.clock.time(now)
	if q.paced = !pace.AllowN(t, 1); !q.paced {
		q.chargedAt, q.paid = now, true
		return true
	}
	if now < q.chargedAt {
		// The clock has gone back, and the bucket would not fill until it had returned.
		pace.AllowN(t, 0)
		q.chargedAt = now
	}
	wait := maxPaceWait
	if s := (1 - pace.TokensAt(t)) / float64(pace.Limit()); s < wait.Seconds() && pace.Limit() > 0 && pace.Burst() > 0 {
		wait = max(time.Duration(s*float64(time.Second)), 1)
	}
	q.pacedTo = now.Add(wait)
	return false
}
