package main

import (
	"os"
	"strings"
	"testing"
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

	t.Run("on wakeq it takes fewer runs", func(t *testing.T) {
		for _, peer := range []column{d.clientGo, d.controllerRuntime} {
			if d.wakeq.bad.runs >= peer.bad.runs {
				t.Errorf("%d runs, and %d on %s", d.wakeq.bad.runs, peer.bad.runs, peer.name)
			}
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
