package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/wakeq/wakeq/queue"
)

// The deployments that someone on call would be looking for.
const (
	spinning = "shop/cart-operator"
	stuck    = "billing/ledger-migration"
	restless = "shop/checkout"
)

var failing = map[string]bool{"search/indexer": true, "media/transcoder": true, "billing/webhook": true}

func deployment(i int) string {
	namespaces := [...]string{"shop", "billing", "search", "media", "identity"}
	apps := [...]string{"api", "web", "worker", "cache", "gateway", "cron", "proxy"}
	return fmt.Sprintf("%s/%s-%d", namespaces[i%len(namespaces)], apps[i%len(apps)], i)
}

func deployments(ctx context.Context, keys int) controller {
	q := queue.New(queue.Config[string]{
		Debounce: queue.Debounce{Quiet: 100 * time.Millisecond},
		Throttle: queue.Throttle{Every: 2 * time.Second, Burst: 5},
		Jitter:   1,
	})
	resync, drain, cleanup := q.Trigger("resync"), q.Trigger("drain"), q.Trigger("cleanup")
	status, secrets := q.Trigger("status"), q.Trigger("secrets")

	reconcile := func(ctx context.Context, w queue.Work[string]) error {
		resync.Every(w.Key, 15*time.Minute)
		pause(ctx, rand.N(100*time.Millisecond))
		switch {
		case w.Key == spinning:
			status.Add(w.Key) // its own write comes back as an event
		case w.Key == stuck:
			<-ctx.Done()
		case failing[w.Key]:
			return errors.New("the registry is away")
		case w.Reason.Has("add") && rand.N(2) == 0:
			drain.After(w.Key, rand.N(time.Minute), queue.Earliest)
		}
		return nil
	}
	return controller{"deployments", q, func() {
		for i := range keys {
			resync.Every(deployment(i), 15*time.Minute)
			if i%8 == 0 {
				cleanup.After(deployment(i), rand.N(48*time.Hour), queue.Replace)
			}
		}
		q.Add(spinning)
		q.Add(stuck)
		for key := range failing {
			q.Add(key)
		}
		go repeat(ctx, 25*time.Millisecond, func() { q.Add(deployment(rand.N(keys))) })
		go repeat(ctx, 3*time.Second, func() { secrets.Add(restless) })
		q.Run(ctx, 5, reconcile)
	}}
}

func certificates(ctx context.Context) controller {
	q := queue.New(queue.Config[string]{})
	renew := q.Trigger("renew")
	return controller{"certificates", q, func() {
		for i := range 200 {
			q.Add(deployment(i) + "-tls")
		}
		q.Run(ctx, 1, func(_ context.Context, w queue.Work[string]) error {
			renew.After(w.Key, rand.N(72*time.Hour), queue.Replace)
			return nil
		})
	}}
}

// repeat calls fn now, and again after each period, until ctx ends.
func repeat(ctx context.Context, period time.Duration, fn func()) {
	for ; ctx.Err() == nil; pause(ctx, period) {
		fn()
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
