// Package ordertest has only tests. They play the same stories on controller-runtime's priority queue
// and on a wakeq queue in stock order, and compare the hand-outs. They make calls like the kit's,
// but without the kit, so a difference here is the core's.
package ordertest
