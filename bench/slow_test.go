package bench

import (
	"strconv"
	"testing"
	"time"

	clientgo "k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

var keepWorkers = queue.Slow{After: 5 * time.Second, Running: 1}

// BenchmarkSlow is what Config.Slow costs: the production workload beside the same queue without
// it, and the cycle of 1,000 quick groups beside slow ones that wait for a worker.
func BenchmarkSlow(b *testing.B) {
	for _, w := range []struct {
		name  string
		group func(string) string
	}{{"SlowProduction", nil}, {"SlowProductionGrouped", namespace}} {
		with := func(name string, slow queue.Slow) contender[string] {
			return contender[string]{name: name, new: func(options) workQueue[string] {
				limiter := clientgo.NewTypedItemExponentialFailureRateLimiter[string](retryBase, retryLimit)
				return workqueue.NewNative("bench", queue.Config[string]{Limiter: limiter, Group: w.group, Slow: slow})
			}}
		}
		run(b, w.name, stringKey, []contender[string]{with("without", queue.Slow{}), with("wakeq", keepWorkers)}, func(t *trial[string]) {
			production(t, clientGoWorker(t.new(options{})))
		})
	}

	slowGroups := map[string]int{"without": 0, "wakeq": 100_000}
	run(b, "SlowGroups", stringKey, []contender[string]{{name: "without"}, {name: "wakeq"}}, func(t *trial[string]) {
		q := besideSlowGroups(slowGroups[t.name])
		cycleBeside(t, q)
		if s := q.Stats(); s.Slow != slowGroups[t.name] || s.Ready != s.Slow+1000 {
			t.Fatal(s)
		}
	})
}

// besideSlowGroups returns a queue with one run that hangs, and n groups whose slow key waits for it.
func besideSlowGroups(n int) *queue.Queue[string] {
	clock := clocktesting.NewFakeClock(time.Now())
	q := queue.New(queue.Config[string]{Clock: clock, Group: namespace, Slow: keepWorkers})
	dead := func(i int) string { return "dead-" + strconv.Itoa(i) + "/a" }
	for i := range n + 1 {
		q.Add(dead(i))
		q.Get()
		if i == 0 {
			clock.Step(keepWorkers.After) // so that further runs may start
		}
	}
	clock.Step(keepWorkers.After)
	for i := 1; i <= n; i++ {
		q.Add(dead(i))
		q.Done(dead(i))
	}
	return q
}
