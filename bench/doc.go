// Package bench measures wakeq beside client-go's workqueue and controller-runtime's
// priority queue. Each workload has one body, which all of them run.
//
//	go test -bench 'Speed/work=Add/' -benchtime 1x . -args -n 1000000 -keys string
//
// An iteration is a pass over all keys, and ns/op is per key. The program in report/
// runs everything, interleaved, and writes the figures in docs/performance.md.
//
// It is a module of its own so that users never download what it imports.
package bench
