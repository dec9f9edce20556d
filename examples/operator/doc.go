// Operator is a controller-runtime operator for the App resource of crd.yaml. It polls
// each App's endpoints, drains its old version after an edit, and retains it for a
// while after deletion. An App may depend on another, and two rollouts may be in flight.
// Each namespace is a tenant, which gets at most half of the workers. The fleet that it
// manages is simulated.
//
//	kubectl apply -f crd.yaml
//	go run .
//
// It runs on kit.NewManager and the kit's builder, and serves the debug page at
// http://127.0.0.1:8080/debug/wakeq. The flag -wakeq takes it to audit or off, and
// -selector and -lease make it a replica of one shard.
//
// So that one operator can be compared on every queue, the flag -queue also offers
// controller-runtime's own builder under kit.NewManager (manager) and under its own manager
// (stock), and ctrlq.NewQueue (oneline). A real one would keep reconciler.go,
// rollout.go, runs.go and the first part of setup.go.
//
// It imports controller-runtime, ctrlq, its kit, queue and slots.
package main
