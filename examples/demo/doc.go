// Demo first plays some stories of a real manager, with and without the kit's one line. It then plays
// others on client-go's work queue, on controller-runtime's priority queue and on wakeq, and prints what
// each did. The last is a whole bad day, which day.go describes. It needs no cluster.
//
// The queues are the real ones. Time is that of testing/synctest, so a day passes in a moment and
// the output is the same on every machine.
package main
