package main

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestDemo(t *testing.T) {
	d := liveDays(t)

	t.Run("each queue does what the transcript says", func(t *testing.T) {
		want, err := os.ReadFile("testdata/output.txt")
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		if err := show(t, &got, d); err != nil {
			t.Fatal(err)
		}
		if got.String() != string(want) {
			t.Errorf("got:\n%s\nwant:\n%s", &got, want)
		}
	})

	t.Run("on wakeq a bad day harms no healthy tenant", func(t *testing.T) {
		for _, miss := range misses(d.wakeq) {
			t.Errorf("%s: %+v", miss, d.wakeq)
		}
	})

	t.Run("only on wakeq does every run make its call", func(t *testing.T) {
		for _, c := range []column{d.clientGo, d.controllerRuntime, d.wakeq} {
			if (c.bad.runs == c.bad.calls) != (c == d.wakeq) {
				t.Errorf("%d runs and %d calls on %s", c.bad.runs, c.bad.calls, c.name)
			}
		}
	})

	t.Run("caps alone do not hold so many dead tenants", func(t *testing.T) {
		for _, c := range []column{d.clientGo, d.controllerRuntime, d.withoutSlow} {
			if c.bad.p99 < time.Minute {
				t.Errorf("the p99 is %v on %s", c.bad.p99, c.name)
			}
		}
	})

	t.Run("Slow costs nothing when all work is slow", func(t *testing.T) {
		if ours, plain := d.wakeq.allSlow.calls, d.unguarded.allSlow.calls; ours < plain {
			t.Errorf("%d calls, and %d on as many plain workers", ours, plain)
		}
	})

	t.Run("with no defence the day misses every target", func(t *testing.T) {
		if got := misses(d.unguarded); len(got) != 4 {
			t.Errorf("only %q: %+v", got, d.unguarded)
		}
	})
}

// misses returns the targets that a controller has missed.
func misses(c column) (missed []string) {
	if c.bad.p99 > 2*c.quiet.p99 {
		missed = append(missed, "the p99 is over twice a quiet day's")
	}
	if 100*c.bad.pollsOnTime <= 99*c.bad.polls {
		missed = append(missed, "no more than 99% of polls are on time")
	}
	if c.bad.overQuota > 0 {
		missed = append(missed, "calls go over quota")
	}
	if c.bad.inBan > tenantRuns {
		missed = append(missed, "calls go on once the ban is known")
	}
	return missed
}
