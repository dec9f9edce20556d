// First is the README's program: a failure is retried, and the deadline that was set
// before it still comes. It imports only package queue.
package main
