package audit_test

import (
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/util/workqueue"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/audit"
)

func ExampleNewQueue() {
	clock, mux := testingclock.NewFakeClock(midnight), http.NewServeMux()
	limiter := workqueue.DefaultTypedControllerRateLimiter[string]()
	config := workqueue.TypedRateLimitingQueueConfig[string]{Name: "backups", Clock: clock}

	report := new(audit.Report)
	q := audit.NewQueue(report, limiter, config) // was workqueue.NewTypedRateLimitingQueueWithConfig(limiter, config)
	mux.Handle("/debug/audit", report)

	defer q.ShutDown()
	q.Add("default/nightly")
	key, _ := q.Get()
	q.AddAfter(key, time.Hour)
	q.Done(key)
	clock.Step(time.Minute)

	fmt.Print(report)
	// Output:
	// Queue "backups": client-go's queue, compared with wakeq's package workqueue
	// Watched for 1m0s and 1 run.
	//
	// No deadline was lost: so far the swap gains nothing here. It would have made the same number of runs.
}
