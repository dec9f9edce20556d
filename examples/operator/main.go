package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

func main() {
	kind := flag.String("queue", "kit", "kit, or for comparison manager, stock or oneline")
	metrics := flag.String("metrics", "127.0.0.1:8080", "where to serve /metrics and /debug/wakeq, or 0 for nowhere")
	probes := flag.String("probes", "0", "where to serve /readyz, or 0 for nowhere")
	var mode kit.Mode
	flag.Var(&mode, "wakeq", "on, audit or off")
	var shard shard
	shard.addFlags()
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	options := ctrl.Options{
		Scheme:                 newScheme(),
		Metrics:                server.Options{BindAddress: *metrics},
		HealthProbeBindAddress: *probes,
		Controller:             config.Controller{GroupKindConcurrency: eightWorkers},
	}
	shard.apply(&options)
	if err := run(*kind, mode, options); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

func run(kind string, mode kit.Mode, options ctrl.Options) error {
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := newManager(kind, cfg, options, kit.WithMode(mode), kit.WithIsolation(5*time.Second))
	if err != nil {
		return err
	}
	switch kind {
	case "kit":
		err = setUpKit(mgr, tenants(), &reconciler{mgr.GetClient(), withRuns})
	case "stock", "manager":
		err = setUpStock(mgr, &reconciler{mgr.GetClient(), withResults})
	case "oneline":
		err = setUpOneLine(mgr, &reconciler{mgr.GetClient(), withResults})
	default:
		err = fmt.Errorf("-queue is %q, and must be kit, manager, stock or oneline", kind)
	}
	if err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
