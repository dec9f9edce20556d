#!/usr/bin/env bash
# Fails if the working tree would break a user of some release: if a public package has changed
# incompatibly, or if that release's ctrlq fails its own tests on this root module, whose internal
# packages it imports. It also fails if it cannot tell. Its argument is the apidiff program.
set -euo pipefail
apidiff=$1
cd "$(dirname "$0")/.."

releases=(b13938ff8260b76d42d926135377aecf426f7357 b4299d5044986f989eb53b22378c9f0972b9c12a)
here=$PWD
root=$(GOWORK=off go list -m)
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

fail() {
	printf 'compat: %s\n' "$1" >&2
	exit 1
}

# enter makes a workspace of some modules, and goes there.
enter() {
	cd "$(mktemp -d -p "$tmp")"
	export GOWORK=$PWD/go.work
	go work init "$@"
}

# describe writes the API of the two modules that users import, and so not of the examples.
describe() (
	enter "$1" "$1/ctrlq"
	"$apidiff" -m -w "$2" "$root"
)

for release in "${releases[@]}"; do
	git cat-file -e "$release^{commit}" 2>/dev/null || fail "this clone lacks the release ${release:0:7}: run git fetch --unshallow"
done
describe "$here" "$tmp/new.api"

for release in "${releases[@]}"; do
	old=$tmp/$release
	mkdir "$old"
	git archive "$release" | tar -x -C "$old"
	describe "$old" "$old.api"

	# apidiff exits with 0 whatever it finds, and names on stderr each internal package that it skips.
	changes=$("$apidiff" -m -incompatible "$old.api" "$tmp/new.api" 2>"$tmp/log") || fail "$(cat "$tmp/log")"
	[[ -z $changes ]] || fail "these changes break programs written against ${release:0:7}:"$'\n'"$changes"

	(
		# bench and examples select the versions that make test builds. On the oldest, the tests that
		# compare with controller-runtime's own queue hang in that queue's shutdown.
		GOWORK=off go mod edit -dropreplace "$root" "$old/ctrlq/go.mod"
		enter "$here" "$here/bench" "$here/examples" "$old/ctrlq"
		[[ $(go list -m -f '{{.Dir}}' "$root") -ef $here ]] || fail "the ctrlq of ${release:0:7} is not built with this root module"
		go test -vet=off "$root/ctrlq/..."
	) || fail "the ctrlq of ${release:0:7} fails on this root module"
	echo "Every public package is compatible with ${release:0:7}, and its ctrlq passes on this root module."
done
