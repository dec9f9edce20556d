package bench

import (
	"math"
	"strconv"
	"strings"
	"testing"

	clientgo "k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

func namespace(key string) string { return key[:strings.IndexByte(key, '/')] }

// BenchmarkGroups is what limits cost: the production workload with a cap on each of its 1,000
// namespaces, beside client-go with none, and the cycle of 1,000 keys beside keys that are blocked.
func BenchmarkGroups(b *testing.B) {
	capped := contender[string]{name: "wakeq", new: func(options) workQueue[string] {
		return workqueue.NewNative("bench", queue.Config[string]{
			Limiter:     clientgo.NewTypedItemExponentialFailureRateLimiter[string](retryBase, retryLimit),
			Group:       namespace,
			GroupLimits: func(string) queue.Limits { return queue.Limits{Running: 1} },
		})
	}}
	run(b, "ProductionCapped", stringKey, []contender[string]{named[string]()[0], capped}, func(t *trial[string]) {
		production(t, clientGoWorker(t.new(options{})))
	})

	for _, blocked := range []struct {
		name                   string
		groups, keys, priority int
	}{{"Nothing", 0, 0, 0}, {"Groups", 100_000, 100_000, 0}, {"Keys", 1, 1_000_000, 1}} {
		run(b, "Blocked"+blocked.name, stringKey, []contender[string]{{name: "wakeq"}}, func(t *trial[string]) {
			q := queue.New(queue.Config[string]{Group: namespace})
			q.PauseGroup("with no keys", math.MaxInt64)
			for i := range blocked.keys {
				group := "dead-" + strconv.Itoa(i%blocked.groups)
				q.PauseGroup(group, math.MaxInt64)
				q.Trigger("watch").WithPriority(blocked.priority).Add(group + "/" + strconv.Itoa(i))
			}
			cycleBeside(t, q)
			if s := q.Stats(); s.Blocked != blocked.keys || s.Ready != blocked.keys+1000 {
				t.Fatal(s)
			}
		})
	}
}

// cycleBeside adds 1,000 keys to whatever q holds, and times their cycle.
func cycleBeside(t *trial[string], q *queue.Queue[string]) {
	for i := range 1000 {
		q.Add(stringKey(i))
	}
	t.onProcessor(func() {
		for range t.keys {
			k, _ := q.Get()
			q.Done(k)
			q.Add(k)
		}
	})
}
