// Package bridge fits a queue of package loop to controller-runtime's types: its priority
// queue, event handlers, reconciler and metrics. Packages ctrlq and kit share it.
//
// It imports loop, queue and controller-runtime, but not its manager.
package bridge
