// Package control stands between a controller-runtime controller and its queue. It turns what
// handlers and the reconciler ask for into facts about keys, and owns all that is known of a key
// beyond those: its run, its causes, its waits, its slots, its writes, and whether its object has gone.
//
// A [Controller] has one record for each such key, behind one lock, and one function ends a run.
// The queue behind it is an engine: wakeq's in the mode on, and otherwise the stock one.
//
// It imports queue, slots, echo, shadow, stock and controller-runtime, but not its manager.
package control
