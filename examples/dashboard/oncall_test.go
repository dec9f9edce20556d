//go:build e2e

package main

import (
	"errors"
	"fmt"
	"math"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/go-rod/rod"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/ratelimit"
)

// A scene is a queue on a fake clock, so that the page's figures are exact, and a tab
// as wide as a phone in which to ask about it.
type scene struct {
	tab
	q, other *queue.Queue[string]
	clock    *testingclock.FakeClock
	overview string
}

// run hands out the next key, and ends its run with err.
func (s scene) run(err error) {
	w, ok := s.q.TryNext()
	if !ok {
		s.t.Fatal("no key is Ready")
	}
	s.q.Finish(w.Key, err)
}

// player returns a function that runs a subtest in a new scene.
func player(t *testing.T, browser *rod.Browser) func(string, queue.Config[string], func(scene)) {
	return func(name string, cfg queue.Config[string], test func(scene)) {
		inTab(t, browser, name, func(p tab) {
			clock := testingclock.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
			cfg.Clock, cfg.Limiter = clock, ratelimit.FastSlow[string](time.Minute, time.Minute, 0)
			q, other := queue.New(cfg), queue.New(queue.Config[string]{})
			defer q.ShutDown()
			defer other.ShutDown()
			server := httptest.NewServer(serve(controller{"q", q, func() {}}, controller{"other", other, func() {}}))
			defer server.Close()
			p.MustSetViewport(390, 800, 1, true)
			test(scene{p, q, other, clock, server.URL + "/debug/wakeq?queue=q"})
			p.wantAllInSight("the last page", 390)
		})
	}
}

// testOnCall asks the page the questions of someone on call.
func testOnCall(t *testing.T, browser *rod.Browser) {
	play := player(t, browser)
	var plain queue.Config[string]

	play("why is it failing, and since when", plain, func(s scene) {
		s.q.Trigger("secrets").Add("shop/web")
		for i := range 12 {
			s.run(fmt.Errorf("attempt %d was refused", i))
			s.clock.Step(time.Minute)
		}
		s.q.Get()
		s.open(s.overview)
		s.want("#findings", "1 key is failing, such as shop/web for 12m")
		s.want("#failing", "attempt 11 was refused", "running now")
		s.click("#failing .name a")
		s.want("#since", "12m", "12 failed runs")
		s.want("#began", "secrets", "attempt 0 was refused")
		s.want("#history", "running", "failed attempt 11 was refused", "failed attempt 5 was refused")
	})

	play("when does it run next", plain, func(s scene) {
		s.q.Trigger("resync").After("held", time.Hour, queue.Earliest)
		s.q.Hold("held", 5*time.Minute)
		s.q.Add("held")
		s.q.Trigger("expiry").After("kept", math.MaxInt64, queue.Earliest)
		s.open(s.overview)
		s.want("#timeline", "kept never")
		s.click(".tile.Held")
		s.want("#keys .next", "in 5m, after the hold, for add")
		s.wantNo("#keys", "resync")
		s.click("#keys .name a")
		s.want("#next", "in 5m, after the hold, for add")
	})

	play("what loops, with no throttle", plain, func(s scene) {
		for range 200 {
			s.q.AddAfter("loop", 20*time.Millisecond)
			s.clock.Step(20 * time.Millisecond)
			s.run(nil)
		}
		s.open(s.overview)
		s.want("#findings", "loop has run 200 times in the last minute, lately for after")
		s.want("#busy", "loop", "200")
	})

	observed := queue.Config[string]{Throttle: queue.Throttle{Every: time.Hour, ObserveOnly: true}}
	play("which of 300 hot keys spin now", observed, func(s scene) {
		for range 500 {
			s.q.Add("old-burst")
			s.run(nil)
		}
		s.clock.Step(10 * time.Minute)
		for range 60 {
			for i := range 300 {
				s.q.Add(fmt.Sprint("key-", i))
				s.run(nil)
			}
		}
		s.open(s.overview)
		if got := s.texts("#hot td.n"); !slices.Equal(got, slices.Repeat([]string{"60"}, 10)) {
			s.t.Errorf("the hot keys have %q runs", got)
		}
		s.wantAllInSight("the overview", 390)
		s.click("#hot .more")
		s.want("#keys h2", "301 hot keys")
	})

	play("all the failing keys, forwards and back", plain, func(s scene) {
		for i := range 120 {
			s.q.Add(fmt.Sprintf("key-%03d", i))
			s.run(errors.New("refused"))
		}
		wantPage := func(first, last string) {
			s.t.Helper()
			if keys := s.texts("#keys .name a"); len(keys) == 0 || keys[0] != first || keys[len(keys)-1] != last {
				s.t.Fatalf("the page has %q, and not %s to %s", keys, first, last)
			}
		}
		s.open(s.overview)
		s.want("#failing .more", "All 120")
		s.click("#failing .more")
		s.click("a[rel=next]")
		s.click("a[rel=next]")
		wantPage("key-100", "key-119")
		s.click("a[rel=prev]")
		wantPage("key-050", "key-099")

		s.open(s.overview + "&show=failing")
		s.click("a[rel=next]")
		for i := range 10 { // A first page that was made afresh would now end at key-039.
			s.q.Add(fmt.Sprint("a-", i))
			s.run(errors.New("refused"))
		}
		s.back()
		wantPage("key-000", "key-049")
	})

	play("a key that is mistyped, or in another queue", plain, func(s scene) {
		s.q.Add("shop/checkout")
		s.other.Add("staging/checkout")
		s.open(s.overview + "&key=staging/checkout")
		s.want("#key", "Not known to this queue", "Found in other")
		s.wantNo("#key", "Idle")
		s.click("#elsewhere a")
		s.want("#key", "Ready")
		s.open(s.overview + "&key=shpo/checkout")
		s.click("#similar")
		s.want("#keys", "shop/checkout")
		s.search("Shop/Checkout ")
		s.want("#key", "shop/checkout", "Ready")
		s.search("nothing")
		s.want("#keys", "No such key is known to this queue")
	})

	play("a search keeps the filter, and Running has the Dirty", plain, func(s scene) {
		s.q.Add("web-dirty")
		s.q.Get()
		s.q.Add("web-dirty")
		s.q.Add("web-ready")
		s.open(s.overview)
		s.click(".tile.Running")
		s.search("web")
		s.want("#keys", "1 Running key", "web-dirty", "when this run ends")
		s.click("#widen")
		s.want("#keys", "2 keys")
	})

	play("a bad address leads back", plain, func(s scene) {
		s.open(s.overview + "&state=asleep")
		s.want("#refusal", `state is "asleep"`)
		s.wantAllInSight("the refusal", 390)
		s.click("#refusal a")
		s.want("#queues", "other")
	})

	play("which tenant is blocked, and until when", queue.Config[string]{Group: tenant, GroupLimits: limits}, func(s scene) {
		s.q.PauseGroup(banned, 11*time.Minute)
		for _, key := range []string{banned + "/a", "edge/a", "edge/b", "edge/c"} {
			s.q.Add(key)
			s.q.TryNext()
		}
		s.clock.Step(time.Minute)
		s.open(s.overview)
		s.want("#findings", "2 Ready keys cannot start, as 2 groups are blocked")
		s.want("#groups", "2 of 2", "at its limit, until a run ends", "paused, resumes in 10m")
		s.click("#groups .more")
		s.search("PART")
		s.click("#groups .name a")
		s.want("#keys", banned+"/a", "in 10m, after its group's pause")

		s.q.Pause()
		s.click("#keys .name a")
		s.want("#paused", "This queue is paused")
		s.want("#next", "after Resume")
	})
}
