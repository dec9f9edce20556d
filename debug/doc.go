// Package debug serves a read-only page, and the same as JSON, that says why a key
// ran, when it runs next, and what is spinning.
//
// The page shows the names of objects and checks no credentials: put it behind the
// same protection as pprof. It loads nothing from elsewhere and has no JavaScript.
//
// The package imports only the standard library and the public API of package queue.
package debug
