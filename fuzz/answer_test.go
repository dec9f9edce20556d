package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// An answer is written as a script expects it, which leaves out only what is zero.

type words []string

func (w *words) add(when bool, format string, args ...any) {
	if when {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

func (w words) String() string {
	if len(w) == 0 {
		return "none"
	}
	return strings.Join(w, " ")
}

func formatWork(n *model.Names, work model.Work) string {
	w := words{work.Key, n.Format(work.Reason)}
	w.add(work.Priority != 0, "priority=%d", work.Priority)
	w.add(work.Hot, "hot")
	return w.String()
}

func formatStatus(n *model.Names, s model.Status) string {
	w := words{strings.ToLower(s.State.String())}
	if s.Pending != 0 {
		w = append(w, n.Format(s.Pending))
	}
	for _, t := range s.Timers {
		timer := n.Format(t.Trigger) + "@" + formatDuration(t.When)
		if t.Period != 0 {
			timer += "/" + formatDuration(t.Period)
		}
		w = append(w, timer)
	}
	if s.Gate != "" || s.NotBefore != 0 {
		w = append(w, "gate="+s.Gate+"@"+formatDuration(s.NotBefore))
	}
	w.add(s.Failures != 0, "failures=%d", s.Failures)
	w.add(s.Hot, "hot")
	w.add(s.Slow, "slow")
	w.add(s.Suspect, "suspect")
	w.add(s.Blocked != "", "blocked=%s", s.Blocked)
	return w.String()
}

func formatStats(s queue.Stats) string {
	var w words
	count := func(name string, n int) { w.add(n != 0, "%s=%d", name, n) }
	count("waiting", s.Waiting)
	count("held", s.Held)
	count("ready", s.Ready)
	count("running", s.Running)
	count("dirty", s.Dirty)
	count("onhold", s.OnHold)
	count("debounced", s.Debounced)
	count("throttled", s.Throttled)
	count("backingoff", s.BackingOff)
	count("hot", s.Hot)
	count("blocked", s.Blocked)
	count("noroom", s.Slow)
	count("slowruns", s.SlowRuns)
	w.add(s.Paused, "paused")
	return w.String()
}

// sortTimers puts the model's timers in the queue's order.
func sortTimers(n *model.Names, s model.Status) model.Status {
	slices.SortFunc(s.Timers, func(a, b model.Timer) int {
		if a.When != b.When {
			return cmp.Compare(a.When, b.When)
		}
		return strings.Compare(n.Format(a.Trigger), n.Format(b.Trigger))
	})
	return s
}

func formatGroups(groups []model.GroupStatus) string {
	var entries []string
	for _, g := range groups {
		w := words{cmp.Or(g.Name, noGroup)}
		w.add(g.Ready != 0, "ready=%d", g.Ready)
		w.add(g.Running != 0, "running=%d", g.Running)
		w.add(g.Slow != 0, "slow=%d", g.Slow)
		w.add(g.Suspect, "suspect")
		w.add(g.Limit != 0, "limit=%d", g.Limit)
		w.add(g.Blocked != "", "blocked=%s", g.Blocked)
		w.add(g.PausedUntil != 0, "until=%s", formatDuration(g.PausedUntil))
		entries = append(entries, w.String())
	}
	return formatAll(entries)
}

// formatOutcome is for a call that may block, or a run's context.
var owedKeys = regexp.MustCompile(`(\d+) (?:key was|keys were) still owed a run`)

func formatOwed(paused bool, keys string) string {
	if paused {
		return "paused,owed=" + keys
	}
	return "owed=" + keys
}

// formatDrain is formatOutcome for the model's Drain.
func formatDrain(over bool, paused, dropped int) string {
	switch {
	case over && dropped > 0:
		return formatOwed(paused > 0, fmt.Sprint(paused+dropped))
	case paused > 0:
		return formatOutcome(over, queue.ErrPaused)
	}
	return formatOutcome(over, nil)
}

func formatOutcome(over bool, err error) string {
	switch {
	case !over:
		return "waiting"
	case err == nil:
		return "ok"
	case errors.Is(err, queue.ErrShutDown):
		return "shutdown"
	case owedKeys.MatchString(err.Error()):
		return formatOwed(errors.Is(err, queue.ErrPaused), owedKeys.FindStringSubmatch(err.Error())[1])
	case errors.Is(err, queue.ErrPaused):
		return "paused"
	case errors.Is(err, queue.ErrInterrupted):
		return "interrupted"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	}
	return err.Error()
}

func formatAll(entries []string) string {
	if len(entries) == 0 {
		return "none"
	}
	return strings.Join(entries, ", ")
}
