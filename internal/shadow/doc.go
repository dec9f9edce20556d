// Package shadow follows a controller on its stock queue, and works out what wakeq would have done
// differently: the deadlines that it would have kept, and the runs that it would have added or saved.
// It is the engine of both audits, that of package audit and that of the kit.
//
// For each key a [Tracker] keeps the stock queue's one timer, and the timers that wakeq would have. One of
// those that comes due while the stock queue leaves the key alone is a run that only wakeq would make.
// Nobody knows how that would end, so it is taken to end as the key's latest real run did. That guess moves
// only the count of runs: a deadline can be lost only if a real call has asked for it.
//
// It has no goroutine and no timer. A key is brought up to date by the next call on it, or by a summary.
//
// It imports client-go's workqueue and k8s.io/utils/clock.
package shadow
