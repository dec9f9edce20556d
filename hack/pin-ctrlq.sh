#!/usr/bin/env bash
# Makes ctrlq require the root module as it is at HEAD. Commit the result.
#
# Users ignore ctrlq's replace directive, so its requirement must be a real commit,
# and one that has all that ctrlq calls.
set -euo pipefail
cd "$(git rev-parse --show-toplevel)"
export GOWORK=off

root=$(go list -m)
stamp=$(TZ=UTC git log -1 --no-show-signature --date=format-local:%Y%m%d%H%M%S --format=%cd)
version=v0.0.0-$stamp-$(git rev-parse HEAD | cut -c1-12)

# The modules that use ctrlq must follow, or they are no longer tidy.
for mod in */go.mod; do
	if grep -q "$root/ctrlq" "$mod"; then
		go mod edit -require "$root@$version" "$mod"
	fi
done
echo "ctrlq requires $root $version"
