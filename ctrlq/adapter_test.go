package ctrlq_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/queue"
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

func TestMistakesInTheSetUpAreNamed(t *testing.T) {
	wantPanic(t, "Jitter", func() { ctrlq.New(queue.Config[int]{Jitter: 2}) })
	wq := ctrlq.New(queue.Config[reconcile.Request]{})
	h := &handler.EnqueueRequestForObject{}
	wantPanic(t, "name is empty", func() { ctrlq.Named(wq, "", h) })
	wantPanic(t, "is nil", func() { ctrlq.Named(wq, "a", handler.EventHandler(nil)) })
	wantPanic(t, "is nil", func() { ctrlq.Urgent(wq, "a", nil, h) })
	wantPanic(t, "is nil", func() { wq.Reconciler(nil) })

	r := wq.Reconciler(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		t.Error("the reconciler ran for another queue")
		return reconcile.Result{}, nil
	}))
	if _, err := r.Reconcile(t.Context(), reconcile.Request{}); err == nil || !strings.Contains(err.Error(), "Options.NewQueue") {
		t.Errorf("the error is %v, and should name the option", err)
	}

	defer wq.NewQueue("", nil).ShutDown()
	wantPanic(t, `"second" was given an Adapter that is in use`, func() { wq.NewQueue("second", nil) })
}
