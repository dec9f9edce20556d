package debug

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A next says when a key runs next, and why, if nothing more happens to it.
type next struct {
	// WaitsFor is "worker", "timer", "run" for the end of the one in progress, a gate,
	// a Status.Blocked, or "event" if no run is to come.
	WaitsFor string    `json:"waitsFor"`
	At       time.Time `json:"at,omitzero"` // the earliest that it can start, if that is known
	Reason   []string  `json:"reason"`
}

// never reports whether t is the queue's "for ever", which is 292 years after its creation.
func never(t, now time.Time) bool { return t.Sub(now) > 250*365*24*time.Hour }

// nextRun works a key's next run out from its Status.
func (s *scan[K]) nextRun(status *queue.Status, groupPausedUntil time.Time) next {
	n := next{WaitsFor: "event", Reason: status.Pending.Names()}
	switch {
	case status.State == queue.Dirty:
		n.WaitsFor = "run"
	case status.State != queue.Ready:
		s.firstDue(status, &n)
	case status.Blocked == "":
		n.WaitsFor, n.At = "worker", s.now
	case status.Blocked == "group-pause":
		n.WaitsFor, n.At = status.Blocked, groupPausedUntil
	default:
		n.WaitsFor = status.Blocked
	}
	if never(n.At, s.now) {
		n.At = time.Time{}
	}
	if s.stats.Paused && len(n.Reason) > 0 {
		n.WaitsFor = "pause"
	}
	return n
}

// firstDue finds what first makes due a key that is not: a gate that opens, or a timer.
func (s *scan[K]) firstDue(status *queue.Status, n *next) {
	if len(n.Reason) > 0 && status.Gate != "" {
		n.WaitsFor, n.At = status.Gate, status.NotBefore
	}
	gate, opens := timersGate(status)
	for _, t := range status.Timers {
		waitsFor, at := "timer", t.When
		if slices.Contains(s.gated, t.Trigger) && opens.After(at) {
			waitsFor, at = gate, opens
		}
		if !never(t.When, s.now) && (n.At.IsZero() || at.Before(n.At)) {
			n.WaitsFor, n.At = waitsFor, at
		}
	}
	for _, t := range status.Timers {
		if !t.When.After(n.At) && !never(t.When, s.now) {
			n.Reason = append(n.Reason, t.Trigger)
		}
	}
	slices.Sort(n.Reason)
	if n.Reason = slices.Compact(n.Reason); status.State == queue.Running && !n.At.After(s.now) {
		n.WaitsFor = "run"
	}
}

// timersGate returns what a firing of one of Config.GatedTimers would wait for, and until when.
func timersGate(status *queue.Status) (gate string, opens time.Time) {
	if status.Gate != "debounce" {
		gate, opens = status.Gate, status.NotBefore
	}
	for _, t := range status.Timers {
		if t.Trigger == "retry" && t.When.After(opens) {
			return "backoff", t.When
		}
	}
	return gate, opens
}
