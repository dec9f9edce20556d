package main

import (
	"context"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/examples/internal/standin"
)

// services returns a manager of the kit, and the address of its page. Its one controller writes a Service's
// ports back in another order each time, which is its own next event. The API server is a stand-in.
func services() (mgr ctrl.Manager, page string, err error) {
	api := standin.New()
	api.Put("gateway", 80, 443)
	address, err := freeAddress()
	if err != nil {
		return nil, "", err
	}
	mgr, err = kit.NewManager(api.Connect(ctrl.Options{Metrics: server.Options{BindAddress: address}}))
	if err != nil {
		return nil, "", err
	}
	if err := kit.Install(mgr); err != nil {
		return nil, "", err
	}
	reorder := func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		var service corev1.Service
		if err := mgr.GetClient().Get(ctx, req.NamespacedName, &service); err != nil {
			return reconcile.Result{}, err
		}
		slices.Reverse(service.Spec.Ports)
		return reconcile.Result{}, mgr.GetClient().Update(ctx, &service)
	}
	err = ctrl.NewControllerManagedBy(mgr).Named("services").For(&corev1.Service{}).Complete(reconcile.Func(reorder))
	return mgr, "http://" + address + "/debug/wakeq", err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
