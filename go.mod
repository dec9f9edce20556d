module github.com/wakeq/wakeq

go 1.25

require (
	github.com/anishathalye/porcupine v1.0.0
	github.com/benbjohnson/clock v1.3.5
	github.com/google/btree v1.1.2
	github.com/prometheus/client_golang v1.19.1
	go.uber.org/goleak v1.3.0
	golang.org/x/time v0.3.0
	k8s.io/client-go v0.31.0
	k8s.io/utils v0.0.0-20240711033017-18e509b52bc8
)

require (
	github.com/beorn7/perks v1.0.1 // indirect
	github.com/cespare/xxhash/v2 v2.2.0 // indirect
	github.com/go-logr/logr v1.4.2 // indirect
	github.com/prometheus/client_model v0.5.0 // indirect
	github.com/prometheus/common v0.48.0 // indirect
	github.com/prometheus/procfs v0.12.0 // indirect
	golang.org/x/sys v0.21.0 // indirect
	google.golang.org/protobuf v1.34.2 // indirect
	k8s.io/apimachinery v0.31.0 // indirect
	k8s.io/klog/v2 v2.130.1 // indirect
)
