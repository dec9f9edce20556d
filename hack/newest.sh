#!/usr/bin/env bash
# Runs the tests of the root module and of newest/ on the client-go that newest/go.mod names.
set -euo pipefail
cd "$(dirname "$0")/.."
repo=$PWD
work=$repo/.cache/newest

GOWORK=off go -C newest mod download k8s.io/client-go
read -r version source < <(GOWORK=off go -C newest list -m -f '{{.Version}} {{.Dir}}' k8s.io/client-go)
rm -rf "$work"
mkdir -p "$work"
cp -R "$source" "$work/client-go"
chmod -R u+w "$work"

# Leader election imports the clients and informers of every API group, which take several
# times as long to build as everything else here. Only lease candidates and the ready-made
# locks use them, and the test brings its own lock, so the copy goes without those.
cd "$work/client-go/tools/leaderelection"
rm leasecandidate.go resourcelock/leaselock.go resourcelock/multilock.go
perl -0pi -e 's/^func new\(.*//ms; s/^.*"(fmt|time|k8s.io\/client-go\/.*)"\n//mg' resourcelock/interface.go

cd "$work"
export GOWORK=$work/go.work
go work init "$repo" "$repo/newest"
go work edit -replace "k8s.io/client-go=$work/client-go"

cd "$repo"
echo "client-go $version, $(go env GOVERSION)"
go test -vet=off ./... ./newest
