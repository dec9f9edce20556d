#!/usr/bin/env bash
# Fails if a public package of the working tree has changed incompatibly since the release.
# Its argument is the apidiff program.
set -euo pipefail
apidiff=$1
cd "$(dirname "$0")/.."

released=b13938ff8260b76d42d926135377aecf426f7357
root=$(GOWORK=off go list -m)
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

if [[ $(git rev-parse --is-shallow-repository) == true ]] && ! git cat-file -e "$released^{commit}" 2>/dev/null; then
	echo "compat: NOT CHECKED, as this shallow clone lacks the released commit: run git fetch --unshallow" >&2
	exit 0
fi
mkdir "$tmp/released"
git archive "$released" | tar -x -C "$tmp/released"

# describe writes the API of the two modules that users import, and so not of the examples.
describe() {
	local name=$1 tree=$2
	mkdir "$tmp/$name.work"
	cd "$tmp/$name.work"
	export GOWORK=$PWD/go.work
	go work init "$tree" "$tree/ctrlq"
	"$apidiff" -m -w "$tmp/$name.api" "$root"
}
describe old "$tmp/released" &
old=$!
describe new "$PWD" &
wait $!
wait "$old"

# apidiff exits with 0 whatever it finds, and names on stderr each internal package that it skips.
changes=$("$apidiff" -m -incompatible "$tmp/old.api" "$tmp/new.api" 2>"$tmp/log") || {
	cat "$tmp/log" >&2
	exit 1
}
if [[ -n $changes ]]; then
	printf 'compat: these changes break programs written against %.7s:\n%s\n' "$released" "$changes" >&2
	exit 1
fi
echo "Every public package is compatible with ${released:0:7}."
