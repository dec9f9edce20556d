package fuzz

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/fuzz/internal/model"
	"github.com/wakeq/wakeq/queue"
)

// A twin plays a script on a queue, the model and the ledger at once.
type twin struct {
	config
	driver
	model  *model.Model
	ledger ledger
	paces  []*rate.Limiter

	drainers    []string // the verbs of those that should be blocked
	stopMeasure func()
	observed    tape
	measured    tape
}

// A tape is what one callback has been told, and what it should have been. The
// queue's lock guards got, and synctest.Wait hands it over.
type tape struct {
	got, want []model.Change
}

// newTwin lets sabotage, if not nil, change the queue's Config and not the model's.
func newTwin(c config, sabotage func(*queue.Config[string])) *twin {
	w := &twin{config: c, ledger: ledger{config: c, accounts: map[string]*account{}}}
	w.clock = &stillClock{now: epoch}
	forQueue, forModel := c.forQueue(w.clock), c.forModel()
	if c.observe {
		forQueue.Observe = func(t queue.Transition[string]) {
			w.observed.got = append(w.observed.got, change(queue.Sample[string]{Transition: t}))
		}
	}
	if sabotage != nil {
		sabotage(&forQueue)
	}
	w.q, w.model = queue.New(forQueue), model.New(forModel)
	w.paces = []*rate.Limiter{forQueue.Pace, forModel.Pace}
	return w
}

func change(s queue.Sample[string]) model.Change {
	c := model.Change{
		Key: s.Key, From: s.From, To: s.To, Priority: s.Priority, FromPriority: s.FromPriority, At: s.At.Sub(epoch),
		Hot: s.Hot, Fired: s.Fired, Waited: s.Waited, Late: s.Late, Ran: s.Ran,
	}
	if s.Reason != (queue.Reason{}) {
		c.Reason = s.Reason.Names()
	}
	return c
}

// play returns the first disagreement in s, and how many ops it took to get there.
func play(t *testing.T, s script, sabotage func(*queue.Config[string])) (played int, err error) {
	synctest.Test(t, func(*testing.T) {
		defer func() {
			if r := recover(); r != nil { // the queue may be locked, so there is no cleaning up
				panic(fmt.Sprintf("%v, in the script\n%v", r, script{s.config, s.ops[:played]}))
			}
		}()
		w := newTwin(s.config, sabotage)
		for _, o := range s.ops {
			played++
			if err = w.do(o); err != nil {
				err = fmt.Errorf("%v: %w", o, err)
				break
			}
		}
		if err == nil {
			if err = w.serveTheRest(); err != nil {
				err = fmt.Errorf("serving what the script left: %w", err)
			}
		}
		w.release()
	})
	return played, err
}

// do makes one call, and every check that follows it.
func (w *twin) do(o op) error {
	if w.lazy && (o.verb == "step" && o.d < 0 || o.verb == "measure") {
		w.q.Len() // an alarm that the queue has not seen due does not ring once the clock is back
	}
	var (
		got    string
		h      hints
		broken error
		work   model.Work
	)
	switch o.verb {
	case "next":
		if work, got = w.next(); work.Key != "" {
			broken = w.ledger.handOut(work)
		}
		h.key, h.anyOrder = work.Key, w.lazy
	case "measure":
		w.toggleMeasure()
	default:
		got = w.driver.do(o)
		synctest.Wait()
		h.early, broken = w.readJitter(o)
		broken = errors.Join(broken, w.ledger.note(o, w.clock.Now(), h, w.explain))
	}
	want := onModel(w.model, o, w.clock.Now(), h)
	if w.trackDrainers(o); o.verb == "draining" {
		want = strconv.Itoa(len(w.drainers))
	}
	switch {
	case broken != nil:
		return fmt.Errorf("a promise is broken: %w", broken)
	case got != want:
		return fmt.Errorf("the queue answers %q, and the model %q", got, want)
	case o.want != "" && got != o.want:
		return fmt.Errorf("the answer is %q", got)
	}
	return w.check(o.key+work.Key, o.verb == "step")
}

// readJitter reads back how early an Every ticks, and checks that against the Config.
func (w *twin) readJitter(o op) (early time.Duration, err error) {
	if o.verb != "every" || o.d <= 0 || w.jitter == 0 {
		return 0, nil
	}
	now := w.model.Now()
	old, armed := timerOf(w.model.Explain(o.key), o.trigger)
	t, ok := timerOf(w.explain(o.key), o.trigger)
	if !ok || armed && t.When == old.When || t.When == model.Never {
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
		return
	}
	w.model.Measure()
	w.stopMeasure = w.q.Measure(func(s queue.Sample[string]) { w.measured.got = append(w.measured.got, change(s)) })
}

