package fuzz

import (
	"fmt"
	"strings"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// The queue's answers and the model's are compared as the text that a script
// expects. It leaves out only what is zero.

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

func formatWork(work model.Work) string {
	w := words{work.Key, strings.Join(work.Reason, "+")}
	w.add(work.Priority != 0, "priority=%d", work.Priority)
	w.add(work.Hot, "hot")
	return w.String()
}

func formatStatus(s model.Status) string {
	w := words{strings.ToLower(s.State.String())}
	if len(s.Pending) > 0 {
		w = append(w, strings.Join(s.Pending, "+"))
	}
	for _, t := range s.Timers {
		timer := t.Trigger + "@" + formatDuration(t.When)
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
	return w.String()
}

func formatAll(entries []string) string {
	if len(entries) == 0 {
		return "none"
	}
	return strings.Join(entries, ", ")
}
