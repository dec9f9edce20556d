// Operator is a controller-runtime operator for the App resource of crd.yaml. It polls
// each App's endpoints, drains its old version after an edit, and retains it for a
// while after deletion. Each namespace is a tenant, which gets at most half of the
// workers. The fleet that it manages is simulated.
//
//	kubectl apply -f crd.yaml
//	go run .
//
// It runs on the kit, and serves the debug page at http://127.0.0.1:8080/debug/wakeq.
// So that one operator can be compared on all four, the flag -queue also offers
// controller-runtime's own queue (stock), ctrlq.NewQueue (oneline) and an Adapter. A real
// one would keep reconciler.go, runs.go and the first part of setup.go.
//
// It imports controller-runtime, ctrlq, its kit and queue.
package main
