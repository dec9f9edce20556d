// Package bridge fits a queue to controller-runtime's types: its priority queue, event handlers,
// reconciler and metrics. An Assembly puts a controller on wakeq, for the kit, its manager, the
// Adapter and kittest alike. A Passthrough leaves one on its stock queue.
//
// It imports loop, wait, forecast, stock, queue and controller-runtime, but not its manager.
package bridge
