package fuzz

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// A twin plays a script on a queue, the model and the ledger at once.
type twin struct {
	*driver
	model  *model.Model
	ledger *ledger

	latest      time.Time // that the clock has shown
	steppedBack bool
	waits       []*wait
	waiting     []*wait // those that are not over
	stopMeasure func()
	observed    tape
	measured    tape

	timers     []model.Timer // room for the model's answers
	lastGroups []model.GroupStatus
	wasBlocked bool
}

// A tape is what one callback has been told, and what it should have been. The
// queue's lock guards got, and synctest.Wait hands it over.
type tape struct {
	got, want []model.Change
}

// newTwin lets sabotage, if not nil, change the queue's Config and not the model's.
func newTwin(c config, sabotage func(*queue.Config[string])) *twin {
	s := newStage(c)
	w := &twin{model: s.newModel(), ledger: newLedger(s)}
	w.latest = epoch
	w.driver = newDriver(s, func(_ *driver, cfg *queue.Config[string]) {
		if c.observe {
			cfg.Observe = func(t queue.Transition[string]) {
				w.observed.got = append(w.observed.got, w.change(queue.Sample[string]{Transition: t}))
			}
		}
		if sabotage != nil {
			sabotage(cfg)
		}
	})
	return w
}

func (w *twin) change(s queue.Sample[string]) model.Change {
	return model.Change{
		Key: s.Key, From: s.From, To: s.To, Priority: s.Priority, FromPriority: s.FromPriority, At: s.At.Sub(epoch),
		Reason: w.set(s.Reason), Hot: s.Hot, Fired: s.Fired, Waited: s.Waited, Late: s.Late, Ran: s.Ran, Err: s.Err,
	}
}

// play returns the first disagreement in s, and how many ops it took to get there.
func play(t *testing.T, s script, sabotage func(*queue.Config[string])) (played int, err error) {
	s, err = perform(t, s.config, sabotage, func(call func(op) (string, bool)) {
		for _, o := range s.ops {
			if _, ok := call(o); !ok {
				return
			}
		}
	})
	return len(s.ops), err
}

// perform lets a player make calls, which return the key that is handed out, until one is not ok.
// It returns the calls that were made, and the disagreement.
func perform(t *testing.T, c config, sabotage func(*queue.Config[string]), player func(func(op) (string, bool))) (s script, err error) {
	s = script{c, make([]op, 0, 128)}
	synctest.Test(t, func(*testing.T) {
		defer func() {
			if r := recover(); r != nil { // the queue may be locked, so there is no cleaning up
				panic(fmt.Sprintf("%v, in the script\n%v", r, s))
			}
		}()
		w := newTwin(c, sabotage)
		player(func(o op) (key string, ok bool) {
			s.ops = append(s.ops, o)
			if key, err = w.do(o); err != nil {
				err = fmt.Errorf("%v: %w", o, err)
			}
			return key, err == nil
		})
		if err == nil {
			if err = w.serveTheRest(); err != nil {
				err = fmt.Errorf("serving what the script left: %w", err)
			}
		}
		w.release()
	})
	return s, err
}

// settle waits until the goroutines of the waits and of Measure, if there are any, are blocked.
func (w *twin) settle() {
	if len(w.waiting) > 0 || w.stopMeasure != nil {
		synctest.Wait()
	}
}

