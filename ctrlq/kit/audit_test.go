package kit_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/internal/heaptest"
	"github.com/wakeq/wakeq/internal/shadow"
)

func auditing(report *audit.Report) func(manager.Options) (manager.Manager, error) {
	return kitManager(kit.WithMode(kit.Audit), kit.WithReport(report))
}

func summaryOf(report *audit.Report) (s shadow.Summary) {
	if all := (*shadow.Set)(report).Summaries(); len(all) > 0 {
		return all[0]
	}
	return s
}

func lostIn(s shadow.Summary) (n int64) {
	for _, loss := range s.Lost {
		n += loss.Deadlines
	}
	return n
}

// audited plays a tale in Audit, and returns its runs, the times of the deadlines that it reports as lost, and its count of those.
func audited(t *testing.T, tale tale, withKit bool, lookAt []time.Duration) (runs [taleKeys][]told, lost [taleKeys][]time.Duration, n int64) {
	var mu sync.Mutex
	report := new(audit.Report)
	look := func() { // often, as a report has only each key's latest
		mu.Lock()
		defer mu.Unlock()
		for _, loss := range summaryOf(report).Lost {
			for _, e := range loss.Examples {
				if key, due := keyIn(e.Key[1:]), e.Due.Sub(e.Due.Truncate(day)); e.Late >= time.Second-1 && !slices.Contains(lost[key], due) {
					lost[key] = append(lost[key], due)
				}
			}
		}
	}
	runs = runsIn(tell(t, tale, route{newManager: auditing(report), kitBuilder: withKit, look: look, lookAt: lookAt}))
	look()
	return runs, lost, lostIn(summaryOf(report))
}

// unserved enters a trace of the stock queue in the ledger that On is held to. It returns, for each key,
// the times at which that ledger wants a run for a deadline, and none starts within a second.
func unserved(t tale, trace []entry) (lost [taleKeys][]time.Duration) {
	l := &ledger{tale: t, lifecycle: true, runs: runsIn(trace), now: taleStart}
	for key := range l.accounts {
		l.accounts[key] = account{owed: map[string]time.Duration{}, timers: map[string]time.Duration{}, kept: map[string]bool{}}
	}
	for _, e := range append(slices.Clone(trace), entry{at: taleLength}) {
		for key := range l.accounts {
			a := &l.accounts[key]
			for name, at := range a.timers {
				if at <= e.at {
					a.owe(name, at)
					delete(a.timers, name)
				}
			}
			for name, since := range a.owed {
				due, next := max(since, l.now), l.runs[key][a.started:]
				if a.running || due >= e.at {
					continue
				}
				delete(a.owed, name)
				if isDeadline(name) && (len(next) == 0 || next[0].start-due >= time.Second) {
					lost[key] = append(lost[key], due)
				}
			}
		}
		l.now = max(l.now, e.at)
		a := &l.accounts[e.key]
		if e.what == "start" {
			a.owe("event", e.at) // the stock queue may have a cause that the ledger has not
		}
		l.enter(e)
		a.deleted = a.deleted && (a.running || len(a.owed)+len(a.timers) > 0)
	}
	return lost
}

// shown returns those of times that a report is sure to show, of a key that has lost all: each
// is looked for a second later, and by then the key's next may have taken its place among the examples.
func shown(times, all []time.Duration) []time.Duration {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(times))), func(due time.Duration) bool {
		return due+time.Second >= taleLength || slices.ContainsFunc(all, func(next time.Duration) bool { return next > due && next < due+time.Second })
	})
}

