package kit_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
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
