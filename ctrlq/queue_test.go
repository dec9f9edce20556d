package ctrlq_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wakeq/wakeq/ctrlq"
)

func TestOnlyANamedQueueLeavesSeries(t *testing.T) {
	name := unique("a \"name\"\n")
	for _, name := range []string{"", name} {
		q := ctrlq.NewQueue[int](name, nil)
		q.Add(1)
		q.ShutDown()
	}
	all := series(t)
	if all[name]["workqueue_depth/0"] != 1 || all[""] != nil || all["wakeq-probe"] != nil {
		t.Errorf("named: %v; unnamed: %v; the probe: %v", all[name], all[""], all["wakeq-probe"])
	}
}

// The series are looked up once in a process, so this takes a new one.
func TestAReplacedRegistryGetsNoTrace(t *testing.T) {
	if os.Getenv("CTRLQ_FRESH") == "" {
		fresh := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		fresh.Env = append(os.Environ(), "CTRLQ_FRESH=1")
		if out, err := fresh.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	stock := metrics.Registry
	metrics.Registry = prometheus.NewRegistry()
	q := ctrlq.NewQueue[int]("app", nil)
	defer q.ShutDown()
	q.Add(1)
	if err := metrics.Registry.Register(prometheus.NewGauge(prometheus.GaugeOpts{Name: "workqueue_depth", Help: "Ours."})); err != nil {
		t.Errorf("the new registry refuses the name: %v", err)
	}
	metrics.Registry = stock
	if all := series(t); len(all) != 1 || all["app"]["workqueue_depth/0"] != 1 {
		t.Errorf("controller-runtime's registry has %v, want the series of app alone", all)
	}
}
