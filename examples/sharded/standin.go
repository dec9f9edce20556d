package main

import (
	"context"
	"log/slog"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// standIn waits for the Lease of another replica's shard, and leads it for one term. If that
// replica is alive, it ends the term and hands the shard back.
func (r *replica) standIn(ctx context.Context, shard int) {
	election, resign := context.WithCancel(ctx)
	defer resign()
	heir := make(chan string, 1)
	r.elect(election, leaseName(shard), func(term context.Context) {
		if owner := r.leadUntilRenewal(term, shard); owner != "" {
			heir <- owner // the workers have stopped, and the Lease is still being renewed
			resign()
		}
	})
	select {
	case owner := <-heir:
		if err := r.handOver(ctx, shard, owner); err != nil {
			slog.Error("Could not hand the shard back", "shard", shard, "err", err)
		}
	default:
	}
}

// leadUntilRenewal leads the shard until its own replica shows that it is alive, and returns that
// replica's identity; or until ctx ends. It goes by seeing a renewal, so no two clocks are compared.
func (r *replica) leadUntilRenewal(ctx context.Context, shard int) (owner string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen := make(chan string, 1)
	handler, err := r.leases.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(oldObj, newObj any) {
		old, lease := oldObj.(*coordinationv1.Lease), newObj.(*coordinationv1.Lease)
		renewed := lease.Spec.HolderIdentity != nil && !lease.Spec.RenewTime.Equal(old.Spec.RenewTime)
		if lease.Name == presenceName(shard%r.replicas) && renewed && ctx.Err() == nil {
			seen <- *lease.Spec.HolderIdentity
			cancel()
		}
	}})
	if err != nil {
		return "" // the informer has stopped, so the process is stopping
	}
	defer r.leases.RemoveEventHandler(handler) //nolint:errcheck // it refuses only another informer's handler

	r.lead(ctx, shard)
	select {
	case owner = <-seen:
	default:
	}
	return owner
}

// handOver writes the owner's identity into the shard's Lease, which the owner then finds to be
// its own. A Lease that was only released could go to a third replica.
func (r *replica) handOver(ctx context.Context, shard int, owner string) error {
	lock := r.lock(leaseName(shard))
	record, _, err := lock.Get(ctx)
	if err != nil || record.HolderIdentity != r.identity {
		return err
	}
	record.HolderIdentity, record.AcquireTime, record.RenewTime = owner, metav1.Now(), metav1.Now()
	record.LeaderTransitions++
	return lock.Update(ctx, *record)
}
