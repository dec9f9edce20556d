package fuzz

import (
	"cmp"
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
// order, priorities, paces, suspects, or any gate but Hold.
type ledger struct {
	*stage
	gatedSet model.Set
	now      time.Duration
	closed   bool
	accounts []*account
	index    map[string]*account

	finished *account // whose run Finish has ended last, unless Done has ended one since

	paused      bool
	pausedUntil map[string]time.Duration // of the groups that are paused
	running     map[string]int           // by group
}

func newLedger(s *stage) *ledger {
	return &ledger{
		stage: s, gatedSet: s.names.Set(s.gated...),
		index: map[string]*account{}, pausedUntil: map[string]time.Duration{}, running: map[string]int{},
	}
}

// An account is what the queue owes one key.
type account struct {
	key       string
	events    model.Set
	reached   model.Set // deadlines whose time has come
	deadlines []model.Timer
	held      bool
	heldUntil time.Duration
	unsure    bool // whether the retry has fired: Explain shows the same for an event of that name

	running bool
	counted bool      // the run is in ledger.running, which it is not if the key has changed its group
	group   string    // that it is counted under
	reason  model.Set // of the last run
	failed  bool      // so the next may repeat that Reason

	slowAt  time.Duration // when the run will have lasted long enough to be slow
	overran bool          // it has
	slow    bool          // the key is known to be
	slowRun bool          // the run is known to count as slow
	regular bool          // the run is one of Slow.Running

	asked    model.Set // the triggers that have been given a deadline during the run
	failures int       // that AddRateLimited is known to have counted
	dropped  bool      // shutdown has taken an event or a retry, and no run has started since

	runs        int // that have started
	applied     int // the last that ended with no error
	settlements int // how many calls have left it owed nothing
}

func (l *ledger) account(key string) *account {
	a := l.index[key]
	if a == nil {
		a = &account{key: key}
		l.index[key], l.accounts = a, append(l.accounts, a)
	}
	return a
}

func (a *account) pass(now time.Duration) {
	a.held = a.held && now < a.heldUntil
	for i := len(a.deadlines) - 1; i >= 0; i-- {
		switch t := &a.deadlines[i]; {
		case t.When > now:
		case t.Period > 0:
			a.reached, t.When = a.reached|t.Trigger, model.NextTick(t.When, t.Period, now)
		default:
			a.reached |= t.Trigger
			a.deadlines = slices.Delete(a.deadlines, i, i+1)
		}
	}
}

func (a *account) ask(trigger model.Trigger, when time.Duration, replace bool) {
	if replace {
		a.retract(trigger)
	}
	if t := timerOf(a.deadlines, trigger); t == nil {
		a.deadlines = append(a.deadlines, model.Timer{Trigger: trigger, When: when})
	} else if replace || when < t.When {
		t.When = when
	}
}

func (a *account) cancel(trigger model.Trigger) {
	a.deadlines = slices.DeleteFunc(a.deadlines, func(t model.Timer) bool { return t.Trigger == trigger })
	a.retract(trigger)
}

func (a *account) retract(trigger model.Trigger) {
	a.reached &^= trigger
	a.unsure = a.unsure && trigger != model.OnRetry
}

// adoptRetry takes the queue's word for the retry, which the Limiter and Finish decide.
func (a *account) adoptRetry(s model.Status) {
	a.cancel(model.OnRetry)
	if t := timerOf(s.Timers, model.OnRetry); t != nil {
		a.deadlines = append(a.deadlines, *t)
	}
	if a.unsure = a.events&model.OnRetry != 0; !a.unsure {
		a.reached |= s.Pending & model.OnRetry
	}
}

func timerOf(timers []model.Timer, trigger model.Trigger) *model.Timer {
	for i := range timers {
		if timers[i].Trigger == trigger {
			return &timers[i]
		}
	}
	return nil
}

// note records a call that has been made, other than a hand-out.
func (l *ledger) note(o op, now time.Time, h hints, explain func(key string) model.Status) error {
	if o.key != "" {
		return l.noteForKey(l.account(o.key), o, now, h, explain)
	}
	switch o.verb {
	case "step":
		l.now = elapsed(now)
		for _, a := range l.accounts {
			a.pass(l.now)
			if a.running && l.slow.After > 0 && !a.overran && a.slowAt <= l.now {
				a.overran, a.slow, a.slowRun = true, true, true
			}
		}
		maps.DeleteFunc(l.pausedUntil, func(_ string, until time.Duration) bool { return until <= l.now })
	case "pause", "resume":
		l.paused = o.verb == "pause"
	case "pausegroup":
		if delete(l.pausedUntil, o.group); o.d > 0 {
			l.pausedUntil[o.group] = model.Later(l.now, o.d)
		}
	case "pauseatleast":
		if until, paused := l.pausedUntil[o.group]; o.d > 0 && (!paused || until < model.Later(l.now, o.d)) {
			l.pausedUntil[o.group] = model.Later(l.now, o.d)
		}
	case "shutdown", "shutdownwithdrain", "drain":
		l.closed = true
		for _, a := range l.accounts {
			a.dropped = a.dropped || a.held && a.events != 0 || !a.running && timerOf(a.deadlines, model.OnRetry) != nil
			if a.deadlines = nil; a.held {
				a.events, a.reached = 0, a.reached&^l.gatedSet
			}
			if a.held = false; a.unsure {
				a.adoptRetry(explain(a.key))
			}
			a.forgetIfIdle()
		}
	}
	return nil
}

func (l *ledger) noteForKey(a *account, o op, now time.Time, h hints, explain func(key string) model.Status) error {
	if !l.closed {
		l.noteRequest(a, o, now, h)
	}
	wantsRetry := o.verb == "addratelimited" || o.failed && a.running
	switch o.verb {
	case "cancel", "every":
		if o.d <= 0 {
			a.cancel(l.names.Set(o.trigger))
		}
	case "remove":
		a.slow, a.held, a.dropped = false, false, false
		if !a.running {
			a.events, a.reached, a.asked, a.failed, a.unsure = 0, 0, 0, false, false
		}
		a.deadlines = slices.DeleteFunc(a.deadlines, func(t model.Timer) bool { return t.Trigger&a.asked == 0 })
		for i := range a.deadlines {
			a.deadlines[i].Period = 0
		}
		if a.running {
			a.adoptRetry(explain(o.key))
		}
	case "addratelimited":
		before := slices.Clone(a.deadlines)
		a.adoptRetry(explain(o.key))
		a.dropped = a.dropped || l.closed && a.running
		was, is := timerOf(before, model.OnRetry), timerOf(a.deadlines, model.OnRetry)
		if replaced := l.replaceRetry && a.running; was != nil && !replaced && (is == nil || is.When > was.When) {
			return fmt.Errorf("the retry of %s at %v was lost", o.key, was.When)
		}
	case "finish", "done", "retryafter":
		if a.running && o.verb != "done" {
			s := explain(o.key)
			l.adoptKeptWork(a, o, h)
			a.adoptRetry(s)
			l.finished, a.dropped = a, a.dropped || l.closed && o.failed
			if !o.failed && a.failures > 0 && s.Failures == 0 && timerOf(s.Timers, model.OnRetry) != nil {
				return fmt.Errorf("%s has asked for a retry, and does not back off", o.key)
			}
		} else if a.running && l.finished == a {
			l.finished = nil
		}
		t := timerOf(a.deadlines, model.OnRetry)
		if a.running && o.d > 0 && !l.closed && (t == nil || t.When != model.Later(l.now, o.d)) {
			return fmt.Errorf("the retry of %s is not when its error has asked", o.key)
		}
		l.endRun(a, o.failed)
	}
	switch o.verb {
	case "addratelimited":
		a.failures++
	case "forget", "remove", "finish", "done", "retryafter":
		a.failures = 0
	}
	// The event that has interrupted a run stands in for its retry.
	retries := timerOf(a.deadlines, model.OnRetry) != nil || a.reached&model.OnRetry != 0 || a.unsure
	if wantsRetry && !l.closed && !retries && (!o.failed || l.interrupts == nil || a.events == 0) {
		return fmt.Errorf("%s has failed and has no retry", o.key)
	}
	if a.pass(l.now); !a.running && !retries && a.owed() == 0 {
		a.settlements++
	}
	a.forgetIfIdle()
	return nil
}

// endsTwice reports whether a call is a Done for the run that the last Finish has ended.
func (l *ledger) endsTwice(o op) bool {
	return o.verb == "done" && l.finished == l.account(o.key) && !l.finished.running
}

// drained is the check for when Drain returns nil.
func (l *ledger) drained() error {
	for _, a := range l.accounts {
		if a.dropped {
			return fmt.Errorf("a drain succeeded, and %s was still owed a run", a.key)
		}
	}
	return nil
}

func (a *account) forgetIfIdle() {
	a.slow = a.slow && (a.running || a.owed() != 0 || len(a.deadlines) > 0)
}

// adoptKeptWork notes the event that an interrupted run leaves a key that only gated timers have made due.
func (l *ledger) adoptKeptWork(a *account, o op, h hints) {
	onlyGated := a.events == 0 && a.reached != 0 && a.reached&^l.gatedSet == 0 && l.gatedSet&model.OnRetry == 0
	if o.failed && onlyGated && h.interrupted {
		a.events = model.OnRetry
	}
}

func (l *ledger) endRun(a *account, failed bool) {
	if !a.running {
		return
	}
	if a.running, a.failed = false, failed; !failed {
		a.applied = a.runs
	}
	a.slow, a.slowRun, a.regular = a.slow && a.overran, false, false
	if a.counted {
		l.running[a.group]--
	}
}

// noteRequest records the calls that a queue ignores after shutdown.
func (l *ledger) noteRequest(a *account, o op, now time.Time, h hints) {
	in := func(d time.Duration) time.Duration { return model.Later(l.now, max(d, 0)) }
	deadline := func(trigger model.Trigger, d time.Duration, replace bool) {
		a.ask(trigger, in(d), replace)
		if d > 0 {
			a.asked |= trigger
		}
	}
	switch o.verb {
	case "add":
		a.events |= model.OnAdd
	case "event":
		a.events |= l.names.Set(o.trigger)
	case "addafter":
		if o.d <= 0 {
			a.events |= model.OnAdd
		} else {
			deadline(model.OnAfter, o.d, l.replaces(o.key))
		}
	case "after":
		deadline(l.names.Set(o.trigger), o.d, o.replace)
	case "at":
		deadline(l.names.Set(o.trigger), epoch.Add(o.d).Sub(now), o.replace)
	case "every":
		trigger := l.names.Set(o.trigger)
		if t := timerOf(a.deadlines, trigger); o.d > 0 && (t == nil || t.Period != o.d) {
			a.ask(trigger, in(o.d-h.early), false)
			timerOf(a.deadlines, trigger).Period = o.d
		}
	case "hold":
		a.held, a.heldUntil = true, in(o.d)
	case "retryafter":
		if a.running && o.d > 0 && (!a.held || a.heldUntil < in(o.d)) {
			a.held, a.heldUntil = true, in(o.d)
		}
	}
}

func (a *account) owed() model.Set { return a.events | a.reached }

func (l *ledger) handOut(w model.Work) error {
	a := l.account(w.Key)
	owed, allowed := a.owed(), a.owed()
	if a.failed {
		allowed |= a.reason
	}
	switch {
	case a.running:
		return fmt.Errorf("%s was handed out twice", w.Key)
	case owed == 0:
		return fmt.Errorf("%s ran with no event and before any deadline", w.Key)
	case a.held && a.reached&^l.gatedSet == 0 && !a.unsure:
		return fmt.Errorf("an event or a gated timer ran %s during a Hold", w.Key)
	case owed&^w.Reason != 0:
		return fmt.Errorf("the run of %s does not serve %s", w.Key, l.names.Format(owed&^w.Reason))
	case w.Reason&^allowed != 0:
		return fmt.Errorf("the run of %s serves %s, which is not due", w.Key, l.names.Format(w.Reason&^allowed))
	}
	a.events, a.reached, a.asked, a.dropped = 0, 0, 0, false
	a.running, a.reason, a.failed, a.unsure = true, w.Reason, false, false
	a.runs++
	return l.admit(a)
}

// admit holds a run that starts against the pauses, what further workers may do, and its group's cap.
func (l *ledger) admit(a *account) error {
	if l.paused {
		return fmt.Errorf("%s ran while the queue was paused", a.key)
	}
	regularRuns, slowRuns := l.runs()
	a.regular = l.slow.After == 0 || regularRuns < l.slow.Running
	if !a.regular && a.slow {
		return fmt.Errorf("%s is slow, and ran on a further worker", a.key)
	}
	if !a.regular && slowRuns == 0 && !l.suspects() {
		return fmt.Errorf("%s ran on a further worker while no run was slow", a.key)
	}
	a.slowAt, a.overran, a.slowRun = model.Later(l.now, l.slow.After), false, a.slow
	if _, moved := l.moved[a.key]; moved {
		a.counted = false
		return nil
	}
	a.counted, a.group = true, l.groupOf(a.key)
	if _, paused := l.pausedUntil[a.group]; paused {
		return fmt.Errorf("%s ran while its group was paused", a.key)
	}
	l.running[a.group]++
	if limit := l.limits(a.group).Running; limit > 0 && l.running[a.group] > limit {
		return fmt.Errorf("%s ran over its group's cap", a.key)
	}
	return nil
}

func (l *ledger) runs() (regular, slow int) {
	for _, a := range l.accounts {
		if a.regular {
			regular++
		}
		if a.slowRun {
			slow++
		}
	}
	return regular, slow
}

// await returns the check for when an Await of the keys' accounts, which begins now, returns nil:
// each event has had a run that ended with no error, unless the work was taken away.
func (l *ledger) await(accounts ...*account) func() error {
	then := make([]account, len(accounts))
	for i, a := range accounts {
		then[i] = *a
	}
	return func() error {
		for i, a := range accounts {
			if was := &then[i]; was.events != 0 && a.applied <= was.runs && a.settlements == was.settlements {
				return fmt.Errorf("a wait ended before the event of %s was applied", a.key)
			}
		}
		return nil
	}
}

// audit checks that the queue has on its books exactly what it owes the key.
func (l *ledger) audit(a *account, s model.Status) error {
	if a.owed() != s.Pending {
		return fmt.Errorf("%s is owed %q, and has %q pending", a.key, l.names.Format(a.owed()), l.names.Format(s.Pending))
	}
	if len(s.Timers) != len(a.deadlines) || slices.ContainsFunc(s.Timers, func(t model.Timer) bool { return !slices.Contains(a.deadlines, t) }) {
		return fmt.Errorf("%s is owed the deadlines %v, and has %v", a.key, a.deadlines, s.Timers)
	}
	if a.running != (s.State >= queue.Running) || a.reached&^l.gatedSet != 0 && s.State != queue.Ready && s.State != queue.Dirty {
		return fmt.Errorf("%s is %s, with running %t and the deadlines %q reached", a.key, s.State, a.running, l.names.Format(a.reached))
	}
	return nil
}

// settled checks that nothing is owed any more.
func (l *ledger) settled() error {
	for _, a := range l.accounts {
		if a.owed() != 0 {
			return fmt.Errorf("no run of %s ever served %s", a.key, l.names.Format(a.owed()))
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
		{"add k; next; done k; add k", "", "no run of k ever served add"},
		{"every t k 1s; step 1s; next; done k; step 1s", "", "no run of k ever served t"},
		{"config gated=t; hold k 1s; after t k 0s", "t", "during a Hold"},
		{"add k; pause", "add", "while the queue was paused"},
		{"add k; pausegroup - 2s; step 1s", "add", "while its group was paused"},
		{"config group cap=*:1; add other; next -> other; add k", "add", "over its group's cap"},
		{"config slow=1s/1; add k; next; step 1s; add k; add other; done k; next -> other", "add", "is slow, and ran on a further worker"},
		{"config slow=1s/1; add other; next -> other; add k", "add", "while no run was slow"},
		{"hold k 1s; add k; drain", "", "k was still owed a run"},
		{"after retry k 1s; drain", "", "k was still owed a run"},
		{"add k; await k", "", "before the event of k was applied"},
		{"add k; next; add k; await k; done k", "", "before the event of k was applied"},
	} {
		s, err := parseScript(strings.ReplaceAll(c.calls, ";", "\n"))
		l, now := newLedger(newStage(s.config)), epoch
		last := l.settled
		for _, o := range s.ops {
			if o.verb == "step" {
				now = now.Add(o.d)
			}
			if o.verb == "drain" {
				last = l.drained
			}
			if o.verb == "await" {
				last = l.await(l.account(o.key))
			}
			if key := cmp.Or(o.want, "k"); o.verb == "next" {
				err = errors.Join(err, l.handOut(model.Work{Key: key, Reason: l.account(key).owed()}))
			}
			err = errors.Join(err, l.note(o, now, hints{}, nil))
		}
		if err != nil {
			t.Fatalf("%s: %v", c.calls, err)
		}
		if err = last(); c.reason != "" {
			err = l.handOut(model.Work{Key: "k", Reason: l.names.Set(strings.Split(c.reason, "+")...)})
		}
		if err == nil || !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%s, then the run %q: got %v, want %q", c.calls, c.reason, err, c.complaint)
		}
	}
}
