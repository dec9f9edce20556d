package debug_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

func TestEachRunHasItsOutcomeAndError(t *testing.T) {
	r := newRig(t, queue.Config[string]{Interrupts: []string{"edit"}}, debug.Options[string]{History: 1})
	r.run("a", "add")
	r.Add("a")
	r.fail("a", errors.New("no quota"))
	r.Add("a")
	r.Get()
	r.AddRateLimited("a") // as a client-go worker fails
	r.Done("a")
	r.Add("a")
	r.Get()
	r.Trigger("edit").Add("a")
	r.Finish("a", context.Canceled)
	r.Get()
	want(t, r.field("key=a", "key.runs.*.outcome"), "[<nil> interrupted failed failed succeeded]")
	want(t, r.field("key=a", "key.runs.*.error"), "[<nil> context canceled <nil> no quota <nil>]")
	want(t, r.field("key=a", "key.failing.runs"), "2")
	r.Finish("a", nil)
	want(t, r.field("key=a", "key.failing", "key.lastRun.outcome"), "<nil> succeeded")
}

func TestTheRunThatBeganTheFailingOutlastsTheHistory(t *testing.T) {
	for _, history := range []int{0, 1} {
		r := newRig(t, queue.Config[string]{Limiter: retryAfter(time.Minute)}, debug.Options[string]{History: history})
		r.Trigger("secrets").Add("a")
		for i := range 20 {
			r.fail("a", fmt.Errorf("error %d", i))
			r.run("other", "add")
			r.clock.Step(time.Minute)
		}
		want(t, r.field("key=a", "key.failing.since", "key.failing.runs", "key.failing.firstReason", "key.failing.firstError",
			"key.failing.error", "key.failing.partial"), "-20m20s 20 [secrets] error 0 error 19 <nil>")
		r.says("key=a", "20m 20s, since 2030-01-01 00:00:00 UTC: 20 failed runs", "a run for secrets error 0")
		r.says("", "1 key is failing, such as a for 20m 20s", "error 19")

		r.Remove("a")
		r.Add("a")
		r.fail("a", errFailed)
		want(t, r.field("key=a", "key.failing.since", "key.failing.runs"), "-1s 1")
	}
}

func TestAFailureThatTheLimiterDoesNotCountIsListed(t *testing.T) {
	r := plainRig(t, 0)
	r.Add("a")
	r.Get()
	r.Trigger("retry").After("a", time.Hour, queue.Earliest)
	r.Finish("a", errors.New("429"))
	want(t, r.field("", "overview.failing.*.failing.error", "overview.failing.*.status.failures"), "[429] [0]")
	want(t, r.field("show=failing", "list.keys.*.key"), "[a]")
}

func TestAKeyThatWasGivenUpIsListedUntilItSucceeds(t *testing.T) {
	r := plainRig(t, 0)
	r.Add("a")
	r.Get()
	hook.Of[string](r.Queue).Abandon("a", errors.New("the spec is invalid"))
	r.clock.Step(time.Hour)
	want(t, r.field("", "overview.failing.*.failing.error", "overview.failing.*.next.waitsFor"), "[the spec is invalid] [event]")
	want(t, r.field("show=failing", "list.keys.*.status.state"), "[Idle]")
	want(t, r.field("search=a", "list.matches", "key.known"), "1 true")
	want(t, strings.Contains(get(r.h, "?format=json").Body.String(), `"failed":1`), "true")
	r.run("a", "add")
	want(t, r.field("", "overview.failing"), "[]")
}

func TestTheRecordOfFailuresIsBoundedAndSaysWhenItIsPartial(t *testing.T) {
	r := newRig(t, queue.Config[int]{}, debug.Options[int]{})
	const failing = 10_000
	for range 2 {
		for key := range failing {
			r.Add(key)
		}
		for range failing {
			key, _ := r.Get()
			r.Finish(key, errFailed)
		}
		r.clock.Step(time.Second)
	}
	want(t, r.field("", "overview.totals.failing"), "10000")
	records, partial := 0, 0
	for next := "?queue=q&format=json&show=failing&limit=1000"; next != ""; {
		w := get(r.h, next)
		records += strings.Count(w.Body.String(), `"firstReason"`)
		partial += strings.Count(w.Body.String(), `"partial":true`)
		if n := strings.Count(w.Body.String(), `"runs":1,`); n != strings.Count(w.Body.String(), `"partial":true`) {
			t.Errorf("%d keys have one of their two failures on record, and not all say so", n)
		}
		next = decode(t, w).List.Next
	}
	want(t, fmt.Sprint(records, partial > 0), "8192 true")
}

func TestErrorsAreBoundedTextAndCanBeLeftOut(t *testing.T) {
	r := plainRig(t, 1)
	for _, c := range []struct {
		err   error
		shown string
	}{
		{errors.New(`<x-a> "b"`), `<x-a> "b"`},
		{errors.New("a\u202eb\x1b"), `a\u202eb\x1b`},
		{errors.New("get: " + strings.Repeat("日", 1<<20) + ": refused"), "日 … 日"},
		{(*fs.PathError)(nil), "<nil>"},
	} {
		r.Add("a")
		r.fail("a", c.err)
		for _, parameters := range []string{"", "key=a", "show=failing"} {
			r.says(parameters, c.shown)
			want(t, strings.Contains(r.page(parameters), "<x-a"), "false")
		}
		if text := r.field("key=a", "key.failing.error"); len(text) > 512 || strings.Contains(text, "\uFFFD") ||
			strings.HasPrefix(text, "get: ") != strings.HasSuffix(text, ": refused") {
			t.Errorf("%d bytes: %s", len(text), text)
		}
	}

	r = newRig(t, queue.Config[string]{}, debug.Options[string]{History: 1, FormatError: func(error) string { return "" }})
	r.Add("a")
	r.fail("a", errors.New("hunter2"))
	for _, parameters := range []string{"", "key=a", "show=failing"} {
		want(t, strings.Contains(r.page(parameters)+r.page(parameters+"&format=json"), "hunter2"), "false")
	}
	want(t, r.field("key=a", "key.lastRun.outcome"), "failed")
}
