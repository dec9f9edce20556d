// Package fuzz holds the checks of the queue's promises, and exports nothing: the
// comparison with a naive model, the stories, linearizability and the soak.
// docs/testing.md describes them, and the language of their scripts.
//
// It drives the queue through the public API of queue and ratelimit alone. Of the
// internal packages it imports only invariants, to scale its tests down.
package fuzz
