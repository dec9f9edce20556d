#!/usr/bin/env bash
# Cuts releases in a scratch copy of the committed HEAD, and checks which versions a user then
# gets from go get: of a tag, and of a later commit. It tags nothing in this repository.
set -euo pipefail
cd "$(git rev-parse --show-toplevel)"
export GOWORK=off

root=$(go list -m)
cache=$(go env GOMODCACHE)
tmp=$(mktemp -d)
trap 'chmod -R u+w "$tmp"; rm -rf "$tmp"' EXIT

fail() {
	echo "release-check: $*" >&2
	exit 1
}

go -C ctrlq mod download # so that the user below needs no network
mkdir "$tmp/src" "$tmp/user"
git archive HEAD | tar -x -C "$tmp/src"
cat >"$tmp/gitconfig" <<EOF
[user]
	name = check
	email = check@localhost
[url "file://$tmp/src"]
	insteadOf = https://$root
EOF
export GIT_CONFIG_GLOBAL=$tmp/gitconfig GIT_CONFIG_NOSYSTEM=1 GIT_ALLOW_PROTOCOL=file
cd "$tmp/src"
git init -q -b main
git add -Af
git commit -qm "Copy HEAD"

# user runs go in a user's module, with a module cache of its own.
user() {
	GOMODCACHE=$tmp/mod GOFLAGS=-modcacherw GOSUMDB=off GOPROXY=file://$cache/cache/download \
		GOPRIVATE=$root GONOPROXY=$root go -C "$tmp/user" "$@"
}

# upgrade gets ctrlq alone, and checks the versions of both modules.
upgrade() {
	local query=$1 ctrlq=$2 wakeq=$3 got
	user get "$root/ctrlq@$query" 2>"$tmp/log" || fail "go get ctrlq@$query: $(cat "$tmp/log")"
	got=$(user list -m -f '{{.Version}}' "$root/ctrlq" "$root" | xargs)
	# shellcheck disable=SC2053 # ctrlq is a pattern
	[[ $got == $ctrlq\ $wakeq ]] || fail "ctrlq@$query gives ctrlq and wakeq $got, not $ctrlq $wakeq"
	echo "ctrlq@$query gives ctrlq and wakeq $got"
}

# later_commit changes the root module and pins it. A user who has the last release must get that commit.
later_commit() {
	local prefix=$1 changed
	echo "// $prefix" >>queue/doc.go
	git commit -qam "Change the root module"
	changed=$(git rev-parse HEAD)
	hack/pin-ctrlq.sh >/dev/null
	git commit -qam "Pin ctrlq"
	upgrade main "$prefix*" "$(user list -m -f '{{.Version}}' "$root@$changed")"
}

refused() {
	! hack/release.sh "$1" 2>"$tmp/log" || fail "it released $1"
	grep -q "$2" "$tmp/log" || fail "$1 was refused without '$2': $(cat "$tmp/log")"
}

user mod init example.com/user 2>/dev/null
hack/release.sh v0.1.0 >/dev/null
upgrade latest v0.1.0 v0.1.0
later_commit v0.1.1-0.

hack/release.sh v0.2.0-rc.1 >/dev/null
upgrade v0.2.0-rc.1 v0.2.0-rc.1 v0.2.0-rc.1
later_commit v0.2.0-rc.1.0.

hack/release.sh v0.2.0 >/dev/null
upgrade latest v0.2.0 v0.2.0
later_commit v0.2.1-0.

refused 0.3.0 "must be like"
refused v0.2.0 "tagged already"
refused v0.2.0-rc.2 "is below v0.2.0"
touch unsaved
refused v0.3.0 "has changes"
echo "A user gets matching versions of each release, and of the commits after it."
