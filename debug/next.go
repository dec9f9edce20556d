package debug

import (
	"slices"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// A next says when a key runs next, and why, if nothing more happens to it.
type next struct {
	// WaitsFor is "worker", "timer", "run" for the end of the one in progress, a gate,
	// a Status.Blocked, "pace" for the queue's, or "event" if no run is to come.
	WaitsFor string    `json:"waitsFor"`
	At       time.Time `json:"at,omitzero"` // the earliest that it can start, if that is known
	Reason   []string  `json:"reason"`
	Group    string    `json:"group,omitzero"` // that it will run in
}

// never reports whether t is the queue's "for ever", which is 292 years after its creation.
func never(t, now time.Time) bool { return t.Sub(now) > 250*365*24*time.Hour }

// nextRun works a key's next run out from its Status, and from the limits that it will meet.
func (s *scan[K]) nextRun(key K, status *queue.Status) next {
	n, group := next{WaitsFor: "event", Reason: status.Pending.Names()}, status.Group
	switch {
	case status.State == queue.Idle: // its text may be anyone's, so Config.Group is not asked
		return n
	case status.State == queue.Dirty:
		n.WaitsFor = "run"
	case status.State != queue.Ready:
		s.firstDue(status, &n)
	case status.Blocked == "":
		n.WaitsFor, n.At = "worker", s.now
		if s.paced {
			n.WaitsFor = "pace"
		}
	case status.Blocked == "group-pace" || status.Blocked == "group-pause":
		n.WaitsFor, n.At = status.Blocked, s.now
	default:
		n.WaitsFor = status.Blocked
	}
	if status.State != queue.Ready {
		group = s.q.GroupOf(key)
	}
	n.Group = clipGroup(group)
	if len(n.Reason) == 0 && n.At.IsZero() {
		return n
	}

	s.applyLimits(group, &n)
	for _, t := range status.Timers {
		if !t.When.After(n.At) && !never(t.When, s.now) {
			n.Reason = append(n.Reason, t.Trigger)
		}
	}
	slices.Sort(n.Reason)
	n.Reason = slices.Compact(n.Reason)
	if never(n.At, s.now) {
		n.At = time.Time{}
	}
	if s.stats.Paused {
		n.WaitsFor = "pause"
	}
	return n
}

// applyLimits puts n off until its group's pause has ended, and each pace has a token.
func (s *scan[K]) applyLimits(group string, n *next) {
	queueToken, groupToken := s.q.NextTokens(group)
	now := s.q.Now() // a token that is there already has a time no later than this
	putOff := func(limit string, until time.Time) {
		if until.After(now) && until.After(n.At) {
			n.WaitsFor, n.At = limit, until
		}
	}
	putOff("group-pause", s.limited(group).PausedUntil)
	if !n.At.IsZero() { // otherwise it waits for some run to end, and tokens may have come by then
		putOff("group-pace", groupToken)
		// A key that is Ready for a worker would meet the queue's pace only after that.
		if n.WaitsFor != "worker" {
			putOff("pace", queueToken)
		}
	}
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
	if status.State == queue.Running && !n.At.After(s.now) {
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
