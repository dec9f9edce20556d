package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
)

// services returns a manager of the kit, and the address of its page. Its one controller writes a Service's
// ports back in another order each time, which is its own next event. The API server is a stand-in, until ctx ends.
func services(ctx context.Context) (mgr ctrl.Manager, page string, err error) {
	api := httptest.NewServer(newAPIServer(corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "gateway", UID: "1"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}, {Name: "https", Port: 443}}},
	}))
	context.AfterFunc(ctx, api.Close)
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Service"), meta.RESTScopeNamespace)
	address, err := freeAddress()
	if err != nil {
		return nil, "", err
	}
	config := &rest.Config{Host: api.URL, QPS: 20, Burst: 30, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
	mgr, err = kit.NewManager(config, ctrl.Options{
		Metrics:        server.Options{BindAddress: address},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
	})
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
