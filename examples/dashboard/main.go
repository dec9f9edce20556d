package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/metrics"
	"github.com/wakeq/wakeq/queue"
)

func main() {
	port := flag.Int("port", 8080, "the port on 127.0.0.1; 0 takes a free one")
	keys := flag.Int("keys", 5000, "how many deployments there are")
	flag.Parse()
	if *keys < 1 {
		log.Fatalf("-keys is %d, and must be at least 1", *keys)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(*port)))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	s := serve(deployments(ctx, *keys), certificates(ctx), backups(ctx))
	s.addSwapped(ctx)
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	mgr, kitPage, err := services()
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(mgr.Start(ctx)) }()
	server := http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	fmt.Printf("http://%s/debug/wakeq\nhttp://%[1]s/metrics\n%s is the kit's page\n", listener.Addr(), kitPage)
	log.Fatal(server.Serve(listener))
}

// A controller is a queue, and the function that puts it to work.
type controller struct {
	name  string
	queue *queue.Queue[string]
	run   func()
}

// A site is the page and the series.
type site struct {
	http.Handler
	page     *debug.Handler
	registry *prometheus.Registry
}

// addSwapped starts the client-go controllers, which the site finds by itself.
func (s site) addSwapped(ctx context.Context) {
	context.AfterFunc(ctx, debug.RegisterAll(s.page, debug.Options[any]{History: 1000}))
	s.registry.MustRegister(metrics.All())
	rollouts(ctx)
	routes(ctx)
	releases(ctx)
}

// serve starts the controllers, and returns the site that shows them.
func serve(controllers ...controller) site {
	page, registry := new(debug.Handler), prometheus.NewRegistry()
	for _, c := range controllers {
		debug.Register(page, c.name, c.queue, debug.Options[string]{History: 10_000})
		registry.MustRegister(metrics.NewCollector(c.name, c.queue))
		go c.run()
	}
	mux := http.NewServeMux()
	mux.Handle("/debug/wakeq", page)
	mux.Handle("/debug/wakeq/", page)
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/{$}", http.RedirectHandler("/debug/wakeq", http.StatusFound))
	return site{mux, page, registry}
}
