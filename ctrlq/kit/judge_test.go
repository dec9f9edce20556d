package kit_test

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// The three parts of the promise.
const (
	neverLater = "never later"
	noneLost   = "no deadline is lost or late"
	noneIdle   = "no run without a cause"
)

// A breach is a part of the promise that a trace has broken.
type breach struct{ part, how string }

func (b *breach) String() string { return b.how }

func broken(part string, key int, format string, args ...any) *breach {
	return &breach{part, fmt.Sprintf("key %d: ", key) + fmt.Sprintf(format, args...)}
}

// A told run is one of a trace.
type told struct {
	start, end time.Duration
	outcome    string
	delay      time.Duration // that the limiter would have given at the start

	// Only the ledger knows these.
	causes       []string
	afresh       bool // the backoff has started afresh since the start of the run before
	retryPending bool // at its start, as after a handler's rate-limited add
}

func (r told) failed() bool { return r.outcome == "failed" }

// forDeadlines reports whether only deadlines caused the run.
func (r told) forDeadlines() bool {
	return !slices.ContainsFunc(r.causes, func(name string) bool { return !isDeadline(name) })
}

func isDeadline(cause string) bool {
	return !slices.Contains([]string{"own", "event", "retry"}, cause)
}

func runsIn(trace []entry) (runs [taleKeys][]told) {
	for _, e := range trace {
		switch e.what {
		case "start":
			runs[e.key] = append(runs[e.key], told{start: e.at, end: taleLength, delay: e.d})
		case "failed", "gave up", "succeeded":
			r := &runs[e.key][len(runs[e.key])-1]
			r.end, r.outcome = e.at, e.what
		}
	}
	return runs
}

// A ledger knows what a trace has asked for, and nothing of any queue. It holds each run to have a
// cause, and each cause to have its run as soon as the key and a worker are free.
type ledger struct {
	tale
	lifecycle bool
	runs      [taleKeys][]told
	accounts  [taleKeys]account
	now       time.Duration
	busy      int
}

type account struct {
	owed, timers map[string]time.Duration // since when, and for when
	kept         map[string]bool          // the timers that stock would have lost
	failures     int
	started      int // runs

	running, afresh bool
	limited         bool // a handler has made a rate-limited add during this run
	unserved        bool // no run that started after such an add has ended
	deleted         bool
	edited          bool          // during this run
	failedAt        time.Duration // when a run last failed, or 0
	stale, unheard  bool          // the object has gone or come during this run, and a predicate has refused that
}

// ofObject are the causes that go with a deleted object. "own" is an event of For.
var ofObject = []string{"own", "requeue", "expiry", "retry"}

// judge returns the runs of a trace with their causes, and the first breach.
func judge(t tale, lifecycle bool, trace []entry) ([taleKeys][]told, *breach) {
	l := &ledger{tale: t, lifecycle: lifecycle, runs: runsIn(trace), now: taleStart}
	for key := range l.accounts {
		l.accounts[key] = account{owed: map[string]time.Duration{}, timers: map[string]time.Duration{}, kept: map[string]bool{}}
	}
	for _, e := range append(slices.Clone(trace), entry{at: taleLength}) {
		if b := l.pass(e.at); b != nil {
			return l.runs, b
		}
		if b := l.enter(e); b != nil {
			return l.runs, b
		}
		a := &l.accounts[e.key]
		a.deleted = a.deleted && (a.running || len(a.owed)+len(a.timers) > 0)
	}
	return l.runs, nil
}

