package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/wakeq/wakeq/queue"
)

// The defences, which are the same for every queue. Only the quota is set for one
// tenant: a controller knows that beforehand, but not who will hang, be banned or loop.
const (
	tenantRuns    = 2                             // at one time
	callGap       = time.Minute / quota * 21 / 20 // a little under the quota
	throttleEvery = 30 * time.Second              // a key's runs from events,
	throttleBurst = 20                            // after this many
	pollPriority  = -1                            // edits come first, where a queue has priorities
)

func newPace() *rate.Limiter { return rate.NewLimiter(rate.Every(callGap), 1) }

// isolation is the one defence that the other queues have no match for.
var isolation = queue.Slow{After: 5 * time.Second, Running: workers}

// wakeq has these workers without Slow too, which shows that it is not they that help.
const furtherWorkers = workers / 8

// onWakeq defends itself with its Config, and PauseGroup for the ban.
func onWakeq(slow queue.Slow) controller {
	return func(d *day) (func(object), func()) { return startWakeq(d, slow) }
}

func startWakeq(d *day, slow queue.Slow) (event func(object), stop func()) {
	q := queue.New(queue.Config[object]{
		Group: func(key object) string { return strconv.Itoa(key.tenant) },
		GroupLimits: func(tenant string) queue.Limits {
			if tenant == strconv.Itoa(overQuota) {
				return queue.Limits{Running: tenantRuns, Pace: newPace()}
			}
			return queue.Limits{Running: tenantRuns}
		},
		Throttle:    queue.Throttle{Every: throttleEvery, Burst: throttleBurst},
		GatedTimers: []string{"poll"},
		RetryPolicy: queue.Replace,
		Slow:        slow,
	})
	poll := q.Trigger("poll").WithPriority(pollPriority)
	for _, key := range d.keys {
		poll.At(key, d.nextPoll(key), queue.Earliest)
		poll.Every(key, pollEvery)
	}
	go q.Run(context.Background(), workers+furtherWorkers, func(_ context.Context, w queue.Work[object]) error {
		d.read(w.Key)
		err := d.call(w.Key)
		if ban, ok := errors.AsType[retryAfter](err); ok {
			q.PauseGroup(strconv.Itoa(w.Key.tenant), time.Duration(ban))
		}
		return err
	})
	return q.Add, q.ShutDown
}
