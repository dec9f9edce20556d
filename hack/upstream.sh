#!/usr/bin/env bash
# Runs other projects' tests on wakeq, and the stories of upstream/ on Kubernetes' own
# controllers. Their source is copied to .cache/upstream, changed there, and never committed.
#
# The arguments choose among the parts: kubernetes, stories and controller-runtime.
set -euo pipefail
cd "$(dirname "$0")/.."
export GOWORK=off

kubernetes_version=v1.37.2
staging_version=v0.37.2
controller_runtime_version=v0.25.3
# The controllers that lean on delays.
controllers=(job cronjob deployment replicaset statefulset endpointslice podgc disruption)

repo=$PWD
wakeq=$(go list -m)
work=$repo/.cache/upstream

# enter makes a fresh copy of a module that builds with this checkout of wakeq, and goes
# there. The copy's path never changes, so the build cache serves later runs.
enter() {
	local module=$1 version=$2 copy=$work/${1##*/}
	mkdir -p "$work"
	cd /
	go mod download "$module@$version"
	rm -rf "$copy"
	cp -R "$(go env GOMODCACHE)/$module@$version" "$copy"
	chmod -R u+w "$copy"
	cd "$copy"
	rm -rf vendor go.work go.work.sum
	go mod edit -require "$wakeq@v0.0.0" -replace "$wakeq=$repo"
}

# rewrite replaces a pattern in the files named. It fails if none has the pattern, as the
# tests would then pass without having met wakeq.
rewrite() {
	local pattern=$1 replacement=$2
	shift 2
	grep -qE "$pattern" "$@" || {
		echo "upstream: nothing matches $pattern in $*" >&2
		exit 1
	}
	perl -pi -e "s|$pattern|$replacement|" "$@"
}

swap() {
	rewrite '"k8s.io/client-go/util/workqueue"' "\"$wakeq/workqueue\"" "$1"/*.go
}

# keep copies a controller to pkg/controller/VARIANT, so that one test can import several
# variants of it.
keep() {
	local variant=$1 controller=$2
	mkdir -p "pkg/controller/$variant/$controller"
	cp "pkg/controller/$controller"/*.go "pkg/controller/$variant/$controller"
	rm "pkg/controller/$variant/$controller"/*_test.go
}

# construct makes a variant whose queues come from the newQueue of upstream/testdata/VARIANT.go.
construct() {
	local variant=$1 controller=$2
	keep "$variant" "$controller"
	rewrite 'workqueue\.NewTypedRateLimitingQueueWithConfig\(' 'newQueue(' "pkg/controller/$variant/$controller"/*.go
	sed "s/^package .*/package $controller/" "$repo/upstream/testdata/$variant.go" >"pkg/controller/$variant/$controller/wakeq.go"
}

enter_kubernetes() {
	enter k8s.io/kubernetes "$kubernetes_version"
	rewrite '=> \./staging/src/(\S+)' "=> \$1 $staging_version" go.mod

	local c
	for c in cronjob deployment job; do
		keep stock "$c"
		construct audited "$c"
	done
	construct replace job
	for c in "${controllers[@]}"; do swap "pkg/controller/$c"; done
}

kubernetes() {
	enter_kubernetes
	go test -mod=mod -vet=off -count=1 "${controllers[@]/#/./pkg/controller/}"
}

stories() {
	enter_kubernetes
	mkdir wakeq
	cp "$repo"/upstream/*.go wakeq
	go test -mod=mod -count=1 -v ./wakeq
}

# Its controllers get ctrlq as their default queue. The tests of the loop bring their own
# queues, real and fake, so those become ctrlq's too.
controller_runtime() {
	local assets loop=pkg/internal/controller
	assets=$(hack/servers.sh)
	enter sigs.k8s.io/controller-runtime "$controller_runtime_version"
	go mod edit -require "$wakeq/ctrlq@v0.0.0" -replace "$wakeq/ctrlq=$repo/ctrlq" -require "k8s.io/client-go@$staging_version"

	cp "$repo/upstream/testdata/ctrlq.go" pkg/controller/wakeq.go
	cp "$repo/upstream/testdata/ctrlq.go" "$loop/wakeq_test.go"
	rewrite 'priorityqueue\.New\b' newQueue pkg/controller/controller.go
	rewrite 'priorityqueue\.New\b' newQueue "$loop/controller_test.go"
	rewrite 'workqueue\.NewTyped(\[[A-Za-z.]+\])\(\)' 'newQueue$1("")' "$loop/controller_test.go"
	# Two tests overwrite the suite's control plane with their own, which leaves servers running.
	rewrite 'testenv = (&envtest\.Environment\{\})' 'testenv := $1; DeferCleanup(testenv.Stop)' "$loop/controller_test.go"
	# Two more give a source a millisecond to start, and fail on a busy machine with any queue.
	rewrite 'CacheSyncTimeout = 1 \* time\.Millisecond' 'CacheSyncTimeout = 500 * time.Millisecond' "$loop/controller_test.go"
	KUBEBUILDER_ASSETS=$assets KUBEBUILDER_CONTROLPLANE_START_TIMEOUT=2m USE_EXISTING_CLUSTER=false KUBECONFIG=/dev/null \
		go test -mod=mod -vet=off -count=1 -v "./$loop" ./pkg/controller -ginkgo.no-color >"$work/controller-runtime.log" || {
		cat "$work/controller-runtime.log"
		exit 1
	}
	grep -E '^(ok|SUCCESS)' "$work/controller-runtime.log"
}

(($#)) || set -- stories kubernetes controller-runtime
for part in "$@"; do
	[[ $part =~ ^(stories|kubernetes|controller-runtime)$ ]] || {
		echo "usage: $0 [stories] [kubernetes] [controller-runtime]" >&2
		exit 2
	}
done
for part in "$@"; do
	echo "== $part, at ${SECONDS}s"
	("${part/-/_}")
done
echo "== passed, in ${SECONDS}s"
