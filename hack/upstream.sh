#!/usr/bin/env bash
# Plays the stories of upstream/ on Kubernetes' own controllers, which that module depends on:
# as they are, and then with their import line changed in a vendor folder that git ignores.
set -euo pipefail
cd "$(dirname "$0")/../upstream"
export GOWORK=off

wakeq=$(go -C .. list -m)
trap 'rm -rf vendor' EXIT
go mod vendor

# swap changes an import of each controller. It fails if one lacks it, as the stories would
# then not meet the queue that they name.
swap() {
	local old=$1 new=$2 controller
	for controller in vendor/k8s.io/kubernetes/pkg/controller/{cronjob,deployment,job}; do
		grep -qF "$old" "$controller"/*.go || {
			echo "upstream: $controller does not import $old" >&2
			exit 1
		}
		OLD=$old NEW=$new perl -pi -e 's/\Q$ENV{OLD}\E/$ENV{NEW}/' "$controller"/*.go
	done
}

play() {
	echo "== $1, at ${SECONDS}s"
	go test -count=1 -v . -queue "$1"
}

play client-go
swap '"k8s.io/client-go/util/workqueue"' "\"$wakeq/workqueue\""
play wakeq
swap "\"$wakeq/workqueue\"" "workqueue \"$wakeq/upstream/variant\""
play audited
play replace
echo "== passed, in ${SECONDS}s"
