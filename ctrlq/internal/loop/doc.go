// Package loop turns what a controller's event handlers and reconciler ask for into facts about keys.
//
// A wrapped reconciler tells its Result, which result.go applies. Of any other, infer.go
// has to work the Result out from the worker's calls.
//
// It imports queue, ratelimit and the root module's internal/hook. It must not import
// controller-runtime, whose every package with a queue in it brings all of client-go along.
package loop
