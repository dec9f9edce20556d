// This file only keeps the stories out of the root module. hack/upstream.sh builds them
// inside its copy of Kubernetes.
module github.com/wakeq/wakeq/upstream

go 1.26.0
