package control

import (
	"strconv"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/ctrlq/internal/stock"
)

// sinkFor returns what feeds the very series that the stock queue would under this name, or nil if there
// is no name. With fifo they are those of client-go's queue, whose depth has no priority.
func sinkFor(name string, fifo bool) *sink {
	if name == "" || stock.Provider() == nil {
		return nil
	}
	p, depths := stock.Provider(), stock.Depths()
	return &sink{
		fifo: fifo, adds: p.NewAddsMetric(name), retries: p.NewRetriesMetric(name),
		latency: p.NewLatencyMetric(name), duration: p.NewWorkDurationMetric(name),
		unfinished: p.NewUnfinishedWorkSecondsMetric(name), longest: p.NewLongestRunningProcessorSecondsMetric(name),
		depth: func(priority string) workqueue.GaugeMetric {
			if fifo || depths == nil {
				return p.NewDepthMetric(name)
			}
			return depths.WithLabelValues(name, name, priority)
		},
	}
}

// These two are as in controller-runtime.
const (
	maxPriorities   = 25
	otherPriorities = "exceeded_cardinality_limit"
)

// A sink feeds one controller's workqueue series. The queue's lock guards its levels.
type sink struct {
	fifo                bool
	depth               func(priority string) workqueue.GaugeMetric
	adds, retries       workqueue.CounterMetric
	latency, duration   workqueue.HistogramMetric
	unfinished, longest workqueue.SettableGaugeMetric

	levels []level // in order of first use; one more than maxPriorities is for all the rest
}

type level struct {
	priority int
	keys     int
	depth    workqueue.GaugeMetric
}

func (s *sink) Due(priority int) {
	s.enter(priority)
	s.adds.Inc()
}

func (s *sink) Raised(from, to int) {
	s.Retracted(from)
	s.enter(to)
}

func (s *sink) Retracted(priority int) {
	if l := s.level(priority); l.keys > 0 { // a key that was due before Start never entered
		l.keys--
		l.depth.Dec()
	}
}

func (s *sink) Started(priority int, waited, _ time.Duration) {
	s.Retracted(priority)
	s.latency.Observe(waited.Seconds())
}

func (s *sink) Ended(ran, _ time.Duration) { s.duration.Observe(ran.Seconds()) }

// Retried counts an add with the delay d. To the priority queue any delay makes a retry, and to client-go's even none.
func (s *sink) Retried(d time.Duration) {
	if s != nil && (d > 0 || s.fifo) {
		s.retries.Inc()
	}
}

func (s *sink) Unfinished(total, longest float64) {
	s.unfinished.Set(total)
	s.longest.Set(longest)
}

// Delayed is an AddAfter on the native queue, which no controller makes.
func (*sink) Delayed() {}
func (*sink) Close()   {}

func (s *sink) enter(priority int) {
	l := s.level(priority)
	l.keys++
	l.depth.Inc()
}

func (s *sink) level(priority int) *level {
	for i := range s.levels {
		if s.levels[i].priority == priority || i == maxPriorities {
			return &s.levels[i]
		}
	}
	label := otherPriorities
	if len(s.levels) < maxPriorities {
		label = strconv.Itoa(priority)
	}
	s.levels = append(s.levels, level{priority: priority, depth: s.depth(label)})
	return &s.levels[len(s.levels)-1]
}
