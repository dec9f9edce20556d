// Package machine is the queue's state machine. It stores facts about each key:
// whether it is running, its events, its timers, their firings and its gates.
// Every mutation changes facts and then calls settle, the one function that puts
// the key where those facts say it belongs. Groups work the same way, with settleGroup.
//
// It has no lock, clock, randomness or goroutine, and never blocks: each call is told
// the time. It calls no user code but Config.Group and Config.GroupLimits, and those only
// from Sort. It imports heap, the other internal packages, a btree and x/time/rate.
package machine
