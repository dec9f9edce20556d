package fuzz

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// A ledger checks the promises alone, without the model: it notes what the calls
// have asked for, and holds the queue's answers against that. It knows nothing of
// order, priorities, or any gate but Hold.
type ledger struct {
	config   config
	now      time.Duration
	closed   bool
	accounts map[string]*account
}

// An account is what the queue owes one key.
type account struct {
	events    map[string]bool
	reached   map[string]bool // deadlines whose time has come
	deadlines map[string]model.Timer
	held      bool
	heldUntil time.Duration
	unsure    bool // whether the retry has fired: Explain shows the same for an event of that name

	running bool
	reason  []string // of the last run
	failed  bool     // so the next may repeat that Reason
}

func (l *ledger) account(key string) *account {
	if l.accounts[key] == nil {
		l.accounts[key] = &account{events: map[string]bool{}, reached: map[string]bool{}, deadlines: map[string]model.Timer{}}
	}
	return l.accounts[key]
}

func (a *account) pass(now time.Duration) {
	a.held = a.held && now < a.heldUntil
	for trigger, t := range a.deadlines {
		if t.When > now {
			continue
		}
		a.reached[trigger] = true
		delete(a.deadlines, trigger)
		if t.Period > 0 {
			t.When = model.NextTick(t.When, t.Period, now)
			a.deadlines[trigger] = t
		}
	}
}

func (a *account) ask(trigger string, when time.Duration, replace bool) {
	t, armed := a.deadlines[trigger]
	if replace {
		a.retract(trigger)
	}
	if replace || !armed || when < t.When {
		a.deadlines[trigger] = model.Timer{Trigger: trigger, When: when, Period: t.Period}
	}
}

func (a *account) cancel(trigger string) {
	delete(a.deadlines, trigger)
	a.retract(trigger)
}

func (a *account) retract(trigger string) {
	delete(a.reached, trigger)
	a.unsure = a.unsure && trigger != "retry"
}

// adoptRetry takes the queue's word for the retry, which the Limiter and Finish decide.
func (a *account) adoptRetry(s model.Status) {
	a.cancel("retry")
	if t, ok := timerOf(s, "retry"); ok {
		a.deadlines["retry"] = t
	}
	if a.unsure = a.events["retry"]; !a.unsure && slices.Contains(s.Pending, "retry") {
		a.reached["retry"] = true
	}
}

func timerOf(s model.Status, trigger string) (model.Timer, bool) {
	for _, t := range s.Timers {
		if t.Trigger == trigger {
			return t, true
		}
	}
	return model.Timer{}, false
}

// note records a call that has been made, other than next.
func (l *ledger) note(o op, now time.Time, h hints, explain func(key string) model.Status) error {
	l.now = elapsed(now)
	switch o.verb {
	case "step":
		for _, a := range l.accounts {
			a.pass(l.now)
		}
	case "shutdown", "shutdownwithdrain", "drain":
		l.closed = true
		for key, a := range l.accounts {
			if clear(a.deadlines); a.held {
				clear(a.events)
			}
			if a.held = false; a.unsure {
				a.adoptRetry(explain(key))
			}
		}
	}
	if o.key == "" {
		return nil
	}
	a := l.account(o.key)
	if !l.closed {
		l.noteRequest(a, o, now, h)
	}
	wantsRetry := o.verb == "addratelimited" || o.verb == "finish" && o.failed && a.running
	switch {
	case o.verb == "cancel", o.verb == "every" && o.d <= 0:
		a.cancel(o.trigger)
	case o.verb == "remove":
		clear(a.deadlines)
		if a.held = false; a.running {
			a.adoptRetry(explain(o.key))
		} else {
			clear(a.events)
			clear(a.reached)
			a.failed, a.unsure = false, false
		}
	case o.verb == "addratelimited":
		before, armed := a.deadlines["retry"]
		a.adoptRetry(explain(o.key))
		if after, ok := a.deadlines["retry"]; armed && (!ok || after.When > before.When) {
			return fmt.Errorf("the retry of %s at %v was lost", o.key, before.When)
		}
	case o.verb == "finish" && a.running:
		a.adoptRetry(explain(o.key))
		a.running, a.failed = false, o.failed
	case o.verb == "done":
		a.running = false
	}
	if _, armed := a.deadlines["retry"]; wantsRetry && !l.closed && !armed && !a.reached["retry"] && !a.unsure {
		return fmt.Errorf("%s has failed and has no retry", o.key)
	}
	a.pass(l.now)
	return nil
}