// Once On and stock have made different runs of a key, its reconciler sets different deadlines on each. So a key's
// first loss is compared with On's own runs, and every loss with the ledger, which On must satisfy on the same tale.
func TestTheAuditChangesNothingAndItsLostDeadlinesAreThoseThatOnServes(t *testing.T) {
	var first, compared int
	check := func(tale tale) *breach {
		if !tale.comparable() {
			return nil
		}
		stock := runsIn(tell(t, tale, onStock))
		want := unserved(tale, tell(t, tale, route{newManager: kitManager(kit.WithMode(kit.Off))}))
		all := slices.Concat(want[:]...)
		var lookAt []time.Duration
		for _, due := range all {
			lookAt = append(lookAt, due+time.Second-1)
		}
		for _, withKit := range []bool{false, true} {
			on, b := judge(tale, true, tell(t, tale, route{newManager: kitManager(), kitBuilder: withKit}))
			if b != nil {
				return b
			}
			runs, lost, n := audited(t, tale, withKit, lookAt)
			if !reflect.DeepEqual(runs, stock) {
				return broken("Audit is stock", 0, "the runs are\n%v, and on stock\n%v", runs, stock)
			}
			for key := range on {
				parted, isLoss := parting(on[key], stock[key])
				if slices.Contains(want[key], parted) != isLoss || slices.ContainsFunc(want[key], func(due time.Duration) bool { return due < parted }) {
					return broken("the ledger is On's", key, "On and stock part at %v, for a lost deadline: %t; the ledger has %v", parted, isLoss, want[key])
				}
				sure := shown(want[key], want[key])
				if got := shown(lost[key], want[key]); !slices.Equal(got, sure) {
					return broken("the audit is exact", key, "with the kit's builder %t, the audit has lost %v, and the ledger %v", withKit, got, sure)
				}
				if slices.Contains(sure, parted) {
					first++
				}
				compared += len(sure)
			}
			if n != int64(len(all)) {
				return broken("the audit's count is exact", 0, "the audit counts %d lost deadlines of all keys, and the ledger has %v", n, want)
			}
		}
		return nil
	}
	forEachTale(t, check)
	t.Logf("%d losses are exact, and at %d of them On and stock first part", compared, first)
	if first == 0 || compared == first {
		t.Error("that is too few")
	}
	// A run finds the new object before its event has come, while a handler's deadline from before the deletion is pending.
	recreated := tale{fifo: true, workers: taleKeys, listed: 1, backoff: backoffs[0], lags: [3]time.Duration{170 * time.Millisecond, 3, 7}, steps: []step{
		{0, 0, "poll", 10 * time.Second}, {time.Minute, 0, "add-after", 5 * time.Minute}, {2*time.Minute + 5*time.Second, 0, "delete", 0},
		{2*time.Minute + 6*time.Second, 0, "create", 0}, {2*time.Minute + 6040*time.Millisecond, 0, "add-rate-limited", 0},
	}}
	if b := check(recreated); b != nil {
		t.Error(b)
	}
}

// parting returns when On and stock first differ, and whether On then serves a deadline that stock leaves for a second or more.
func parting(on, stock []told) (at time.Duration, isLoss bool) {
	on, stock = append(slices.Clip(on), told{start: taleLength}), append(slices.Clip(stock), told{start: taleLength})
	i := 0
	for on[i].start == stock[i].start && on[i].start < taleLength {
		i++
	}
	return min(on[i].start, stock[i].start), on[i].start+time.Second <= stock[i].start && slices.ContainsFunc(on[i].causes, isDeadline)
}

func TestTheAuditPredictsTheRouteThatTheFlagWouldTurnOn(t *testing.T) {
	for name, c := range map[string]struct {
		story     func(s *stage, withKit bool)
		tune      func(*manager.Options)
		lost, off int64 // by how many runs it may be wrong, as it cannot know when an outage ends between two runs
	}{
		"a missed schedule": {story: func(s *stage, withKit bool) {
			s.missedSchedule(func(play script) { s.runEither(withKit, play) })
		}, lost: 1, off: 1},
		"a blip": {story: func(s *stage, withKit bool) {
			s.runEither(withKit, s.outage(0, 500*time.Millisecond, 0))
			s.blip()
		}, tune: fifo},
		"six edits in a minute's outage": {story: func(s *stage, withKit bool) {
			s.runEither(withKit, s.outage(0, time.Minute, 0))
			for i, a := 0, app("app"); i < 6; i++ {
				s.until(time.Duration(i) * 10 * time.Second)
				s.update(a, edited)
			}
			s.until(time.Hour)
		}, off: 5},
		"a polling object is deleted": {story: func(s *stage, withKit bool) {
			s.runEither(withKit, func(_ context.Context, _ string, _ int) (r reconcile.Result, _ error) {
				if s.now() < 150*time.Second {
					r.RequeueAfter = time.Minute
				}
				return r, nil
			})
			s.create(app("app"))
			s.until(150 * time.Second)
			s.delete(app("app"))
			s.until(time.Hour)
		}},
		"a deadline that is 20ms late": {story: func(s *stage, withKit bool) {
			s.runEither(withKit, s.outage(0, 0, time.Minute))
			for _, at := range []time.Duration{0, time.Second, time.Minute + 20*time.Millisecond} {
				s.until(at)
				s.update(secret("app"))
			}
			s.until(time.Hour)
		}},
	} {
		for _, withKit := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", with the kit's builder ", withKit), func(t *testing.T) {
				var more int64
				var got shadow.Summary
				tune := slices.DeleteFunc([]func(*manager.Options){c.tune}, func(f func(*manager.Options)) bool { return f == nil })
				playUnder(t, kitManager(), func(s *stage) {
					c.story(s, withKit)
					more = int64(len(s.runsOf("app")))
				}, tune...)
				report := new(audit.Report)
				playUnder(t, auditing(report), func(s *stage) {
					c.story(s, withKit)
					more, got = more-int64(len(s.runsOf("app"))), summaryOf(report)
				}, tune...)
				t.Logf("On makes %d more runs, and the audit says %d", more, got.ExtraRuns)
				if lostIn(got) != c.lost || max(got.ExtraRuns-more, more-got.ExtraRuns) > c.off || strings.Contains(report.String(), "gains nothing") != (c.lost == 0) {
					t.Errorf("the report is wrong:\n%s", report)
				}
			})
		}
	}
}

