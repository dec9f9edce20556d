// Package forecast follows a controller on its stock queue, and works out what the kit would have
// done differently: the deadlines that it would have kept, and the runs that it would have made.
//
// It keeps the timers that the kit would have for each key. One that comes due while the stock
// queue leaves the key alone is a run that only the kit would make. Nobody knows how that would
// end, so it is taken to end as the key's latest real run did. Each real run then brings the
// timers back in line with what the reconciler really asks for.
//
// It has no goroutine and no timer. A key is brought up to date by the next call on it, or by a
// summary. It imports the root module's internal/shadow.
package forecast
