// Package shadow follows the calls made on a stock queue, and works out what wakeq
// would have done differently. It is the inside of package audit and of ctrlq.Audit.
//
// For each key a [Tracker] keeps three things:
//   - the stock queue's one timer, to know why each run starts;
//   - the deadlines asked for, to see which pass with no run;
//   - wakeq's separate timers, to count the runs that only one of the two queues makes.
//
// It has no goroutine and no timer. A key's record is brought up to date by the next
// call on that key, or by a summary.
//
// Module ctrlq imports it, and may be built with a newer root module than the one that
// it requires. So its exported names are kept as if they were public.
//
// It imports client-go's workqueue and k8s.io/utils/clock.
package shadow
