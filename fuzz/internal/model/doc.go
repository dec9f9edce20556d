// Package model is the queue's naive twin: the same rules in slices and linear
// scans, with no heap, batch, lock or laziness. Every alarm rings as soon as the
// clock reaches it. Times are durations since the queue was made.
//
// It imports package queue for the names of the states and the Config's structs,
// and golang.org/x/time/rate. It must never import the queue's internal packages.
package model
