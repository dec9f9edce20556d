package ordertest

import (
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// seeds returns how many stories to play.
func seeds(t *testing.T) uint64 {
	if !reflect.ValueOf(reconcile.Result{}).FieldByName("Priority").IsValid() {
		t.Skip("the order to follow is the newest priority queue's, and this is v0.22's")
	}
	if testing.Short() {
		return 30
	}
	return 200
}

// agreed returns how many of the first hand-outs have the same key, time and priority.
func agreed(got, want []handOut) (n int) {
	for n < min(len(got), len(want)) && got[n].String() == want[n].String() {
		n++
	}
	return n
}

func wantStockRuns(t *testing.T, lossless, forgetful bool) {
	total := 0
	for seed := range seeds(t) {
		s := newStory(seed, lossless)
		got, want := s.play(t, func() contender { return newOurs(forgetful) }), s.play(t, newStock)
		if n := agreed(got, want); n < max(len(got), len(want)) {
			t.Errorf("seed %d, hand-out %d:\n got %v\nwant %v", seed, n, got[n:min(n+3, len(got))], want[n:min(n+3, len(want))])
		}
		total += len(want)
	}
	t.Logf("%d hand-outs", total)
}

func TestWhereStockLosesNoDeadlineTheHandOutsAreTheSame(t *testing.T) { wantStockRuns(t, true, false) }

func TestADeadlineThatStockHasLostGivesNoPlaceOrPriority(t *testing.T) { wantStockRuns(t, false, true) }

func TestTheFirstDifferenceIsTheRunOfADeadlineThatStockHasLost(t *testing.T) {
	differed := 0
	for seed := range seeds(t) {
		s := newStory(seed, false)
		// A delayed add that meets a lost one of the same trigger merges into it, and so has another time than on stock.
		s.requests = slices.DeleteFunc(s.requests, func(r request) bool { return r.kind == delayed || r.kind == rateLimited })
		got, want := s.play(t, func() contender { return newOurs(false) }), s.play(t, newStock)
		n := agreed(got, want)
		if n == max(len(got), len(want)) {
			continue
		}
		differed++
		if n == len(got) || !slices.ContainsFunc(got[n:], func(h handOut) bool { return h.at == got[n].at && h.extra }) {
			t.Errorf("seed %d, hand-out %d:\n got %v\nwant %v", seed, n, got[n:min(n+3, len(got))], want[n:min(n+3, len(want))])
		}
	}
	if differed == 0 {
		t.Error("no lost deadline has had its run")
	}
}
