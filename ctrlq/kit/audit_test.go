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

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq/kit"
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

// audited plays a tale in Audit, and returns its runs and the times of the deadlines that it reports as lost.
func audited(t *testing.T, tale tale, withKit bool, lookAt []time.Duration) (runs [taleKeys][]told, lost [taleKeys][]time.Duration) {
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
	return runs, lost
}

// Once the two have made different runs of a key, its reconciler sets different deadlines on each.
// So the audit must be exact until then, and after that can only be near.
func TestTheAuditChangesNothingAndItsLostDeadlinesAreThoseThatOnServes(t *testing.T) {
	var first, later, served int
	forEachTale(t, func(tale tale) *breach {
		if !tale.comparable() {
			return nil
		}
		stockTrace := tell(t, tale, onStock)
		for _, withKit := range []bool{false, true} {
			on, _ := judge(tale, true, tell(t, tale, route{newManager: kitManager(), kitBuilder: withKit}))
			var lookAt []time.Duration
			for key, stock := range runsIn(stockTrace) {
				parted, _ := parting(on[key], stock)
				lookAt = append(lookAt, parted+time.Second-1)
			}
			stock, lost := audited(t, tale, withKit, lookAt)
			if !reflect.DeepEqual(stock, runsIn(stockTrace)) {
				return broken("Audit is stock", 0, "the runs are\n%v, and on stock\n%v", stock, runsIn(stockTrace))
			}
			for key := range on {
				parted, isLoss := parting(on[key], stock[key])
				// The next may have taken its place among the examples.
				hidden := slices.ContainsFunc(lost[key], func(due time.Duration) bool { return due > parted && due < parted+time.Second })
				if hidden {
					isLoss = slices.Contains(lost[key], parted)
				}
				if slices.Contains(lost[key], parted) != isLoss || slices.ContainsFunc(lost[key], func(due time.Duration) bool { return due < parted }) {
					return broken("the audit is exact", key, "with the kit's builder %t, On and stock part at %v, for a lost deadline: %t; the audit has %v", withKit, parted, isLoss, lost[key])
				}
				for _, due := range lost[key] {
					if due == parted {
						first++
					} else if later++; slices.ContainsFunc(on[key], func(r told) bool { return r.start <= due && due <= r.end }) {
						served++
					}
				}
			}
		}
		return nil
	})
	if t.Logf("%d first losses are exact; On serves %d of %d later ones at their time", first, served, later); first == 0 || served < later*2/3 {
		t.Error("that is too few")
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
