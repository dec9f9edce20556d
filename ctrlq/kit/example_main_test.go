//go:build !light

package kit_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// The main of an operator, which needs a cluster.
func ExampleNewManager() {
	var mode kit.Mode
	flag.Var(&mode, "wakeq", "on, audit or off")
	flag.Parse()
	cfg, options := ctrl.GetConfigOrDie(), ctrl.Options{}
	mgr, err := kit.NewManager(cfg, options, kit.WithMode(mode)) // was ctrl.NewManager(cfg, options)
	if err != nil {
		log.Fatal(err)
	}
	r := reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		fmt.Println(req, "runs for", kit.RunFrom(ctx).Reason)
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	})
	if err := ctrl.NewControllerManagedBy(mgr).For(&appsv1.Deployment{}).Complete(r); err != nil {
		log.Fatal(err)
	}
	log.Fatal(mgr.Start(ctrl.SetupSignalHandler()))
}

func ExampleWithIsolation() {
	cfg, options, mode := ctrl.GetConfigOrDie(), ctrl.Options{}, kit.On
	mgr, err := kit.NewManager(cfg, options, kit.WithMode(mode), kit.WithIsolation(5*time.Second), kit.WithPollsFrom(time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	if err := kit.Install(mgr); err != nil {
		log.Fatal(err)
	}
}
