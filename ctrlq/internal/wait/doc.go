// Package wait keeps what a controller's keys wait for, other than a time: objects and slots.
// It is an index beside the queue that ends in an event, so it works on any queue.
//
// It imports loop for its words, slots, and controller-runtime's cache and client.
package wait
