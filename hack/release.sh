#!/usr/bin/env bash
# Prepares a release of both modules: one commit in which ctrlq requires the root module at the
# version given, with a tag for each. It pushes nothing, and prints the command that does.
set -euo pipefail
cd "$(git rev-parse --show-toplevel)"

fail() {
	echo "release: $*" >&2
	exit 1
}

version=${1:-}
number='(0|[1-9][0-9]*)'
# From v2 on, the modules' paths would have to change.
[[ $# == 1 && $version =~ ^v[01]\.$number\.$number(-(alpha|beta|rc)\.$number)?$ ]] ||
	fail "the version is '$version', and must be like v0.3.0 or v1.0.0-rc.1"
[[ -z $(git status --porcelain) ]] || fail "the working tree has changes: commit or remove them"
[[ $(git rev-parse --is-shallow-repository) == false ]] || fail "a shallow clone may lack earlier tags: run git fetch --unshallow --tags"
[[ -z $(git tag --list "$version" "ctrlq/$version") ]] || fail "$version is tagged already"

# With ~ for -, sort puts a pre-release before its release.
highest=$({ git tag --merged HEAD --list 'v[01].*.*'; echo "$version"; } | tr - '~' | sort -V | tail -1 | tr '~' -)
[[ $highest == "$version" ]] || fail "$version is below $highest, which is in HEAD's history"

hack/pin-ctrlq.sh "$version"
git commit -qam "Release $version" -m "ctrlq requires the root module of the same tag, so that a user gets both from this commit."
git tag -a -m "wakeq $version" "$version"
git tag -a -m "wakeq's ctrlq $version" "ctrlq/$version"
echo "To publish it: git push --atomic origin HEAD $version ctrlq/$version"