// pass lets the time until the next entry go by.
func (l *ledger) pass(until time.Duration) *breach {
	for key := range l.accounts {
		a := &l.accounts[key]
		for name, at := range a.timers {
			if at <= until {
				a.owe(name, at)
				delete(a.timers, name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(a.owed)) {
			if since := a.owed[name]; !a.running && l.busy < l.workers && max(since, l.now) < until {
				part := map[bool]string{true: noneLost, false: neverLater}[isDeadline(name)]
				return broken(part, key, "%s was due at %v, and a worker was free, but no run started", name, since)
			}
		}
	}
	l.now = max(l.now, until)
	return nil
}

func (a *account) owe(name string, at time.Duration) {
	if _, already := a.owed[name]; !already {
		a.owed[name] = at
	}
}

func (a *account) nearer(name string, at time.Duration) {
	if old, armed := a.timers[name]; !armed || at < old {
		a.timers[name] = at
	}
}

func (a *account) cancel(name string) (had bool) {
	_, armed := a.timers[name]
	_, owed := a.owed[name]
	delete(a.timers, name)
	delete(a.owed, name)
	return armed || owed
}

// cancelRetry spares one that a handler has asked for during this run. client-go's queue can cancel none.
func (a *account) cancelRetry(fifo bool) {
	if !a.limited && !fifo {
		a.cancel("retry")
	}
}

func (l *ledger) enter(e entry) *breach {
	a := &l.accounts[e.key]
	switch e.what {
	case "list", "resync", "create", "update", "edit", "replace", "delete":
		l.hear(a, e)
	case "event":
		a.owe("event", e.at)
	case "delayed":
		// It does not merge into a nearer one that stock has lost.
		name := map[bool]string{true: e.name, false: "after"}[l.lifecycle]
		if at, armed := a.timers[name]; armed && a.kept[name] && at < e.at+e.d {
			a.nearer("kept", at)
			delete(a.timers, name)
		}
		delete(a.kept, name)
		a.nearer(name, e.at+e.d)
	case "rate-limited":
		if a.running && !a.limited && !l.fifo && !l.runs[e.key][a.started-1].forDeadlines() {
			a.cancel("retry")
		}
		a.nearer("retry", e.at+l.backoff.delay(a.failures))
		a.failures++
		a.limited, a.unserved = a.running, true
	case "asked":
		a.nearer(e.name, e.at+e.d)
	case "start":
		if len(a.owed) == 0 || a.running {
			return broken(noneIdle, e.key, "the run at %v has none; to come are %v", e.at, a.timers)
		}
		r := &l.runs[e.key][a.started]
		for name := range a.owed {
			r.causes = append(r.causes, name)
		}
		_, r.retryPending = a.timers["retry"]
		for name := range a.timers {
			a.kept[name] = !l.fifo
		}
		r.afresh, a.afresh, a.running = a.afresh, false, true
		clear(a.owed)
		a.started++
		l.busy++
	case "failed", "gave up", "succeeded":
		l.end(a, e, l.runs[e.key][a.started-1])
		a.running, a.limited, a.stale, a.unheard, a.edited = false, false, false, false, false
		l.busy--
	}
	return nil
}

func (l *ledger) hear(a *account, e entry) {
	run := e.ok
	switch {
	case !l.lifecycle:
	case e.what == "delete" || e.what == "replace" || e.what == "create" && a.deleted:
		for _, name := range ofObject {
			run = (name != "retry" || !a.unserved) && a.cancel(name) || run
		}
		a.failures, a.afresh, a.deleted, a.stale, a.unheard = 0, true, e.what == "delete", a.running, a.running && !run
	case e.what != "edit" || !e.ok:
	case a.running:
		a.edited = true
	case a.failedAt == 0 || e.at-a.failedAt >= time.Second:
		a.failures, a.afresh = 0, true
	}
	if run {
		a.owe("own", e.at)
	}
}

func (l *ledger) end(a *account, e entry, r told) {
	a.unserved = a.limited
	// These runs show the kit no write, so an edit during a failure, or just after, may be their own.
	if e.what == "failed" && !a.stale {
		a.failedAt = e.at
	} else if a.edited && !a.stale {
		a.failures, a.afresh = 0, true
	}
	_, armed := a.timers["retry"]
	_, fired := a.owed["retry"]
	switch {
	case a.stale:
		if e.what == "succeeded" {
			a.failures = 0
		}
		if a.unheard && (e.what == "failed" || e.d > 0) {
			a.owe("own", e.at)
		}
	case e.what == "gave up":
		a.cancelRetry(l.fifo)
	case e.what == "succeeded":
		a.cancelRetry(l.fifo)
		a.failures = 0
		if e.d > 0 && !l.fifo {
			a.cancel("requeue")
		}
		if e.d > 0 {
			a.nearer("requeue", e.at+e.d)
		}
	case r.forDeadlines() && (armed || fired):
	default:
		a.cancelRetry(l.fifo)
		a.nearer("retry", e.at+l.backoff.delay(a.failures))
		a.failures++
	}
}

// compare holds the kit's retries against those that the stock queue has really made. The ledger has
// judged the rest, and every key has had a worker of its own.
func compare(ours [taleKeys][]told, stockTrace []entry) (b *breach, inStep int) {
	for key, stock := range runsIn(stockTrace) {
		counted := slices.DeleteFunc(slices.Clone(stockTrace), func(e entry) bool { return e.key != key || e.what != "counted" })
		for i, first := range ours[key] {
			j := slices.IndexFunc(stock, func(r told) bool { return r.start == first.start })
			if !beginsOutage(ours[key], i) || j < 0 || !beginsOutage(stock, j) || stock[j].delay != first.delay || first.retryPending {
				continue
			}
			// Both have failed at the same moment, after as many failures, and the kit had no retry pending.
			n, b := compareOutage(key, ours[key][i:], stock[j:], counted)
			if inStep += n; b != nil {
				return b, inStep
			}
		}
	}
	return nil, inStep
}

func beginsOutage(runs []told, i int) bool {
	return runs[i].failed() && (i == 0 || !runs[i-1].failed())
}

func compareOutage(key int, ours, stock []told, counted []entry) (inStep int, b *breach) {
	n := 1
	for ; n < len(ours) && n < len(stock) && ours[n-1].failed() && ours[n-1].end == stock[n-1].end; n++ {
		our, their := ours[n], stock[n]
		if our.afresh || our.forDeadlines() && our.start <= their.start {
			break
		}
		if our.start == their.start {
			continue
		}
		// client-go's queue may also have a timer left from before the outage, which is no retry of it.
		isRetry := slices.ContainsFunc(counted, func(e entry) bool { return e.at >= stock[0].end && e.at+e.d == their.start })
		switch {
		case our.start < their.start && len(our.causes) == 1:
			return n, broken(noneIdle, key, "it runs for %s at %v, and on stock not until %v", our.causes[0], our.start, their.start)
		case our.start > their.start && isRetry:
			return n, broken(neverLater, key, "stock retries it at %v, and the kit at %v", their.start, our.start)
		}
		break
	}
	// From here they may be out of step. While both go on failing, the kit waits no longer than
	// stock does after its next failure.
	for i := n; i+1 < len(ours) && ours[i-1].failed() && ours[i].failed(); i++ {
		j := slices.IndexFunc(stock, func(r told) bool { return r.start > ours[i].end || !r.failed() })
		if j < 0 || !stock[j].failed() {
			break
		}
		if gap := ours[i+1].start - ours[i].end; gap > stock[j].delay {
			return n, broken(neverLater, key, "after %v it waits %v, where stock's backoff is at %v", ours[i].end, gap, stock[j].delay)
		}
	}
	return n - 1, nil
}
