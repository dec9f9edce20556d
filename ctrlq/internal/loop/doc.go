// Package loop turns the calls that a controller's workers and event handlers make
// on their queue into facts about keys.
//
// A worker never says how its run went. That has to be read from its calls between
// the hand-out and Done, while handlers make calls that look the same:
//
//	RequeueAfter             Forget, a delayed add, Done
//	an error, or Requeue     a rate-limited add, Done
//	an empty Result          Forget, Done
//	a terminal error         Done
//
// It imports queue, ratelimit and the root module's internal/hook. It must not import
// controller-runtime, whose every package with a queue in it brings all of client-go
// along, so that it stays cheap to build for the race detector.
package loop
