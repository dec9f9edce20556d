//go:build e2e

package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"golang.org/x/time/rate"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
	"github.com/wakeq/wakeq/slots"
)

// testVerdicts checks that the page names whatever keeps a key from running, and is green only if all is well.
func testVerdicts(t *testing.T, browser *rod.Browser) {
	play := player(t, browser)
	var plain queue.Config[string]
	refused := errors.New("refused")

	play("failures are failed runs in a row", plain, func(s scene) {
		for range 356 {
			s.q.Add("told-to-wait")
			s.q.Get()
			s.q.Trigger("retry").After("told-to-wait", time.Hour, queue.Replace)
			s.q.Finish("told-to-wait", refused)
		}
		for range 3554 {
			s.q.Add("on-each-event")
			s.run(refused)
		}
		s.q.Add("a-first-failure")
		s.run(refused)
		s.open(s.overview)
		s.wantEach("#failing td.n", "3,554", "356", "1")
		s.click("#failing .more")
		s.wantEach("#keys td:last-child", "3,554", "356", "1")
		s.click("#keys tr:nth-child(2) .name a")
		s.want("#failures", "356")
	})

	play("a Held row names its gate, though a timer comes first", plain, func(s scene) {
		s.q.Hold("held", time.Hour)
		s.q.Add("held")
		s.q.Trigger("resync").After("held", 30*time.Minute, queue.Earliest)
		s.open(s.overview)
		s.click(".tile.Held")
		s.want("#keys .gate", "behind the hold, which opens in 1h")
		s.want("#keys .next", "in 30m, for add resync")
	})

	play("a backlog and a shutdown are not well", plain, func(s scene) {
		for i := range 66_001 {
			s.q.Add(fmt.Sprint("key-", i))
		}
		s.open(s.overview)
		s.want("#findings.well", "Nothing is failing")
		s.clock.Step(10 * time.Minute)
		s.run(nil)
		s.open(s.overview)
		s.want("#findings.wrong", "66,000 keys wait for a worker. The longest wait is 10m")
		s.click("#findings a")
		s.want("#keys .states", "Ready for 10m")
		s.other.ShutDown()
		s.click(`nav a[href$="=other"]`)
		s.want("#findings.wrong", "It has shut down")
	})

	paced := queue.Config[string]{Pace: rate.NewLimiter(1.0/256, 1), Group: tenant, GroupLimits: func(name string) queue.Limits {
		return map[string]queue.Limits{overQuota: {Pace: rate.NewLimiter(1.0/1024, 1)}}[name]
	}}
	play("a pace is named, with its next token", paced, func(s scene) {
		s.q.Add(overQuota + "/first")
		s.run(nil)
		s.q.Add(overQuota + "/second")
		s.q.Add("shop/web")
		s.clock.Step(time.Minute + 500*time.Millisecond)
		s.open(s.overview)
		s.want("#findings", "for the queue's pace, with the next token in 3m 15s")
		s.want("#groups", "by its pace, with the next token in 16m 3s")
		s.click(".tile.Ready")
		s.want("#keys", "when its group's pace allows, with the next token in 16m 3s", "when the queue's pace allows, with the next token in 3m 15s")
	})

	tenants := queue.Config[string]{Group: tenant, GroupLimits: limits}
	play("a Waiting key runs after its tenant's pause, which the tenant's page has", tenants, func(s scene) {
		s.q.AddAfter(banned+"/web", 24*time.Minute)
		s.q.PauseGroup(banned, 6*time.Hour)
		s.open(s.overview + "&key=" + banned + "/web")
		s.want("#next", "in 6h, after its group's pause")
		s.want("#history", "It has not run since the page began to record")
		s.click("#key dd a.key")
		s.want("#group", banned, "paused, resumes in 6h")
	})

	play("only what has lasted needs a look, and every loop does", tenants, func(s scene) {
		for _, key := range []string{"shop/a", "shop/b", "shop/c"} {
			s.q.Add(key)
			s.q.TryNext()
		}
		s.clock.Step(20 * time.Millisecond)
		s.open(s.overview)
		s.want("#findings.well", "Nothing is failing")
		for key, runs := range map[string]int{"a/loop": 40, "b/loop": 90} {
			for range runs {
				s.q.Add(key)
				s.run(nil)
			}
		}
		s.open(s.overview)
		s.wantEach("#findings li a", "b/loop", "a/loop")
	})

	play("slow loops and slow runs are named, and findings stand apart", plain, func(s scene) {
		s.q.Add("shop/web")
		for range 6 {
			s.q.Get()
			s.q.Add("shop/web")
			s.q.Add("shop/healthy")
			s.clock.Step(25 * time.Second)
			s.q.Finish("shop/web", nil)
			s.run(nil)
		}
		s.open(s.overview)
		s.want("#findings", "Every worker has been busy, with shop/web (25s)", "up to 25s, such as shop/healthy", "shop/web has had no rest for 2m 30s")
		s.want("#slowest", "shop/web", "25s")
		s.click(".brand")
		if gap := s.MustEval(`() => { const [a, b] = document.querySelectorAll(".verdict li")
			return b.getBoundingClientRect().top - a.getBoundingClientRect().bottom }`).Int(); gap < 8 {
			s.t.Errorf("two findings are %d pixels apart", gap)
		}
	})

	isolated := queue.Config[string]{Group: tenant, Slow: queue.Slow{After: 10 * time.Second, Running: 1}}
	play("slow work is named, with the keys that wait for it", isolated, func(s scene) {
		s.q.Add("shop/web")
		s.run(nil)
		s.q.Add("edge/hung")
		s.q.Get()
		s.q.Add("edge/next")
		s.clock.Step(time.Minute)
		s.open(s.overview)
		s.want("#findings", "1 Ready key cannot start, as each worker that takes slow keys is busy")
		s.want("#groups", "1 key, slow or suspect, until a worker that takes them is free")
		s.want("#running", "1 slow run is in progress, and slow keys may have 1 worker", "edge/hung Slow")
		s.atBothWidths("slow")
		s.search("edge/next")
		s.want("#key", "Suspect", "when a worker that takes slow keys is free", "another key of its group has lasted 10s")
		s.atBothWidths("suspect")
	})

	play("a slash, a line of a log, a long error and the tab's title", plain, func(s scene) {
		s.q.Add("shop/checkout")
		s.run(errors.New(strings.Repeat("reconcile the deployment: ", 18) + "x509: certificate has expired"))
		s.open(strings.Replace(s.overview, "wakeq?", "wakeq/?", 1))
		s.want("#failing .error", "reconcile the", "certificate has expired")
		if s.MustEval(`() => [...document.querySelectorAll("#failing td *")].some(e => e.clientHeight && e.scrollHeight > e.clientHeight)`).Bool() {
			s.t.Error("a part of the error is hidden")
		}
		s.search("{key=shop/checkout reason=add}")
		s.want("#key", "shop/checkout", "Failing")
		if title := s.MustInfo().Title; title != "shop/checkout · q · wakeq" {
			s.t.Errorf("the title is %q", title)
		}
	})

	inTab(t, browser, "with no history, and with waits, slots and a report", func(p tab) {
		q, page := queue.New(queue.Config[string]{}), new(debug.Handler)
		defer q.ShutDown()
		holders := slots.NewHolders(new(slots.Set), q.Add)
		waits := map[string][]string{"shop/web": {"Secret shop/tls"}}
		debug.Register(page, "q", q, debug.Options[string]{Slots: holders, Waits: maps.All(waits)})
		debug.RegisterReport(page, "Audit", time.Hour)
		for _, key := range []string{"shop/a", "shop/b", "shop/c"} {
			if _, err := holders.Acquire(key, slots.Slot{Name: "uploads", Limit: 2}); err != nil {
				p.t.Fatal(err)
			}
		}
		q.Trigger("secrets").Add("shop/web")
		q.Get()
		q.Done("shop/web")
		server := httptest.NewServer(page)
		defer server.Close()
		p.open(server.URL)
		p.want(".report", "Audit", "1h0m0s")
		p.click("#queues .name a")
		p.want("#slots", "uploads", "2 of 2", "shop/a for", "shop/c for")
		p.want("#waits", "when Secret shop/tls changes", "when it is given the slot uploads")
		p.atBothWidths("waits")
		p.search("shop/web")
		p.want("#last", "secrets")
	})

	inTab(t, browser, "the first screen of thirty controllers", func(p tab) {
		clock := testingclock.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		var all []controller
		for i := range 30 {
			q := queue.New(queue.Config[string]{Clock: clock, Limiter: ratelimit.FastSlow[string](time.Hour, time.Hour, 0)})
			defer q.ShutDown()
			all = append(all, controller{fmt.Sprintf("controller-%02d", i), q, func() {}})
		}
		server := httptest.NewServer(serve(all...))
		defer server.Close()
		loops, fails, hung := scene{tab: p, q: all[11].queue}, scene{tab: p, q: all[17].queue}, all[29].queue
		fails.q.Add("shop/web")
		fails.run(refused)
		for i := range 10 {
			hung.Add(fmt.Sprint("edge/site-", i))
		}
		for range 4 {
			hung.Get()
		}
		clock.Step(14 * time.Minute)
		for range 50 {
			for _, key := range []string{"shop/web", "shop/web", "shop/cart"} {
				loops.q.Add(key)
				loops.run(nil)
			}
		}
		for _, width := range []int{390, 1200} {
			p.MustSetViewport(width, 800, 1, width < 500)
			p.open(server.URL)
			p.want("#queues h2", "3 of 30 queues need a look")
			p.want("#queues tr:nth-child(1):has(td)", "controller-29", "6 keys wait for a worker, and no run has started for 14m", "3 other keys")
			p.want("#queues tr:nth-child(2)", "controller-17", "1 key is failing")
			p.want("#queues tr:nth-child(3)", "controller-11", "shop/web has run 100 times", "shop/cart has run 50 times")
			p.want("#queues tr:nth-child(4)", "Nothing needs a look")
			if y := p.MustEval(`() => document.querySelector("#queues tr:nth-child(4)").getBoundingClientRect().bottom`).Int(); y > 800 {
				p.t.Errorf("at a width of %d the verdicts end at %d", width, y)
			}
		}
		p.atBothWidths("thirty")
		p.search("key=shop/web")
		p.wantEach(".found h2 .key", "controller-11", "controller-17")
		p.atBothWidths("found")
	})
}

// wantEach checks the texts of all the elements that match.
func (p tab) wantEach(selector string, texts ...string) {
	p.t.Helper()
	if got := p.texts(selector); !slices.Equal(got, texts) {
		p.t.Errorf("%s is %q, want %q", selector, got, texts)
	}
}

// atBothWidths checks that the page fits a phone and a desk.
func (p tab) atBothWidths(name string) {
	p.t.Helper()
	for _, width := range []int{1200, 390} {
		p.MustSetViewport(width, 800, 1, false)
		p.wantAllInSight(name, width)
		p.picture(fmt.Sprint(name, "-", width))
	}
}
