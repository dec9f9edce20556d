package metrics_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/wakeq/wakeq/metrics"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

func TestAllAddsUpTheQueuesOfOneNameUntilTheLastShutsDown(t *testing.T) {
	earlier := workqueue.NewNative("earlier", queue.Config[any]{})
	defer earlier.ShutDown()
	all := metrics.All()
	numbers, texts := workqueue.NewNative("pods", queue.Config[int]{}), workqueue.NewNative("pods", queue.Config[any]{})
	unnamed, own := workqueue.NewTypedDelayingQueue[int](), queue.New(queue.Config[int]{})
	defer unnamed.ShutDown()
	defer own.ShutDown()
	numbers.Add(1)
	numbers.Add(2)
	serve(numbers, nil)
	texts.Add("a")
	texts.Add("b")
	texts.Get()
	wantLines(t, scrape(t, all, metrics.NewCollector("own", own)),
		`wakeq_keys{name="pods",state="ready"} 2`, `wakeq_runs_total{name="pods",trigger="add"} 2`, `wakeq_paused{name="own"} 0`)

	numbers.ShutDown()
	wantLines(t, scrape(t, all), `wakeq_keys{name="pods",state="ready"} 1`, `wakeq_runs_total{name="pods",trigger="add"} 2`)
	texts.ShutDown()

	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 250 {
				workqueue.NewNative("per-cluster\xff", queue.Config[any]{}).ShutDown()
			}
		})
	}
	scrape(t, all)
	wg.Wait()
	if text := scrape(t, all); strings.Contains(text, "wakeq_") {
		t.Errorf("series are left:\n%s", text)
	}
}
