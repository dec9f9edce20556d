package fuzz

import (
	"slices"
	"strconv"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
)

// hints are what the model may take from the queue, where the rules leave a choice.
type hints struct {
	key         string        // that it hands out
	anyOrder    bool          // any key that may start will do
	interrupted bool          // the key was Dirty and its run interrupted, which only the ledger is told
	early       time.Duration // by how much the jitter brings a first tick forward
}

// onModel is driver.do for the model, whose clock reads now after a step and
// otherwise before the call.
func (s *stage) onModel(m *model.Model, o op, now time.Time, h hints) answer {
	switch o.verb {
	case "next", "trynext":
		if w, ok := m.Next(h.key, h.anyOrder); ok {
			return answer{work: w}
		}
		if o.verb == "next" && m.Dismissed() {
			return answer{text: "shutdown"}
		}
		return answer{text: "none"}
	case "event":
		m.Add(o.key, s.names.Set(o.trigger), o.priority)
	case "after":
		m.After(o.key, s.names.Set(o.trigger), o.priority, o.d, o.replace)
	case "at":
		m.After(o.key, s.names.Set(o.trigger), o.priority, epoch.Add(o.d).Sub(now), o.replace)
	case "every":
		m.Every(o.key, s.names.Set(o.trigger), o.priority, o.d, o.d-h.early)
	case "add":
		m.Add(o.key, model.OnAdd, 0)
	case "addafter":
		m.AddAfter(o.key, o.d)
	case "addratelimited":
		m.Retry(o.key, m.When(o.key))
	case "forget":
		m.Forget(o.key)
	case "done":
		if m.Done(o.key) {
			return answer{text: "panic"}
		}
	case "finish":
		finishOnModel(m, o)
	case "hold":
		m.Hold(o.key, o.d)
	case "remove":
		m.Remove(o.key)
	case "pause", "resume":
		m.Pause(o.verb == "pause")
	case "pausegroup":
		m.PauseGroup(o.group, o.d)
	case "pauseatleast":
		m.PauseGroupAtLeast(o.group, o.d)
	case "retryafter":
		m.RetryAfter(o.key, retryAfter(o.d), o.d)
	case "setcap":
		m.RefreshLimits(o.group)
	case "shutdown", "shutdownwithdrain", "drain":
		m.ShutDown()
	case "step":
		m.SetClock(elapsed(now))
	case "setpace":
		if p := s.limits(o.group).Pace; p.Name != "" {
			m.SetPace(p, o.d)
		}
	default:
		return answer{text: s.askModel(m, o)}
	}
	return answer{}
}

func finishOnModel(m *model.Model, o op) {
	switch {
	case o.ranked:
		m.Fail(o.key, errFailed, &o.priority)
	case o.failed:
		m.Fail(o.key, errFailed, nil)
	default:
		m.Succeed(o.key)
	}
}

func (s *stage) askModel(m *model.Model, o op) string {
	explain := func(key string) string { return formatStatus(&s.names, sortTimers(&s.names, m.Explain(key, nil))) }
	switch o.verb {
	case "cancel":
		return strconv.FormatBool(m.Cancel(o.key, s.names.Set(o.trigger)))
	case "numrequeues":
		return strconv.Itoa(m.Explain(o.key, nil).Failures)
	case "len":
		return strconv.Itoa(m.Stats().Ready)
	case "shuttingdown":
		return strconv.FormatBool(m.ShuttingDown())
	case "explain":
		return explain(o.key)
	case "all":
		var entries []string
		for _, key := range m.Keys() {
			entries = append(entries, key+" "+explain(key))
		}
		slices.Sort(entries)
		return formatAll(entries)
	case "stats":
		return formatStats(m.Stats())
	case "groups":
		return formatGroups(m.Groups(nil))
	}
	return ""
}
