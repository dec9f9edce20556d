package audit_test

import (
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/audit"
)

// The report has the time that has passed, so its text varies.
func Example() {
	report := new(audit.Report)
	q := audit.NewQueue(report, workqueue.DefaultTypedControllerRateLimiter[string](),
		workqueue.TypedRateLimitingQueueConfig[string]{Name: "backups"})
	defer q.ShutDown()

	q.AddAfter("default/nightly", time.Hour)
	q.AddRateLimited("default/nightly") // client-go's queue drops the deadline for this retry
	key, _ := q.Get()
	q.Done(key)
	fmt.Print(report)
}