// do makes one call, and every check that follows it.
func (w *twin) do(o op) (handedOut string, err error) {
	if w.lazy && (o.verb == "step" && o.d < 0 || o.verb == "measure" || o.verb == "move" || o.verb == "setpace" || o.verb == "setcap") {
		w.q.Len() // these would otherwise meet alarms that the model has rung and the queue has not
	}
	var got, want answer
	switch o.verb {
	case "measure":
		w.toggleMeasure()
	case "await", "awaitall", "drain", "shutdownwithdrain", "context":
		w.begin(o)
	case "giveup":
		w.giveUp()
	case "outcomes":
		got.text = w.outcomes()
		want = got // checkWaits has compared them
	case "draining":
		got.text = strconv.Itoa(w.draining())
		want = got
	default:
		got = w.driver.do(o)
	}
	w.settle()
	h, now := hints{key: got.work.Key, anyOrder: w.lazy}, w.clock.Now()
	if o.failed {
		run := w.model.Run(o.key)
		h.interrupted = o.d <= 0 && run != nil && run.Interrupted && w.model.Explain(o.key, nil).State == queue.Dirty
	}
	w.steppedBack = w.steppedBack || now.Before(w.latest)
	if now.After(w.latest) {
		w.latest = now
	}
	if h.key != "" {
		err = w.ledger.handOut(got.work)
	} else if o.endsRun() && w.ledger.endsTwice(o) != (got.text == "panic") {
		err = fmt.Errorf("only a Done after Finish must panic, and the answer is %q", got.text)
	} else if h.early, err = w.readJitter(o); err == nil {
		err = w.ledger.note(o, now, h, w.explain)
	}
	if want.text == "" {
		want = w.onModel(w.model, o, now, h)
	}
	if o.verb == "step" {
		w.model.ReadSuspects(func(group string) bool { return maps.Collect(w.q.Groups())[group].Suspect })
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("a promise is broken: %w", err)
	case got != want && !w.agreeButForReadings(o, got.text, want.text):
		return "", fmt.Errorf("the queue answers %q, and the model %q", got.format(&w.names), want.format(&w.names))
	case o.want != "" && got.format(&w.names) != o.want:
		return "", fmt.Errorf("the answer is %q", got.format(&w.names))
	}
	return h.key, w.check(o, o.key+h.key)
}

var (
	paceReadings  = regexp.MustCompile(` ?(blocked|noroom)=(group-pace\??(slow)?|slow|\d+)`)
	groupReadings = regexp.MustCompile(` blocked=(group-[a-z]+\??(slow)?|slow)`)
	keylessLimits = regexp.MustCompile(`((?:^|, )\S+) limit=\d+`)
)

// paceIsOpen reports whether the rules leave the paceReadings of the model's answer open.
func paceIsOpen(m *model.Model, answer string) bool {
	return strings.Contains(answer, model.OpenPace) || m.Doubtful() > 0
}

// agreeButForReadings compares two answers that may show a Blocked which the rules leave open: that of a
// contested pace, or what Explain and All say of a group during a backlog. The checks after each call are stricter.
func (w *twin) agreeButForReadings(o op, got, want string) bool {
	if (w.lazy || w.steppedBack) && o.verb == "groups" { // one that is paused anew may not have been forgotten
		got, want = keylessLimits.ReplaceAllString(got, "$1"), keylessLimits.ReplaceAllString(want, "$1")
	}
	open := paceReadings
	switch {
	case got == "":
		return false
	case w.lazy && (o.verb == "explain" || o.verb == "all"):
		open = groupReadings
	case !paceIsOpen(w.model, want):
		return got == want
	}
	return open.ReplaceAllString(got, "") == open.ReplaceAllString(want, "")
}

// readJitter reads back how early an Every ticks, and checks that against the Config.
func (w *twin) readJitter(o op) (early time.Duration, err error) {
	if w.jitter == 0 || o.d <= 0 || o.verb != "every" {
		return 0, nil
	}
	now, trigger := w.model.Now(), w.names.Set(o.trigger)
	old, t := timerOf(w.model.Explain(o.key, nil).Timers, trigger), timerOf(w.explain(o.key).Timers, trigger)
	if t == nil || old != nil && t.When == old.When || t.When == model.Never {
		return 0, nil
	}
	early = o.d - (t.When - now)
	if t.When <= now || early < 0 || float64(early) > w.jitter*float64(o.d) {
		return 0, fmt.Errorf("the first tick is at %v", t.When)
	}
	return early, nil
}

func (w *twin) toggleMeasure() {
	if w.stopMeasure != nil {
		w.stopMeasure()
		w.stopMeasure = nil
		synctest.Wait()
		return
	}
	w.model.Measure()
	w.stopMeasure = w.q.Measure(func(s queue.Sample[string]) { w.measured.got = append(w.measured.got, w.change(s)) })
}

