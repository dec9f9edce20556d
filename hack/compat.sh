#!/usr/bin/env bash
# Fails if a public package has changed incompatibly since the latest release, and CHANGELOG.md does not
# name what has changed. It also fails if it cannot tell. Its argument is the apidiff program.
set -euo pipefail
apidiff=$1
cd "$(dirname "$0")/.."

release=9dcbe06
root=$(GOWORK=off go list -m)
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

fail() {
	printf 'compat: %s\n' "$1" >&2
	exit 1
}

# describe writes the API of the two modules that users import, and so not of the examples.
describe() (
	cd "$(mktemp -d -p "$tmp")"
	export GOWORK=$PWD/go.work
	go work init "$1" "$1/ctrlq"
	"$apidiff" -m -w "$2" "$root"
)

git cat-file -e "$release^{commit}" 2>/dev/null || fail "this clone lacks the release $release: run git fetch --unshallow"
mkdir "$tmp/old"
git archive "$release" | tar -x -C "$tmp/old"
describe "$tmp/old" "$tmp/old.api"
describe "$PWD" "$tmp/new.api"

# apidiff exits with 0 whatever it finds, and names on stderr each internal package that it skips.
# A change is a line such as "- ./ctrlq.New: removed".
changes=$("$apidiff" -m -incompatible "$tmp/old.api" "$tmp/new.api" 2>"$tmp/log") || fail "$(cat "$tmp/log")"
while read -r _ name what; do
	name=${name##*/}
	[[ -z $name ]] || grep -qwF "${name%:}" CHANGELOG.md || fail "CHANGELOG.md has no upgrade step for $name $what"
done <<<"$changes"
echo "CHANGELOG.md names each change that breaks a program written against $release."
