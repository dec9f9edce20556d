package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/metrics"
)

func main() {
	namespace := flag.String("namespace", "default", "whose ConfigMaps to look after")
	lifetime := flag.Duration("lifetime", time.Hour, "how long a copy lives")
	port := flag.Int("port", 8080, "of the debug page and the metrics, on 127.0.0.1")
	flag.Parse()
	if *lifetime <= 0 {
		log.Fatal("-lifetime must be positive")
	}
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		log.Fatalf("reading the kubeconfig: %v", err)
	}
	server := http.Server{Addr: fmt.Sprint("127.0.0.1:", *port), Handler: observe(), ReadHeaderTimeout: time.Minute}
	go func() { log.Fatal(server.ListenAndServe()) }()
	c, err := newController(kubernetes.NewForConfigOrDie(config), *namespace, *lifetime, 5*time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c.run(ctx, 2)
}

// observe comes before any queue is made.
func observe() http.Handler {
	mux, page := http.NewServeMux(), new(debug.Handler)
	mux.Handle("/metrics", promhttp.Handler())

	debug.RegisterAll(page, debug.Options[any]{History: 1000}) // page is a new(debug.Handler)
	mux.Handle("/debug/wakeq", page)
	prometheus.MustRegister(metrics.All())
	return mux
}
