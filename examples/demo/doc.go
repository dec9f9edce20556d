// Demo plays the same stories on client-go's work queue, on controller-runtime's
// priority queue and on wakeq, and prints what each did. The last is a whole bad day, which
// day.go describes. It needs no cluster.
//
// The three queues are the real ones. Time is that of testing/synctest, so a day
// passes in a moment and the output is the same on every machine.
//
// Of controller-runtime it imports only the priority queue.
package main