// check compares all that a call concerning key, or none, may have changed.
func (w *twin) check(o op, key string) error {
	for _, c := range w.model.Changes() {
		if w.observe {
			w.observed.want = append(w.observed.want, model.Change{Key: c.Key, From: c.From, To: c.To, Priority: c.Priority, At: c.At})
		}
		if w.stopMeasure != nil {
			w.measured.want = append(w.measured.want, c)
		}
	}
	stepped := o.verb == "step"
	if stepped && !w.lazy {
		w.q.Len()
		w.settle()
	}
	if err := w.checkWaits(o); err != nil || w.quiet || w.lazy {
		return err
	}
	if err := w.checkTapes(); err != nil {
		return err
	}
	stats := w.q.Stats()
	if err := w.checkStats(stats); err != nil {
		return err
	}
	if err := w.checkGroups(stats, stepped || o.group != ""); err != nil {
		return err
	}
	switch {
	case stepped:
		return w.checkKeys(w.ledger.accounts...)
	case key != "":
		return w.checkKeys(w.ledger.account(key))
	}
	return nil
}

func (w *twin) checkStats(got queue.Stats) error {
	want := w.model.Stats()
	if extra := got.Blocked - want.Blocked; extra > 0 && extra <= w.model.Doubtful() {
		want.Blocked = got.Blocked
		want.Slow = min(max(got.Slow, want.Slow), want.Slow+extra)
	}
	if got != want {
		return fmt.Errorf("the queue counts %q, and the model %q", formatStats(got), formatStats(want))
	}
	return nil
}

// reading returns the model's Blocked, or the queue's where that is open and this is a possible one.
func reading(got, want string) string {
	if want == model.OpenPace && (got == "" || got == "group-pace") || want == model.OpenPaceOrSlow && (got == "slow" || got == "group-pace") {
		return got
	}
	return want
}

// checkGroups compares Groups, if asked to or if the first key has just been blocked or the last freed.
func (w *twin) checkGroups(stats queue.Stats, always bool) error {
	if blocked := stats.Blocked > 0; !always && blocked == w.wasBlocked {
		return nil
	}
	w.wasBlocked = stats.Blocked > 0
	w.lastGroups = w.model.Groups(w.lastGroups[:0])
	got, want, blocked := w.groups(), w.lastGroups, stats.Slow
	for i, g := range got[:min(len(got), len(want))] {
		want[i].Blocked = reading(g.Blocked, want[i].Blocked)
		if w.steppedBack && g.Ready+g.Running == 0 {
			want[i].Limit = g.Limit // as in agreeButForReadings
		}
		if g.Blocked != "" {
			blocked += g.Ready
		}
	}
	if !slices.Equal(got, want) || blocked != stats.Blocked {
		return fmt.Errorf("the groups are %q with %d keys blocked, and in the model %q", formatGroups(got), stats.Blocked, formatGroups(want))
	}
	return nil
}

func (w *twin) checkKeys(accounts ...*account) error {
	for _, a := range accounts {
		got, want := w.explain(a.key), w.model.Explain(a.key, w.timers[:0])
		if err := w.ledger.audit(a, got); err != nil {
			return fmt.Errorf("a promise is broken: %w", err)
		}
		w.timers, want.Blocked = want.Timers, reading(got.Blocked, want.Blocked)
		if got.Summary != want.Summary || !slices.Equal(got.Timers, sortTimers(&w.names, want).Timers) {
			return fmt.Errorf("the queue explains %s as %q in the group %q, and the model as %q in %q",
				a.key, formatStatus(&w.names, got), got.Group, formatStatus(&w.names, want), want.Group)
		}
	}
	return nil
}

func (w *twin) checkTapes() error {
	if err := w.observed.check("Observe", w.lazy, w.closing()); err != nil {
		return err
	}
	return w.measured.check("Measure", w.lazy, w.closing())
}

