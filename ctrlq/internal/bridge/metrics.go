package bridge

import (
	"github.com/wakeq/wakeq/ctrlq/internal/loop"
	"github.com/wakeq/wakeq/ctrlq/internal/stock"
)

// metricsFor returns the very series that controller-runtime's queue would feed
// under this name, or nil if there is no name. With fifo they are those of client-go's
// queue, whose depth has no priority.
func metricsFor(name string, fifo bool) *loop.Metrics {
	if name == "" || stock.Provider() == nil {
		return nil
	}
	p, depths := stock.Provider(), stock.Depths()
	return &loop.Metrics{
		Adds:       p.NewAddsMetric(name),
		Retries:    p.NewRetriesMetric(name),
		Latency:    p.NewLatencyMetric(name),
		Duration:   p.NewWorkDurationMetric(name),
		Unfinished: p.NewUnfinishedWorkSecondsMetric(name),
		Longest:    p.NewLongestRunningProcessorSecondsMetric(name),
		Depth: func(priority string) loop.Gauge {
			if fifo || depths == nil {
				return p.NewDepthMetric(name)
			}
			return depths.WithLabelValues(name, name, priority)
		},
	}
}
