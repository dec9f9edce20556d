package bench

import (
	"testing"
	"time"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// orders are wakeq in its own order and in that of controller-runtime, which the kit asks for, and that queue itself.
func orders() []contender[string] {
	cfg := queue.Config[string]{Limiter: constantDelay(retryBase)}
	return []contender[string]{
		contenders[string]()[1],
		{name: "wakeq", new: func(options) workQueue[string] { return queue.New(cfg) }},
		{name: "wakeq-as-stock", new: func(options) workQueue[string] {
			q := queue.New(cfg)
			hook.Of(q).OrderAsStock()
			return q
		}},
	}
}

// BenchmarkStockOrder is what that order costs. In a resync every key has a deadline, gets an event, and is
// served; the events come in another order than the deadlines did, so nearly each takes a place in
// the middle. In the production workload a few do at a time. In a flow each key takes a new place at the back. Give it -n 100000 too, to see the growth.
func BenchmarkStockOrder(b *testing.B) {
	run(b, "Resync", stringKey, orders(), func(t *trial[string]) {
		q := t.new(options{})
		defer q.ShutDown()
		for _, key := range t.keys {
			q.AddAfter(key, time.Hour)
		}
		q.Len()
		events := shuffled(t.keys, t.rand)
		var slowest stopwatch
		t.onProcessor(func() {
			for _, key := range events {
				slowest.time(func() { q.Add(key) })
			}
			for range events {
				slowest.time(func() {
					key, _ := q.Get()
					q.Done(key)
				})
			}
		})
		t.ReportMetric(float64(slowest), "slowest-ns")
	})

	run(b, "StockProduction", stringKey, orders()[1:], func(t *trial[string]) { production(t, clientGoWorker(t.new(options{}))) })

	run(b, "Flow", stringKey, orders(), func(t *trial[string]) {
		q := t.new(options{})
		defer q.ShutDown()
		const backlog = 100
		t.onProcessor(func() {
			for i, key := range t.keys {
				q.Add(key)
				if i >= backlog {
					key, _ := q.Get()
					q.Done(key)
				}
			}
		})
	})
}
