package main

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/wakeq/wakeq/queue"
)

const (
	expiresAt = "example.com/expires-at"
	expiredAt = "example.com/expired-at"
	expiredBy = "example.com/expired-by"
)

// lead runs the shard's keys until ctx ends, as it does when the Lease is lost.
// Each term has a queue of its own, so no deadline outlives the right to serve it.
func (r *replica) lead(ctx context.Context, shard int) {
	q := queue.New(queue.Config[string]{})
	defer q.ShutDown()
	add := func(o any) {
		if key, err := cache.DeletionHandlingObjectToName(o); err == nil && shardOf(key.Name, r.shards) == shard {
			q.Add(key.Name)
		}
	}
	// A new handler hears of every object in the cache, and so each deadline is set again.
	informer := r.configMaps.Informer()
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: add, UpdateFunc: func(_, o any) { add(o) }, DeleteFunc: add,
	})
	if err != nil {
		return // the informer has stopped, so the process is stopping
	}
	defer informer.RemoveEventHandler(handler) //nolint:errcheck // it refuses only another informer's handler

	q.Run(ctx, 2, func(ctx context.Context, w queue.Work[string]) error {
		err := r.reconcile(ctx, q, w.Key)
		if err != nil {
			slog.Error("Will retry", "name", w.Key, "err", err)
		}
		return err
	})
}

func (r *replica) reconcile(ctx context.Context, q *queue.Queue[string], name string) error {
	cm, err := r.configMaps.Lister().ConfigMaps(r.namespace).Get(name)
	if apierrors.IsNotFound(err) || err == nil && (cm.Annotations[expiresAt] == "" || cm.Annotations[expiredAt] != "") {
		q.Remove(name)
		return nil
	} else if err != nil {
		return err
	}
	when, err := time.Parse(time.RFC3339, cm.Annotations[expiresAt])
	if err != nil {
		slog.Error("Ignoring the expiry", "name", name, "err", err)
		return nil
	}
	if time.Now().Before(when) {
		q.Trigger("expiry").At(name, when, queue.Replace)
		slog.Info("Deadline set", "name", name, "when", when)
		return nil
	}
	// A Lease is no fence: a paused leader may wake after its term. The update names the
	// version that it read, so of two replicas only one succeeds.
	cm = cm.DeepCopy()
	cm.Annotations[expiredAt], cm.Annotations[expiredBy] = time.Now().Format(time.RFC3339Nano), r.identity
	_, err = r.client.CoreV1().ConfigMaps(r.namespace).Update(ctx, cm, metav1.UpdateOptions{})
	return err
}
