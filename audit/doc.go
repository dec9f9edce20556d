// Package audit tells you what wakeq would change for a controller, and changes nothing.
//
//	report := new(audit.Report)
//	q := audit.NewQueue(report, workqueue.DefaultTypedControllerRateLimiter[string](),
//		workqueue.TypedRateLimitingQueueConfig[string]{Name: "backups"})
//	defer q.ShutDown()
//
//	q.AddAfter("default/nightly", time.Hour)
//	q.AddRateLimited("default/nightly") // client-go's queue drops the deadline for this retry
//	key, _ := q.Get()
//	q.Done(key)
//	fmt.Print(report)
//
// The controller keeps its stock queue, and every call reaches that queue as it was made.
// The audit only watches. Its [Report] counts the deadlines that the queue dropped and no
// later run set again, says how late their keys then ran, and counts the runs that the
// swap would add.
//
// [NewQueue] audits a client-go queue. For controller-runtime the audit is a mode of package kit,
// whose Report also says what slowing loops and isolating slow keys would be worth.
//
// It imports client-go's workqueue and internal/shadow, and none of wakeq's queues.
package audit
