// Mutate breaks the state machine and the heap, one operator or one statement at a
// time, in a copy of the tree. It prints each mutant that the tests let live, and
// fails unless they kill 90% of those that compile. Run it in the module's root:
//
//	go run ./fuzz/internal/mutate [-only 'gate.go|bucket.go:5']
//
// All mutants are compiled into the same test binaries, where an environment
// variable switches one on, so a mutant costs a run and not a build. It needs a
// Unix shell, for ulimit, and imports only the standard library.
package main
