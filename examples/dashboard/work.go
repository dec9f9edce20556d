package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// The deployments that someone on call would be looking for.
const (
	spinning = "shop/cart-operator"
	looping  = "identity/token-refresher"
	stuck    = "billing/ledger-migration"
	restless = "shop/checkout"
)

// The tenants in trouble.
const (
	unreachable = "edge"
	overQuota   = "analytics"
	banned      = "partner"
)

var failing = map[string]error{
	"search/indexer":   errors.New(`pull image "indexer:v2.4.1": manifest unknown`),
	"media/transcoder": errors.New(`create pod: exceeded quota "gpu": requested 2, used 8, limited to 8`),
	"billing/webhook":  errors.New(`read secret "webhook-tls": not found`),
}

func tenant(key string) string {
	namespace, _, _ := strings.Cut(key, "/")
	return namespace
}

func limits(tenant string) queue.Limits {
	if tenant == overQuota {
		return queue.Limits{Pace: rate.NewLimiter(0.2, 1)}
	}
	return queue.Limits{Running: 2}
}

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
		Group:    tenant, GroupLimits: limits,
	})
	resync, drain, cleanup := q.Trigger("resync"), q.Trigger("drain"), q.Trigger("cleanup")
	status, secrets := q.Trigger("status"), q.Trigger("secrets")

	reconcile := func(ctx context.Context, w queue.Work[string]) error {
		resync.Every(w.Key, 15*time.Minute)
		pause(ctx, rand.N(100*time.Millisecond))
		switch {
		case w.Key == spinning:
			status.Add(w.Key) // its own write comes back as an event
		case w.Key == looping:
			q.AddAfter(w.Key, 20*time.Millisecond)
		case w.Key == stuck:
			<-ctx.Done()
		case failing[w.Key] != nil:
			return failing[w.Key]
		case tenant(w.Key) == unreachable:
			pause(ctx, time.Minute)
			return errors.New("connect to the cluster: i/o timeout")
		case tenant(w.Key) == banned:
			q.PauseGroup(banned, 10*time.Minute)
			return errors.New("429 Too Many Requests: retry after 600s")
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
		q.Add(looping)
		q.Add(stuck)
		for name, n := range map[string]int{unreachable: 140, overQuota: 600, banned: 35} {
			for i := range n {
				q.Add(fmt.Sprintf("%s/site-%d", name, i))
			}
		}
		for key := range failing {
			q.Add(key)
		}
		go repeat(ctx, 25*time.Millisecond, func() { q.Add(deployment(rand.N(keys))) })
		go repeat(ctx, 3*time.Second, func() { secrets.Add(restless) })
		q.Run(ctx, 10, reconcile)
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

func backups(ctx context.Context) controller {
	q := queue.New(queue.Config[string]{})
	q.Pause() // as leader election does in a replica without the lease
	return controller{"backups", q, func() {
		for i := range 12 {
			q.Add(deployment(i) + "-data")
		}
		q.Run(ctx, 1, func(context.Context, queue.Work[string]) error { return nil })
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