// noteRequest records the calls that a queue ignores after shutdown.
func (l *ledger) noteRequest(a *account, o op, now time.Time, h hints) {
	in := func(d time.Duration) time.Duration { return model.Later(l.now, max(d, 0)) }
	switch {
	case o.verb == "add", o.verb == "addafter" && o.d <= 0:
		a.events["add"] = true
	case o.verb == "event":
		a.events[o.trigger] = true
	case o.verb == "addafter":
		a.ask("after", in(o.d), l.config.replaces(o.key))
	case o.verb == "after":
		a.ask(o.trigger, in(o.d), o.replace)
	case o.verb == "at":
		a.ask(o.trigger, in(epoch.Add(o.d).Sub(now)), o.replace)
	case o.verb == "every" && o.d > 0 && a.deadlines[o.trigger].Period != o.d:
		a.ask(o.trigger, in(o.d-h.early), false)
		a.deadlines[o.trigger] = model.Timer{Trigger: o.trigger, When: a.deadlines[o.trigger].When, Period: o.d}
	case o.verb == "hold":
		a.held, a.heldUntil = true, in(o.d)
	}
}

func (a *account) owed() []string {
	owed := slices.AppendSeq(slices.Collect(maps.Keys(a.events)), maps.Keys(a.reached))
	slices.Sort(owed)
	return slices.Compact(owed)
}

func (l *ledger) handOut(w model.Work) error {
	a := l.account(w.Key)
	owed := a.owed()
	switch {
	case a.running:
		return fmt.Errorf("%s was handed out twice", w.Key)
	case len(owed) == 0:
		return fmt.Errorf("%s ran with no event and before any deadline", w.Key)
	case a.held && len(a.reached) == 0 && !a.unsure:
		return fmt.Errorf("an event ran %s during a Hold", w.Key)
	}
	for _, name := range owed {
		if !slices.Contains(w.Reason, name) {
			return fmt.Errorf("the run of %s does not serve %s", w.Key, name)
		}
	}
	for _, name := range w.Reason {
		if carried := a.failed && slices.Contains(a.reason, name); !carried && !slices.Contains(owed, name) {
			return fmt.Errorf("the run of %s serves %s, which is not due", w.Key, name)
		}
	}
	clear(a.events)
	clear(a.reached)
	a.running, a.reason, a.failed, a.unsure = true, w.Reason, false, false
	return nil
}

// audit checks that the queue has on its books exactly what it owes the key.
func (l *ledger) audit(key string, s model.Status) error {
	a := l.account(key)
	if owed := a.owed(); !slices.Equal(owed, s.Pending) {
		return fmt.Errorf("%s is owed %v, and has %v pending", key, owed, s.Pending)
	}
	if len(s.Timers) != len(a.deadlines) || slices.ContainsFunc(s.Timers, func(t model.Timer) bool { return a.deadlines[t.Trigger] != t }) {
		return fmt.Errorf("%s is owed the deadlines %v, and has %v", key, a.deadlines, s.Timers)
	}
	if a.running != (s.State >= queue.Running) || len(a.reached) > 0 && s.State != queue.Ready && s.State != queue.Dirty {
		return fmt.Errorf("%s is %s, with running %t and the deadlines %v reached", key, s.State, a.running, a.reached)
	}
	return nil
}

// settled checks that nothing is owed any more.
func (l *ledger) settled() error {
	for key, a := range l.accounts {
		if owed := a.owed(); len(owed) > 0 {
			return fmt.Errorf("no run of %s ever served %v", key, owed)
		}
	}
	return nil
}

func TestTheLedgerRefusesEachBrokenPromise(t *testing.T) {
	for _, c := range []struct{ calls, reason, complaint string }{
		{"add k; next; add k", "add", "handed out twice"},
		{"after t k 2s; step 1s", "t", "before any deadline"},
		{"after t k 2s; add k", "add+t", "t, which is not due"},
		{"after t k 1s; add k; step 1s", "add", "does not serve t"},
		{"add k; after t k 0s", "t", "does not serve add"},
		{"hold k 1s; add k", "add", "during a Hold"},
		{"add k; next; done k; add k", "", "no run of k ever served [add]"},
		{"every t k 1s; step 1s; next; done k; step 1s", "", "no run of k ever served [t]"},
	} {
		s, err := parseScript(strings.ReplaceAll(c.calls, ";", "\n"))
		l, now := ledger{accounts: map[string]*account{}}, epoch
		for _, o := range s.ops {
			if o.verb == "step" {
				now = now.Add(o.d)
			}
			if o.verb == "next" {
				err = errors.Join(err, l.handOut(model.Work{Key: "k", Reason: l.account("k").owed()}))
			}
			err = errors.Join(err, l.note(o, now, hints{}, nil))
		}
		if err != nil {
			t.Fatalf("%s: %v", c.calls, err)
		}
		if err = l.settled(); c.reason != "" {
			err = l.handOut(model.Work{Key: "k", Reason: strings.Split(c.reason, "+")})
		}
		if err == nil || !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%s, then the run %q: got %v, want %q", c.calls, c.reason, err, c.complaint)
		}
	}
}