func (w *twin) closing() bool { return w.model.ShuttingDown() }

// check compares the tape and empties it. With a backlog, alarms ring late and one key's may pass
// another's, so then it leaves out the times and the order of keys. Shutdown's order of keys is open too.
func (t *tape) check(name string, lazy, closed bool) error {
	got, want := t.got, t.want
	if t.got, t.want = got[:0], want[:0]; slices.Equal(got, want) {
		return nil
	}
	for _, changes := range [][]model.Change{got, want} {
		if lazy || closed {
			slices.SortStableFunc(changes, func(a, b model.Change) int { return strings.Compare(a.Key, b.Key) })
		}
		for i := 0; lazy && i < len(changes); i++ {
			changes[i].At, changes[i].Waited = 0, 0
		}
	}
	for i := range max(len(got), len(want)) {
		if g, w := got[i:min(i+1, len(got))], want[i:min(i+1, len(want))]; !slices.Equal(g, w) {
			return fmt.Errorf("%s is told %+v, and by the model %+v", name, g, w)
		}
	}
	return nil
}

// checkTrackings holds the calls of GroupLimits against the times that each group has come to be tracked.
func (w *twin) checkTrackings() error {
	for group, asked := range w.asked {
		if most := w.model.Trackings(group); asked > most && !w.lazy && !w.steppedBack {
			return fmt.Errorf("GroupLimits was asked %d times for %q, and by the model at most %d times", asked, group, most)
		}
	}
	return nil
}

// serveTheRest ends every script: it lifts the pauses and the paces, lets time pass, shuts down,
// and serves every key, after which nothing may be owed.
func (w *twin) serveTheRest() (err error) {
	do := func(o op) (key string) {
		if err == nil {
			if key, err = w.do(o); err != nil {
				err = fmt.Errorf("%v: %w", o, err)
			}
		}
		return key
	}
	do(op{verb: "all"})
	do(op{verb: "groups"})
	w.lift(do)
	for w.paces != nil && w.clock.Now().Before(w.latest) && err == nil { // a reading of a pace keeps its time, as a deadline does
		do(op{verb: "step", d: w.latest.Sub(w.clock.Now())})
	}
	for _, last := range []op{{verb: "step", d: time.Minute}, {verb: "shutdown"}} {
		do(last)
		for busy := true; busy && err == nil; {
			busy = do(op{verb: "trynext"}) != ""
			for _, a := range w.ledger.accounts {
				if a.running {
					do(op{verb: "done", key: a.key})
					busy = true
				}
			}
		}
	}
	if w.model.Now() == model.Never-1 && w.paces != nil {
		return err // time has run out, so the queue need not have noticed that the paces are lifted
	}
	do(op{verb: "next", want: "shutdown"})
	do(op{verb: "all", want: "none"})
	do(op{verb: "groups", want: "none"})
	if err != nil {
		return err
	}
	return errors.Join(w.ledger.settled(), w.checkKeys(w.ledger.accounts...), w.checkTapes(), w.checkTrackings())
}

func (w *twin) lift(do func(op) string) {
	do(op{verb: "resume"})
	for _, g := range w.model.Groups(nil) {
		if g.Blocked == "group-pause" {
			do(op{verb: "pausegroup", group: g.Name})
		}
	}
	if w.lazy && (w.pace.Burst > 0 || w.paces != nil) {
		w.q.Len()
	}
	lift := func(p model.Pace) {
		if p.Name != "" {
			w.setPace(p, 0)
			w.model.SetPace(p, 0)
		}
	}
	lift(w.wholePace())
	for _, a := range w.ledger.accounts {
		lift(w.limits(w.groupOf(a.key)).Pace)
	}
	for group := range w.asked {
		lift(w.limits(group).Pace)
	}
}

// release ends the goroutines of a script that has stopped anywhere.
func (w *twin) release() {
	if w.stopMeasure != nil {
		w.stopMeasure()
	}
	w.q.ShutDown()
	for _, x := range w.waits {
		if x.cancel != nil {
			x.cancel()
		}
	}
}
