// Package hook lets package workqueue hear of two things that package queue does
// not export, because only client-go's metrics care. It imports nothing.
package hook

// Hooks are called with the queue's lock held.
type Hooks struct {
	// Retry is called for what client-go counts as a retry: each AddAfter and
	// AddRateLimited before shutdown, and each retry that Finish arms.
	Retry func()
	// ShutDown is called once, when the queue shuts down.
	ShutDown func()
}

// Set installs both hooks in a *queue.Queue that is not in use yet. Package
// queue provides it.
var Set func(queue any, h Hooks)
