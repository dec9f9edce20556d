// Package fuzz holds the checks of the queue's promises, and exports nothing: the
// comparison with a naive model, the stories, linearizability and the soak.
// README.md describes them, and the language of their scripts.
//
// It uses only the public API of queue and ratelimit. Of the queue's
// internal packages it imports only invariants, to scale its tests down.
package fuzz