func TestTheAuditBlamesAnErrorOnlyIfARunHasReturnedOne(t *testing.T) {
	for name, c := range map[string]struct {
		event  func(requests, reconcile.Request)
		result reconcile.Result
		err    error
		want   shadow.Cause
	}{
		"a handler's rate-limited add": {event: requests.AddRateLimited, want: shadow.ByRateLimit},
		"Requeue":                      {event: requests.Add, result: reconcile.Result{Requeue: true}, want: shadow.ByRateLimit}, //nolint:staticcheck // reconcilers still return it
		"an error":                     {event: requests.Add, err: errDown, want: shadow.ByError},
	} {
		for _, tune := range []func(*manager.Options){workers(1), fifo} {
			report := new(audit.Report)
			playUnder(t, auditing(report), func(s *stage) {
				events := handler.Funcs{CreateFunc: func(_ context.Context, _ event.CreateEvent, q requests) { c.event(q, request("app")) }}
				s.run(s.controller().Watches(&corev1.ConfigMap{}, events), func(_ context.Context, _ string, n int) (reconcile.Result, error) {
					if n == 2 {
						return c.result, c.err
					}
					return map[int]reconcile.Result{1: {RequeueAfter: 10 * time.Minute}}[n], nil
				})
				s.create(app("app"))
				s.until(time.Minute)
				s.create(&corev1.ConfigMap{ObjectMeta: secret("app").ObjectMeta})
				s.until(time.Hour)
			}, tune)
			if s := summaryOf(report); lostIn(s) != 1 || s.Lost[c.want].Deadlines != 1 {
				t.Errorf("after %s, the report is wrong:\n%s", name, report)
			}
		}
	}
}

func TestAFullAuditAddsNoMoreThanItsDocumentedMemory(t *testing.T) {
	report := new(audit.Report)
	heapUnder := func(with ...kit.Option) (used int64) {
		playUnder(t, kitManager(with...), func(s *stage) {
			before := heaptest.Live()
			many := source.Func(func(_ context.Context, q requests) error {
				for i := range shadow.MaxKeys + 10_000 {
					q.Add(request(fmt.Sprint(i)))
				}
				return nil
			})
			polling := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
				return reconcile.Result{RequeueAfter: day}, nil
			})
			s.check(builder.ControllerManagedBy(s).For(app("")).WatchesRawSource(many).Complete(polling))
			s.start()
			s.until(time.Minute)
			used = heaptest.Live() - before
		}, fifo)
		return used
	}
	added := heapUnder(kit.WithMode(kit.Audit), kit.WithReport(report)) - heapUnder(kit.WithMode(kit.Off))
	t.Logf("it adds %d bytes", added)
	if added > 28e6 || summaryOf(report).Runs != shadow.MaxKeys || !strings.Contains(report.String(), "These counts are partial") {
		t.Errorf("that is too much, or the audit is not full:\n%s", report)
	}
}

func TestTheReportIsLoggedAtShutdownAndAControllerWithNoRunHasNoData(t *testing.T) {
	var lines []string
	playUnder(t, kitManager(kit.WithMode(kit.Audit)), func(s *stage) {
		s.check(builder.ControllerManagedBy(s).For(secret("")).WithOptions(controller.Options{UsePriorityQueue: &no}).Complete(s.recorded(nothing)))
		s.losing(s.controller().Complete)
	}, logging(&lines))
	logged := strings.Join(linesWith(lines, "What wakeq would have changed"), "")
	if !strings.Contains(logged, "would have kept 1 lost deadline") || !strings.Contains(logged, "No data") || strings.Contains(logged, "gains nothing") {
		t.Errorf("the log has %s", logged)
	}
}
