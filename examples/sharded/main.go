package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	r := &replica{}
	flag.StringVar(&r.namespace, "namespace", "default", "of the ConfigMaps and the Leases")
	flag.IntVar(&r.index, "replica", 0, "which replica this is, from 0")
	flag.IntVar(&r.replicas, "replicas", 1, "how many replicas there are")
	flag.IntVar(&r.shards, "shards", 6, "how many shards there are")
	flag.DurationVar(&r.lease, "lease", 15*time.Second, "how long a shard waits for a replica that has died")
	flag.Parse()
	switch {
	case r.index < 0 || r.index >= r.replicas:
		return errors.New("-replica must be at least 0 and less than -replicas")
	case r.shards < 1:
		return errors.New("-shards must be at least 1")
	case r.lease < time.Second || r.lease%time.Second != 0:
		return errors.New("-lease must be whole seconds, and at least 1")
	}
	r.identity = fmt.Sprintf("replica-%d-%s", r.index, rand.Text()[:8])

	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1 // a burst of expiries must not hold up the renewal of a Lease
	if r.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r.run(ctx)
	return nil
}
