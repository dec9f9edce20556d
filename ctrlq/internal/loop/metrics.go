package loop

import (
	"strconv"
	"time"
)

// A Counter counts.
type Counter interface{ Inc() }

// A Gauge counts both ways.
type Gauge interface {
	Inc()
	Dec()
}

// Metrics are one controller's workqueue series.
type Metrics struct {
	Depth               func(priority string) Gauge
	Adds, Retries       Counter
	Latency, Duration   interface{ Observe(seconds float64) }
	Unfinished, Longest interface{ Set(seconds float64) }
}

// These two are as in controller-runtime.
const (
	maxPriorities   = 25
	otherPriorities = "exceeded_cardinality_limit"
)

// A sink feeds Metrics. The queue's lock guards its levels.
type sink struct {
	*Metrics
	levels []level // in order of first use; one more than maxPriorities is for all the rest
}

type level struct {
	priority int
	keys     int
	depth    Gauge
}

func (s *sink) Due(priority int) {
	s.enter(priority)
	s.Adds.Inc()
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
	s.Latency.Observe(waited.Seconds())
}

func (s *sink) Ended(ran, _ time.Duration) { s.Duration.Observe(ran.Seconds()) }

// Retried counts an add with the delay d. To controller-runtime, any delay makes a retry.
func (s *sink) Retried(d time.Duration) {
	if s != nil && d > 0 {
		s.Retries.Inc()
	}
}

func (s *sink) Unfinished(total, longest float64) {
	s.Metrics.Unfinished.Set(total)
	s.Longest.Set(longest)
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
	s.levels = append(s.levels, level{priority: priority, depth: s.Depth(label)})
	return &s.levels[len(s.levels)-1]
}
