// Package debug serves a read-only page, and the same as JSON, that says what is wrong
// with a queue: which keys fail and why, which spin, which runs are stuck, and which
// groups are blocked. For one key it says why it ran, and when it runs next.
//
// The page shows the names of objects and the text of errors, and checks no credentials:
// put it behind the same protection as pprof. It loads nothing from elsewhere and has
// no JavaScript.
//
// The package imports only the standard library, package queue and internal/hook.
package debug
