// Operator is a controller-runtime operator for the App resource of crd.yaml. It polls
// each App's endpoints, drains its old version after an edit, and retains it for a
// while after deletion. The fleet that it manages is simulated.
//
//	kubectl apply -f crd.yaml
//	go run . -queue adapter
//
// The flag chooses among controller-runtime's own queue (stock), the one-line swap
// (oneline) and the configured adapter, so that one operator can be compared on all
// three. A real one would keep reconciler.go, triggers.go and the last part of setup.go.
//
// It imports controller-runtime, ctrlq and queue.
package main
