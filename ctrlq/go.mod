module github.com/wakeq/wakeq/ctrlq

go 1.25

require (
	github.com/wakeq/wakeq v0.0.0-00010101000000-000000000000
	sigs.k8s.io/controller-runtime v0.22.0
)

replace github.com/wakeq/wakeq => ../
