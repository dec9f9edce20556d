//go:build !light

package ctrlq_test

import (
	"context"
	"strings"
	"sync"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// withoutCluster lets the Examples run: it starts a manager on informers that it
// feeds itself, and creates each object, as "shop", once the last has been reconciled.
func withoutCluster(setup func(manager.Manager) error, objects ...client.Object) {
	ctx, cancel := context.WithCancel(context.Background())
	informers, feeds := &informertest.FakeInformers{}, []*controllertest.FakeInformer{}
	for _, o := range objects {
		o.SetName("shop")
		feeds = append(feeds, must(informers.FakeInformerFor(ctx, o)))
	}
	idle, again := make(chan struct{}), true
	mgr := must(manager.New(&rest.Config{Host: "127.0.0.1:0"}, manager.Options{
		NewCache:   func(*rest.Config, cache.Options) (cache.Cache, error) { return informers, nil },
		Metrics:    server.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: &again},
		Logger: funcr.New(func(_, line string) {
			if strings.Contains(line, "Starting workers") || strings.Contains(line, "Reconcile successful") {
				idle <- struct{}{}
			}
		}, funcr.Options{Verbosity: 5}),
	}))
	must(0, setup(mgr))

	var wg sync.WaitGroup
	wg.Go(func() { must(0, mgr.Start(ctx)) })
	<-idle
	for i, o := range objects {
		feeds[i].Add(o)
		<-idle
	}
	cancel()
	wg.Wait()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
