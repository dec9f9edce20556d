package ctrlq_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/ctrlq"
)

// A queueOwner has the fields of a controller that Audit uses, so that a test can be its only worker.
type queueOwner struct {
	reconcile.TypedReconciler[int]
	NewQueue func(string, workqueue.TypedRateLimiter[int]) workqueue.TypedRateLimitingInterface[int]
	Queue    priorityqueue.PriorityQueue[int]
}

// priorityTranscript makes random calls on the stock priority queue, and returns all that it answered.
func priorityTranscript(t *testing.T, seed uint64, report *audit.Report) (answers []string) {
	owner := &queueOwner{NewQueue: func(_ string, l workqueue.TypedRateLimiter[int]) workqueue.TypedRateLimitingInterface[int] {
		return priorityqueue.New("", func(o *priorityqueue.Opts[int]) { o.RateLimiter = l })
	}}
	if report != nil {
		if err := ctrlq.Audit[int](report, owner); err != nil {
			t.Fatal(err)
		}
	}
	synctest.Test(t, func(*testing.T) {
		q := prioritized(owner.NewQueue("", workqueue.NewTypedItemExponentialFailureRateLimiter[int](time.Second, time.Minute)))
		defer q.ShutDown()
		rng, running := rand.New(rand.NewPCG(seed, 0)), -1
		for step := range 300 {
			key, delay, priority := rng.IntN(6), time.Duration(rng.IntN(8)-2)*time.Second, rng.IntN(3)-1
			switch op := rng.IntN(12); {
			case op == 0:
				q.Add(key)
			case op == 1:
				q.AddAfter(key, delay)
			case op == 2:
				q.AddRateLimited(key)
			case op == 3:
				q.Forget(key)
			case op == 4:
				q.AddWithOpts(priorityqueue.AddOpts{After: delay, RateLimited: key%2 == 0, Priority: &priority}, key)
			case op == 5:
				q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, key, rng.IntN(6))
			case op == 6:
				time.Sleep(delay)
			case running >= 0:
				q.Done(running)
				running = -1
			case q.Len() > 0:
				running, priority, _ = q.GetWithPriority()
				answers = append(answers, fmt.Sprint("Get ", running, priority))
			}
			synctest.Wait()
			// No two calls share a time, so no call races with a timer.
			time.Sleep(time.Microsecond)
			synctest.Wait()
			answers = append(answers, fmt.Sprint(q.Len(), q.NumRequeues(step%6)))
		}
	})
	return answers
}

func TestTheAuditedPriorityQueueHandsOutWhatTheStockOneDoes(t *testing.T) {
	for seed := range uint64(20) {
		stock, audited := priorityTranscript(t, seed, nil), priorityTranscript(t, seed, new(audit.Report))
		if !slices.Equal(stock, audited) {
			t.Fatalf("seed %d:\n%q on the stock queue,\n%q on the audited one", seed, stock, audited)
		}
	}
}
