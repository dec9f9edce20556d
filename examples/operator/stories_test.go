//go:build e2e

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/examples/internal/cluster"
)

// A story tells what happened, and judges nothing: the table in the docs does.
type story struct {
	title string
	play  func(*stage) string
}

// These are played all at once.
var timedStories = []story{
	{"A poll each second writes the status; every third run fails", byChance(polling, "polling stops", "one poll a period")},
	{"Events keep coming for a deleted App whose cleanup is put off", retained(false)},
	{"The same, with Hold", retained(true)},
	{"An old version drains while a resync is pending", draining},
	{"Runs come more often than the resync period", mystery},
	{"RequeueAfter, then an event and an empty Result", interrupted(nil)},
	{"RequeueAfter, then an event and an error", interrupted(errInjected)},
	{"RequeueAfter, then an event and a terminal error", interrupted(reconcile.TerminalError(errInjected))},
	{"RequeueAfter from a run that writes its own object", byChance(ownWrite, "lost", "kept")},
	{"RequeueAfter, then an event and a later RequeueAfter", postponed},
	{"RequeueAfter, then an event and an error, in a controller from a helper that takes a `*builder.Builder`", builtBy(setUpWithHelper)},
	{"The same, in one from `controller.New`", builtBy(setUpByHand)},
}

// So are these, afterwards.
var badDayStories = []story{
	{"`GroupKindConcurrency` is 8", concurrency},
	{"A held App loses its finalizer and is created again", byChance(recreated, "runs at once; inherits the cleanup", "runs at once; inherits nothing")},
	{"An App has failed 12 times; its ConfigMap is fixed", repaired},
	{"20 Apps with a RequeueAfter are deleted", deleted},
	{"A polling App has failed 11 times; 4 events come in the next 7s", outage},
	{"16 Apps of one tenant hang; another tenant creates one", hanging},
	{"Six Apps time out and retry on 4 workers, with `WithIsolation`; a healthy one changes", timingOut},
	{"Three Apps each depend on the next, and the last comes late", depending},
	{"Six Apps are edited, and two rollouts may be in flight", rollingOut},
	{"The operator restarts in off, audit, on and off, with a poll and a cleanup pending", changingModes},
}

// These follow, as they need a quiet machine.
var loadStories = []story{
	{"Each run reorders a list in the status, and so causes the next", reordering("status.endpoints")},
	{"Each run reorders a list in the spec", reordering("spec.tags")},
	{"An App has a RequeueAfter pending; six come that take 2s each on 2 workers; then it changes", passing},
	{"Four listed Apps take 2s each on 1 worker, with `WithPollsFrom`; 24 quick ones are created", restarting},
	{"With `WithIsolation` on 2 workers, an App was slow once, and another hangs; the first is edited", slowOnce},
}

// These are played one at a time, in a namespace that has backlog Apps.
var backlogStories = []story{
	{"A new App arrives during an initial list of 2,000", overtaking},
	{"The manager stops with that list pending", stopping},
	{"2,000 polls come due together; then an ordinary event", crowded},
	{"One listed App keeps failing; what the manager serves", served},
}

const (
	backlog = 2000
	delay   = 6 * time.Second // of a deadline that other things must come before
	slack   = 3 * time.Second // after which a deadline counts as lost
)

var errInjected = errors.New("injected")

