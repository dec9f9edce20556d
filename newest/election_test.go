package newest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	upstream "k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/workqueue"
)

// A lease is a resourcelock.Interface on a server that is sometimes out of reach.
type lease struct {
	record resourcelock.LeaderElectionRecord
	down   func() bool
}

var errUnreachable = errors.New("connection refused")

func (l *lease) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if l.down() {
		return nil, nil, errUnreachable
	}
	return new(l.record), fmt.Append(nil, l.record), nil
}

func (l *lease) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.down() {
		return errUnreachable
	}
	l.record = record
	return nil
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.Update(ctx, record)
}

func (*lease) RecordEvent(string) {}
func (*lease) Identity() string   { return "replica" }
func (*lease) Describe() string   { return "default/lease" }

// runsOfAReplica returns what a replica's worker ran and when, and when the replica stopped leading.
// The server can be reached from the first minute to the fifth, and from the eighth on.
func runsOfAReplica(t *testing.T, newQueue maker) (runs []time.Duration, keys []int, lost time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &lease{down: func() bool {
				now := time.Since(start)
				return now < time.Minute || 5*time.Minute <= now && now < 8*time.Minute
			}},
			LeaseDuration: 15 * time.Second,
			RenewDeadline: 10 * time.Second,
			RetryPeriod:   2 * time.Second,
			Recovery:      &leaderelection.RecoveryConfig{},
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(context.Context) {},
				OnStoppedLeading: func() {
					if lost == 0 {
						lost = time.Since(start)
					}
				},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		q := newQueue(upstream.DefaultTypedControllerRateLimiter[int](), intConfig{})

		if pausable, ok := q.(workqueue.Pausable); ok {
			elector.RegisterPausable(pausable)
		}

		var wg sync.WaitGroup
		wg.Go(func() {
			for key, shutdown := q.Get(); !shutdown; key, shutdown = q.Get() {
				runs, keys = append(runs, time.Since(start)), append(keys, key)
				q.Done(key)
			}
		})
		q.Add(1)
		q.AddAfter(2, 3*time.Minute)
		q.AddAfter(3, 6*time.Minute)
		time.AfterFunc(7*time.Minute, func() { q.Add(4) })

		ctx, cancel := context.WithTimeout(logr.NewContext(t.Context(), logr.Discard()), 10*time.Minute)
		defer cancel()
		elector.Run(ctx)
		q.Add(5) // never runs, as the replica leads no more
		q.ShutDown()
		wg.Wait()
	})
	return runs, keys, lost
}

func TestAReplicaWorksOnlyWhileItHoldsTheLease(t *testing.T) {
	check := func(name string, newQueue maker) {
		runs, keys, lost := runsOfAReplica(t, newQueue)
		// The elector tries every few seconds, with jitter.
		for i := range runs {
			runs[i] = runs[i].Truncate(10 * time.Second)
		}
		want := []time.Duration{time.Minute, 3 * time.Minute, 8 * time.Minute, 8 * time.Minute}
		if !slices.Equal(runs, want) || !slices.Equal(keys, []int{1, 2, 3, 4}) || lost.Truncate(time.Minute) != 5*time.Minute {
			t.Errorf("%s: lost the lease at %v, and ran %v at %v", name, lost, keys, runs)
		}
	}
	check("client-go", upstream.NewTypedRateLimitingQueueWithConfig[int])
	for name, newQueue := range makers {
		check(name, newQueue)
	}
}
