package kit_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

func (s *stage) wantReady(at time.Duration, want bool) {
	s.t.Helper()
	s.until(at)
	if err := s.checks["wakeq-deployment"](nil); (err == nil) != want {
		s.t.Errorf("at %v the check says %v, want ready: %t", at, err, want)
	}
}

// failingUntil fails "app" until d, and keeps "busy" running all the time.
func (s *stage) failingUntil(d time.Duration) script {
	return func(_ context.Context, name string, _ int) (r reconcile.Result, _ error) {
		switch {
		case name == "app" && time.Since(s.epoch) < d:
			return r, errDown
		case name == "hopeless":
			return r, reconcile.TerminalError(errDown)
		case name == "busy":
			time.Sleep(time.Second)
			r.RequeueAfter = 1
		}
		return r, nil
	}
}

func TestTheCheckPassesWhenTheWholeListHasSucceeded(t *testing.T) {
	play(t, func(s *stage) {
		for i := range 200 {
			s.listed(app(fmt.Sprint(i)))
		}
		for _, name := range []string{"app", "busy", "hopeless"} {
			s.listed(app(name))
		}
		s.cache.of(app("")).lag = 3 * time.Second
		s.run(s.controller().WithOptions(controller.Options{MaxConcurrentReconciles: 2}).WithReadyzCheck(), s.failingUntil(8*time.Second))
		for at := range 9 {
			s.wantReady(time.Duration(at)*time.Second, false)
		}
		s.wantReady(9*time.Second, true)
	})
}

// A lease is held by another replica until it is free.
type lease struct {
	resourcelock.Interface
	free   time.Time
	record resourcelock.LeaderElectionRecord
}

func (l *lease) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if time.Now().Before(l.free) {
		return &resourcelock.LeaderElectionRecord{HolderIdentity: "other", LeaseDurationSeconds: 15}, []byte(time.Now().String()), nil
	}
	record := l.record
	return &record, nil, nil
}

func (l *lease) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.record = record
	return nil
}

func (*lease) RecordEvent(string) {}
func (*lease) Identity() string   { return "us" }
func (*lease) Describe() string   { return "a lease" }

func TestAReplicaThatStandsByIsReadyAndWarmsUpWithoutRunning(t *testing.T) {
	play(t, func(s *stage) {
		s.listed(app("app"))
		s.run(s.controller().WithOptions(controller.Options{EnableWarmup: &yes}).WithReadyzCheck(), s.failingUntil(80*time.Second))
		s.wantReady(time.Second, false)
		s.wantReady(59*time.Second, true)
		if len(s.cache.asked) != 2 || len(s.runsOf("")) > 0 {
			t.Errorf("before the election it watches %v and has run %v", s.cache.asked, s.runsOf(""))
		}
		s.wantReady(70*time.Second, false)
		s.wantReady(2*time.Minute, true)
	}, func(o *manager.Options) {
		o.LeaderElection, o.LeaderElectionResourceLockInterface = true, &lease{free: time.Now().Add(time.Minute)}
	})
}

func TestAKeyThatKeepsFailingKeepsTheReplicaUnreadyForFiveMinutes(t *testing.T) {
	play(t, func(s *stage) {
		s.listed(app("app"))
		s.run(s.controller().WithReadyzCheck(), s.failingUntil(day))
		s.wantReady(5*time.Minute-time.Second, false)
		s.wantReady(5*time.Minute, true)
	})
}

func TestTheChecksPatienceHasALimit(t *testing.T) {
	play(t, func(s *stage) {
		s.listed(app("app"))
		// Its runs call a webhook that only a ready replica serves.
		s.run(s.controller().WithReadyzCheckWithin(time.Minute), func(context.Context, string, int) (r reconcile.Result, _ error) {
			return r, s.checks["wakeq-deployment"](nil)
		})
		s.wantReady(59*time.Second, false)
		s.wantReady(time.Minute, true)
		s.until(time.Hour)
		if last := s.lastRun(); last < time.Minute || last > 2*time.Minute {
			t.Errorf("the last run was at %v", last)
		}
	})
}

func TestABusyKeyWithTerminalErrorsHasBeenServed(t *testing.T) {
	play(t, func(s *stage) {
		s.listed(app("app"))
		s.run(s.controller().WithReadyzCheck(), func(ctx context.Context, _ string, _ int) (r reconcile.Result, _ error) {
			kit.RunFrom(ctx).After("again", 0, queue.Earliest)
			time.Sleep(time.Second)
			return r, reconcile.TerminalError(errDown)
		})
		s.wantReady(3*time.Second, true)
	})
}

func TestControllersThatShareANameBothCount(t *testing.T) {
	for _, failing := range []int{0, 1} {
		play(t, func(s *stage) {
			s.listed(app("app"))
			for i := range 2 {
				s.check(s.controller().WithReadyzCheck().Complete(s.recorded(map[bool]script{true: s.failingUntil(5 * time.Second), false: nothing}[i == failing])))
			}
			s.start()
			s.wantReady(4*time.Second, false)
			s.wantReady(6*time.Second, true)
		})
	}
}

func TestTheCheckWaitsForARawInformersList(t *testing.T) {
	play(t, func(s *stage) {
		late := &informer{listed: []client.Object{app("app")}, lag: 3 * time.Second}
		s.run(s.controller().WatchesRawSource(&source.Informer{Informer: late, Handler: self}).WithReadyzCheck(), nothing)
		s.wantReady(2900*time.Millisecond, false)
		s.wantReady(3200*time.Millisecond, true)
		s.wantRuns("3s add")
	})
}

func TestACheckThatComesTooLateLeavesNoController(t *testing.T) {
	play(t, func(s *stage) {
		s.listed(app("app"))
		s.start()
		if err := s.controller().WithReadyzCheck().Complete(s.recorded(nothing)); err == nil {
			t.Error("a manager that has started took the check")
		}
		s.until(time.Minute)
		s.wantRuns()
	})
}

func TestAStandbyIsNeitherStalledNorLate(t *testing.T) {
	play(t, func(s *stage) {
		s.listed(app("app"))
		s.run(s.controller().Named("standby").WithOptions(controller.Options{EnableWarmup: &yes}), nothing)
		s.until(time.Second)
		s.create(app("new"))
		s.until(15 * time.Minute)
		// The alert for a stall leaves blocked keys out.
		if ready, blocked := valueOf(t, "wakeq_keys", "standby"), valueOf(t, "wakeq_blocked_keys", "standby"); ready != 2 || blocked != 2 {
			t.Errorf("%v keys wait, of which %v are blocked", ready, blocked)
		}
		s.until(61 * time.Minute)
		if runs, late := len(s.runsOf("")), valueOf(t, "wakeq_deadline_lateness_seconds", "standby"); runs != 2 || late != 0 {
			t.Errorf("%d runs were %vs late", runs, late)
		}
	}, func(o *manager.Options) {
		o.LeaderElection, o.LeaderElectionResourceLockInterface = true, &lease{free: time.Now().Add(time.Hour)}
	})
}

// valueOf returns the sum of a queue's gauges or histograms in a series.
func valueOf(t *testing.T, series, queue string) (sum float64) {
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range families {
		for _, m := range f.GetMetric() {
			for _, l := range m.GetLabel() {
				if f.GetName() == series && l.GetName() == "name" && l.GetValue() == queue {
					sum += m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
				}
			}
		}
	}
	return sum
}
