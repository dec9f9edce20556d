package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// A replica is one process. It watches every object, and runs the shards that it leads.
type replica struct {
	client          kubernetes.Interface
	configMaps      coreinformers.ConfigMapInformer
	leases          cache.SharedIndexInformer
	namespace       string
	identity        string
	index, replicas int
	shards          int
	lease           time.Duration
}

func shardOf(name string, shards int) int {
	return int(uint64(crc32.ChecksumIEEE([]byte(name))) % uint64(shards))
}

func leaseName(shard int) string { return fmt.Sprint("expiry-shard-", shard) }

// presenceName names the Lease that a replica renews only to show that it is alive.
func presenceName(index int) string { return fmt.Sprint("expiry-replica-", index) }

func (r *replica) run(ctx context.Context) {
	factory := informers.NewSharedInformerFactoryWithOptions(r.client, 0, informers.WithNamespace(r.namespace))
	r.configMaps = factory.Core().V1().ConfigMaps()
	r.configMaps.Informer()
	r.leases = factory.Coordination().V1().Leases().Informer()
	factory.Start(ctx.Done())
	defer factory.Shutdown()
	factory.WaitForCacheSync(ctx.Done())

	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil {
			r.elect(ctx, presenceName(r.index), func(context.Context) {})
		}
	})
	for shard := range r.shards {
		wg.Go(func() { r.campaign(ctx, shard) })
	}
	wg.Wait()
}

// campaign leads the shard whenever it can, until ctx ends.
func (r *replica) campaign(ctx context.Context, shard int) {
	own := shard%r.replicas == r.index
	if !own {
		select {
		case <-ctx.Done():
		case <-time.After(r.lease):
		}
	}
	for ctx.Err() == nil {
		if own {
			r.elect(ctx, leaseName(shard), func(term context.Context) { r.lead(term, shard) })
		} else {
			r.standIn(ctx, shard)
		}
	}
}

// elect waits for a Lease, and calls lead while it has it. It returns when ctx or that term ends.
func (r *replica) elect(ctx context.Context, name string, lead func(context.Context)) {
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock:          r.lock(name),
		LeaseDuration: r.lease,
		RenewDeadline: r.lease * 2 / 3,
		RetryPeriod:   r.lease / 8,
		Callbacks:     leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
	})
}

func (r *replica) lock(name string) *resourcelock.LeaseLock {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: r.namespace, Name: name},
		Client:     r.client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: r.identity},
	}
}
