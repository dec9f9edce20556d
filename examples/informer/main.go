package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	namespace := flag.String("namespace", "default", "whose ConfigMaps to look after")
	lifetime := flag.Duration("lifetime", time.Hour, "how long a copy lives")
	flag.Parse()
	if *lifetime <= 0 {
		log.Fatal("-lifetime must be positive")
	}
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		log.Fatalf("reading the kubeconfig: %v", err)
	}
	c, err := newController(kubernetes.NewForConfigOrDie(config), *namespace, *lifetime)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c.run(ctx, 2)
}
