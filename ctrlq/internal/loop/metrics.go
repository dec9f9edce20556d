package loop

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/wakeq/wakeq/queue"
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

// These three are as in controller-runtime.
const (
	maxPriorities   = 25
	otherPriorities = "exceeded_cardinality_limit"
	unfinishedEvery = 500 * time.Millisecond
)

// A meter feeds Metrics. The queue's lock guards its levels.
type meter[K comparable] struct {
	*Metrics
	levels []level // in order of first use; one more than maxPriorities is for all the rest

	// The time of the latest hand-out, since epoch. To a worker that has just been
	// given a key, it is as good as the clock, and cheaper.
	handedOut atomic.Int64
	epoch     time.Time
}

type level struct {
	priority int
	keys     int
	depth    Gauge
}

func due(s queue.State) bool { return s == queue.Ready || s == queue.Dirty }

func (m *meter[K]) record(s queue.Sample[K]) {
	was, is := due(s.From), due(s.To)
	if moved := was != is || s.FromPriority != s.Priority; moved {
		if was {
			m.leave(s.FromPriority)
		}
		if is {
			m.enter(s.Priority)
		}
	}
	if is && !was {
		m.Adds.Inc()
	}
	switch {
	case s.From == queue.Ready && s.To == queue.Running:
		m.handedOut.Store(int64(s.At.Sub(m.epoch)))
		m.Latency.Observe(s.Waited.Seconds())
	case s.From >= queue.Running && s.To < queue.Running:
		m.Duration.Observe(s.Ran.Seconds())
	}
}

func (m *meter[K]) enter(priority int) {
	l := m.level(priority)
	l.keys++
	l.depth.Inc()
}

func (m *meter[K]) leave(priority int) {
	if l := m.level(priority); l.keys > 0 { // a key that was due before Start never entered
		l.keys--
		l.depth.Dec()
	}
}

func (m *meter[K]) level(priority int) *level {
	for i := range m.levels {
		if m.levels[i].priority == priority || i == maxPriorities {
			return &m.levels[i]
		}
	}
	label := otherPriorities
	if len(m.levels) < maxPriorities {
		label = strconv.Itoa(priority)
	}
	m.levels = append(m.levels, level{priority: priority, depth: m.Depth(label)})
	return &m.levels[len(m.levels)-1]
}

// reportUnfinished keeps the gauges of the runs in progress up to date until shutdown.
func (q *Queue[K]) reportUnfinished() {
	m := &q.meter
	tick := time.NewTicker(unfinishedEvery)
	defer tick.Stop()
	for {
		select {
		case <-q.ctx.Done():
			return
		case <-tick.C:
		}
		var total, longest float64
		now := q.Native.Now().Sub(m.epoch)
		q.mu.Lock()
		q.runs.each(func(r *run[K]) {
			age := max(now-r.start, 0).Seconds()
			total, longest = total+age, max(longest, age)
		})
		q.mu.Unlock()
		m.Unfinished.Set(total)
		m.Longest.Set(longest)
	}
}
