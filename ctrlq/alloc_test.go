//go:build !race && !invariants

package ctrlq_test

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/ctrlq"
)

func TestARunAllocatesNothing(t *testing.T) {
	q := prioritized(ctrlq.NewQueue[string](unique("lean"), nil))
	defer q.ShutDown()
	keys, priority := []string{"k"}, new(int)
	allocs := testing.AllocsPerRun(1000, func() {
		q.Add("k")
		q.GetWithPriority()
		q.Forget("k")
		q.AddWithOpts(priorityqueue.AddOpts{After: time.Hour, Priority: priority}, keys...)
		q.Done("k")
	})
	if allocs > 0 {
		t.Errorf("%v allocations for each run", allocs)
	}
}
