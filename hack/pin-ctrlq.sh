#!/usr/bin/env bash
# Makes ctrlq require the root module as it is at HEAD, or at the version given. Commit the result.
#
# Users ignore ctrlq's replace directive, so its requirement must be a real commit, and one
# that has all that ctrlq calls. Its version must outrank the tags before it, or a user who
# has one of those would keep it. So fetch the tags first.
set -euo pipefail
cd "$(git rev-parse --show-toplevel)"
export GOWORK=off

# version_of_head prints the version that the go command gives to HEAD.
version_of_head() {
	local tag commit
	tag=$(git -c versionsort.suffix=- tag --merged HEAD --sort=-version:refname --list 'v[01].*.*' | sed -n 1p)
	commit=$(TZ=UTC git log -1 --no-show-signature --date=format-local:%Y%m%d%H%M%S --format=%cd)-$(git rev-parse HEAD | cut -c1-12)
	if [[ -z $tag ]]; then
		echo "v0.0.0-$commit"
	elif [[ $(git rev-parse "$tag^{commit}") == $(git rev-parse HEAD) ]]; then
		echo "$tag"
	elif [[ $tag == *-* ]]; then
		echo "$tag.0.$commit"
	else
		echo "${tag%.*}.$((${tag##*.} + 1))-0.$commit"
	fi
}

root=$(go list -m)
version=${1:-$(version_of_head)}

# The modules that use ctrlq must follow, or they are no longer tidy.
for mod in */go.mod; do
	if grep -q "$root/ctrlq" "$mod"; then
		go mod edit -require "$root@$version" "$mod"
	fi
done
echo "ctrlq requires $root $version"
