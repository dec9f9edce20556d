// Package machine is the queue's state machine. It stores facts about each key:
// whether it is running, its events, its timers, their firings and its gates.
// Every mutation changes facts and then calls settle, the one function that puts
// the key where those facts say it belongs.
//
// It has no lock, clock, randomness or goroutine: each call is told the time.
// It calls no user code but Config.Group, and that only from Sort and Choose. It imports
// heap and the other internal packages.
package machine
