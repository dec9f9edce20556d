// Package ratelimit decides how long a failed key waits for its retry.
//
//	backoff := ratelimit.Exponential[string](time.Second, 5*time.Second, 0)
//	for range 4 {
//		fmt.Println(backoff.When("web"))
//	}
//
// [Limiter] has the methods of client-go's TypedRateLimiter, so each fits where
// the other is wanted. Every limiter here is safe for concurrent use, ignores a
// key that is not equal to itself, and gives a key's memory back on Forget. The
// constructors panic on a bad argument, and name it.
//
// The package imports golang.org/x/time/rate and wakeq's key table, and nothing
// of Kubernetes.
package ratelimit