// byChance is for a story whose deadline client-go's queue loses or not, as a conflict or a failure happens to fall.
// There either outcome is told as both, and any other as it is.
func byChance(play func(*stage) string, one, other string) func(*stage) string {
	return func(s *stage) string {
		told := play(s)
		if s.kind == "stock" && s.fifo && (told == one || told == other) {
			return one + ", or " + other
		}
		return told
	}
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func polling(s *stage) string {
	s.start(func(_ context.Context, r record, operator func() (reconcile.Result, error)) (reconcile.Result, error) {
		if r.n%3 == 0 {
			return reconcile.Result{}, errInjected
		}
		return operator()
	})
	s.create("app", AppSpec{Resync: 1})
	first := s.awaitRun(1).at
	for polls := int64(1); polls <= 7; polls++ {
		if !cluster.Within(time.Second+slack, func() bool { return s.app().Status.Polls >= polls }) {
			return "polling stops"
		}
	}
	return choose(time.Since(first) >= 6*time.Second, "one poll a period", "too many polls")
}

func retained(hold bool) func(*stage) string {
	return func(s *stage) string {
		s.plansRuns = s.kind == "manager"
		s.start(asItIs)
		s.create("app", AppSpec{Retain: seconds(delay / time.Second), HoldWhileRetained: hold})
		app, n := s.settle(), len(s.runs("app"))
		s.check(s.Delete(s.Context(), app))
		s.awaitRun(n + 1)
		gone, due := time.Now(), s.app().DeletionTimestamp.Add(delay)
		for ; time.Until(due) > 2*time.Second; time.Sleep(300 * time.Millisecond) {
			s.touch(app)
		}
		if !cluster.Within(time.Until(due)+slack, func() bool { return s.app().UID == "" }) || time.Now().Before(due) {
			return "cleanup not on time"
		}
		told := choose(len(s.runsBetween(gone, due)) > 0, "events run it", "no run until then") + "; cleanup on time"
		if named := slices.DeleteFunc(s.runs("app"), func(r record) bool { return !r.work.Reason.Has("cleanup") }); len(named) > 0 {
			told += fmt.Sprintf("; %d run says `cleanup`", len(named))
		}
		return told
	}
}

func draining(s *stage) string {
	s.start(asItIs)
	s.create("app", AppSpec{Resync: 10, Drain: 2})
	app := s.settle()
	polled := app.Status.PolledAt.Time
	s.patch(app, `{"spec": {"version": "v2"}}`)
	cluster.Await(s.T, "the rollout", func() bool { return s.app().Status.Version == "v2" })
	removed := cluster.Within(2*time.Second+slack, func() bool { return s.app().Status.Draining == "" })
	resynced := cluster.Within(time.Until(polled.Add(10*time.Second+slack)), func() bool { return s.app().Status.Polls > 1 })
	return choose(removed, "removed on time", "removed late") + choose(resynced, "; resync on time", "; resync lost")
}

func mystery(s *stage) string {
	s.start(asItIs)
	s.create("app", AppSpec{Resync: 4})
	config := &corev1.ConfigMap{ObjectMeta: s.meta("app")}
	s.check(s.Create(s.Context(), config))
	for range 7 {
		time.Sleep(time.Second)
		s.touch(config)
	}
	// An event's run may find the poll due just before its timer does, so the timer may first ring once the events have stopped.
	return choose(cluster.Within(4*time.Second+slack, func() bool {
		var names []string
		for _, r := range s.runs("app") {
			names = append(names, r.work.Reason.Names()...)
		}
		return slices.Contains(names, "ConfigMap") && (slices.Contains(names, "poll") || slices.Contains(names, "requeue"))
	}), "runs say `ConfigMap`, or name their timer", "no run says why")
}

// requeued reports whether a run came in time for a RequeueAfter of delay from this one.
func (s *stage) requeued(by record) bool {
	due := by.at.Add(delay)
	return cluster.Within(time.Until(due)+slack, func() bool { return len(s.runsBetween(due, due.Add(slack))) > 0 })
}

func interrupted(err error) func(*stage) string {
	return func(s *stage) string {
		s.start(func(_ context.Context, r record, _ func() (reconcile.Result, error)) (reconcile.Result, error) {
			switch r.n {
			case 1:
				return reconcile.Result{RequeueAfter: delay}, nil
			case 2:
				return reconcile.Result{}, err
			}
			return reconcile.Result{}, nil
		})
		s.create("app", AppSpec{})
		first := s.awaitRun(1)
		s.touch(s.app())
		s.awaitRun(2)
		return choose(s.requeued(first), "kept", "lost")
	}
}

func ownWrite(s *stage) string {
	s.start(asItIs)
	s.create("app", AppSpec{Resync: seconds(delay / time.Second)})
	s.awaitRun(2)
	return choose(s.requeued(s.awaitRun(1)), "kept", "lost")
}

func postponed(s *stage) string {
	s.start(func(_ context.Context, r record, _ func() (reconcile.Result, error)) (reconcile.Result, error) {
		if r.n > 2 {
			return reconcile.Result{}, nil
		}
		return reconcile.Result{RequeueAfter: delay}, nil
	})
	s.create("app", AppSpec{})
	s.awaitRun(1)
	time.Sleep(2 * time.Second)
	s.touch(s.app())
	return choose(s.requeued(s.awaitRun(2)) && len(s.runs("app")) == 3, "replaced", "not replaced")
}

// startBacklog starts on the initial list, with runs so slow that it would take 20s.
func (s *stage) startBacklog() {
	s.start(func(context.Context, record, func() (reconcile.Result, error)) (reconcile.Result, error) {
		time.Sleep(10 * time.Millisecond)
		return reconcile.Result{RequeueAfter: time.Hour}, nil
	})
	cluster.Await(s.T, "the first run", func() bool { return len(s.runs("")) > 0 })
}

func overtaking(s *stage) string {
	s.startBacklog()
	s.create("app", AppSpec{})
	s.awaitRun(1)
	s.check(s.Delete(s.Context(), s.app()))
	ahead := slices.IndexFunc(s.runs(""), func(r record) bool { return r.name == "app" })
	return choose(ahead < backlog/4, "overtakes", "waits its turn")
}

func stopping(s *stage) string {
	before := goleak.IgnoreCurrent()
	s.startBacklog()
	s.stop()
	told := choose(len(s.runs("")) < backlog/4, "stops at once", "works the list off")
	var leak error
	if !cluster.Within(slack, func() bool { leak = goleak.Find(before); return leak == nil }) {
		s.Log(leak)
	}
	return told + choose(leak == nil, "; no goroutine left", "; goroutines left")
}
