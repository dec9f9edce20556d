package metrics_test

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeq/wakeq/metrics"
	"github.com/wakeq/wakeq/queue"
)

func Example() {
	q := queue.New(queue.Config[string]{})
	defer q.ShutDown()
	registry := prometheus.NewRegistry() // or prometheus.DefaultRegisterer, or controller-runtime's

	registry.MustRegister(metrics.NewCollector("deployments", q))

	families, _ := registry.Gather()
	for _, f := range families {
		fmt.Println(f.GetName())
	}
	// Output:
	// wakeq_blocked_keys
	// wakeq_deadline_lateness_seconds
	// wakeq_gated_keys
	// wakeq_hot_keys
	// wakeq_hot_runs_total
	// wakeq_keys
	// wakeq_paused
	// wakeq_runs_total
}
