package workqueue_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/wakeq/wakeq/workqueue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inOwnProcess reports whether the test is the only one in its process. If not, it
// runs it so: the global provider can be set only once.
func inOwnProcess(t *testing.T) bool {
	const variable = "WAKEQ_TEST_ALONE"
	if os.Getenv(variable) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), variable+"=1", "GORACE=atexit_sleep_ms=0")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// A provider keeps the seven series in a Prometheus registry.
type provider struct {
	registry                   *prometheus.Registry
	depth, unfinished, longest *prometheus.GaugeVec
	adds, retries              *prometheus.CounterVec
	waits, runs                *prometheus.HistogramVec
}

func newProvider() *provider {
	labels := []string{"name"}
	gauge := func(name string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Subsystem: "workqueue", Name: name}, labels)
	}
	counter := func(name string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Subsystem: "workqueue", Name: name}, labels)
	}
	histogram := func(name string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Subsystem: "workqueue", Name: name}, labels)
	}
	p := &provider{
		registry: prometheus.NewRegistry(),
		depth:    gauge("depth"), adds: counter("adds_total"), retries: counter("retries_total"),
		waits: histogram("queue_duration_seconds"), runs: histogram("work_duration_seconds"),
		unfinished: gauge("unfinished_work_seconds"), longest: gauge("longest_running_processor_seconds"),
	}
	p.registry.MustRegister(p.depth, p.adds, p.retries, p.waits, p.runs, p.unfinished, p.longest)
	return p
}

func (p *provider) NewDepthMetric(name string) workqueue.GaugeMetric {
	return p.depth.WithLabelValues(name)
}

func (p *provider) NewAddsMetric(name string) workqueue.CounterMetric {
	return p.adds.WithLabelValues(name)
}

func (p *provider) NewRetriesMetric(name string) workqueue.CounterMetric {
	return p.retries.WithLabelValues(name)
}

func (p *provider) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return p.waits.WithLabelValues(name)
}

func (p *provider) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return p.runs.WithLabelValues(name)
}

func (p *provider) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return p.unfinished.WithLabelValues(name)
}

func (p *provider) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return p.longest.WithLabelValues(name)
}

// series maps names, without "workqueue_", to values.
type series map[string]float64

// gather returns the series of each queue.
func (p *provider) gather(t *testing.T) map[string]series {
	families, err := p.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]series{}
	for _, f := range families {
		name := strings.TrimPrefix(f.GetName(), "workqueue_")
		for _, m := range f.GetMetric() {
			queue := m.GetLabel()[0].GetValue()
			if all[queue] == nil {
				all[queue] = series{}
			}
			if h := m.GetHistogram(); h != nil {
				all[queue][name+"_count"], all[queue][name+"_sum"] = float64(h.GetSampleCount()), h.GetSampleSum()
			} else {
				all[queue][name] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return all
}

func (p *provider) reset() {
	for _, v := range []interface{ Reset() }{p.depth, p.adds, p.retries, p.waits, p.runs, p.unfinished, p.longest} {
		v.Reset()
	}
}