func (w *twin) trackDrainers(o op) {
	if o.verb == "drain" || o.verb == "shutdownwithdrain" {
		w.drainers = append(w.drainers, o.verb)
	}
	w.drainers = slices.DeleteFunc(w.drainers, func(verb string) bool {
		s := w.model.Stats()
		if verb == "drain" {
			return s.Running+s.Ready == 0
		}
		return s.Running == 0 || o.verb == "shutdown"
	})
}

// check compares all that a call concerning key, or a step, may have changed.
func (w *twin) check(key string, stepped bool) error {
	for _, c := range w.model.Changes() {
		if w.observe {
			w.observed.want = append(w.observed.want, model.Change{Key: c.Key, From: c.From, To: c.To, Priority: c.Priority, At: c.At})
		}
		if w.stopMeasure != nil {
			w.measured.want = append(w.measured.want, c)
		}
	}
	if stepped && !w.lazy {
		w.q.Len()
	}
	synctest.Wait()
	if got := int(w.draining.Load()); got != len(w.drainers) {
		return fmt.Errorf("%d drainers are blocked, and in the model %v", got, w.drainers)
	}
	if w.quiet || w.lazy {
		return nil
	}
	if err := w.checkTapes(); err != nil {
		return err
	}
	if got, want := w.q.Stats(), w.model.Stats(); got != want {
		return fmt.Errorf("the queue counts %q, and the model %q", formatStats(got), formatStats(want))
	}
	switch {
	case stepped:
		return w.checkKeys(w.keys()...)
	case key != "":
		return w.checkKeys(key)
	}
	return nil
}

func (w *twin) keys() []string { return slices.Sorted(maps.Keys(w.ledger.accounts)) }

func (w *twin) checkKeys(keys ...string) error {
	for _, key := range keys {
		s := w.explain(key)
		if err := w.ledger.audit(key, s); err != nil {
			return fmt.Errorf("a promise is broken: %w", err)
		}
		if got, want := formatStatus(s), formatStatus(w.model.Explain(key)); got != want {
			return fmt.Errorf("the queue explains %s as %q, and the model as %q", key, got, want)
		}
	}
	return nil
}

func (w *twin) checkTapes() error {
	return errors.Join(w.observed.check("Observe", w.lazy), w.measured.check("Measure", w.lazy))
}

// check compares the tape and empties it. With a backlog, alarms ring late and one
// key's may pass another's, so then it leaves out the times and the order of keys.
func (t *tape) check(name string, lazy bool) error {
	got, want := t.got, t.want
	t.got, t.want = nil, nil
	for _, changes := range [][]model.Change{got, want} {
		if lazy {
			slices.SortStableFunc(changes, func(a, b model.Change) int { return strings.Compare(a.Key, b.Key) })
			for i := range changes {
				changes[i].At, changes[i].Waited = 0, 0
			}
		}
	}
	for i := range max(len(got), len(want)) {
		g, w := got[i:min(i+1, len(got))], want[i:min(i+1, len(want))]
		if len(g) != len(w) || !reflect.DeepEqual(g[0], w[0]) {
			return fmt.Errorf("%s is told %+v, and by the model %+v", name, g, w)
		}
	}
	return nil
}

// serveTheRest ends every script: it lets time pass, shuts down, and serves every
// key, after which nothing may be owed.
func (w *twin) serveTheRest() (err error) {
	do := func(o op) {
		if err == nil {
			err = w.do(o)
		}
	}
	for _, pace := range w.paces {
		if pace != nil {
			pace.SetLimitAt(epoch, rate.Inf)
		}
	}
	for _, last := range []op{{verb: "all"}, {verb: "step", d: time.Minute}, {verb: "shutdown"}} {
		do(last)
		for err == nil && w.model.Stats().Ready+w.model.Stats().Running > 0 {
			do(op{verb: "next"})
			for _, key := range w.keys() {
				if w.ledger.accounts[key].running {
					do(op{verb: "done", key: key})
				}
			}
		}
	}
	do(op{verb: "next", want: "shutdown"})
	do(op{verb: "all", want: "none"})
	if err != nil {
		return err
	}
	return errors.Join(w.ledger.settled(), w.checkKeys(w.keys()...), w.checkTapes())
}

// release ends the goroutines of a script that has stopped anywhere.
func (w *twin) release() {
	if w.stopMeasure != nil {
		w.stopMeasure()
	}
	w.q.ShutDown()
	for _, key := range w.keys() {
		w.q.Done(key)
		w.q.Remove(key)
	}
}
