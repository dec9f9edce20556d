#!/usr/bin/env bash
# Installs the committed HEAD as a user would, into new modules outside the checkout:
# first from a git URL, then from module zips behind a file GOPROXY. Each time it
#   - runs the first program of README.md,
#   - runs a program on ctrlq alone, with the root module that ctrlq's go.mod names,
#   - runs a manager that the README's line of controller-runtime has made,
#   - checks that a module on the oldest client-go keeps its Kubernetes libraries.
set -euo pipefail
cd "$(git rev-parse --show-toplevel)"
export GOWORK=off

oldest_client_go=v0.31.0
oldest_controller_runtime=v0.22.0
# As in the tests of ctrlq on that version, so that client-go is built once for both.
cheap=(-gcflags='all=-N -l -dwarf=false' -ldflags=-w)

root=$(go list -m)
cache=$(go env GOMODCACHE)
tmp=$(mktemp -d)
trap 'chmod -R u+w "$tmp"; rm -rf "$tmp"' EXIT

fail() {
	echo "install-check: $*" >&2
	exit 1
}

# publish makes $tmp/src, a repository with HEAD on its branch main, and checks ctrlq's pin.
publish() {
	local pin commit
	pin=$(git show HEAD:ctrlq/go.mod | awk -v m="$root" '$1 == m && $2 != "=>" { print $2 }')
	if [[ $pin =~ ^v[01]\..*[-.]2[0-9]{13}-([0-9a-f]{12})$ ]]; then
		commit=${BASH_REMATCH[1]}
	elif [[ $pin =~ ^v[01]\.[0-9]+\.[0-9]+(-[a-z]+\.[0-9]+)?$ && $pin != v0.0.0 ]]; then
		commit=refs/tags/$pin
	else
		fail "ctrlq requires $root '$pin', which is neither a commit nor a release: run hack/pin-ctrlq.sh and commit"
	fi
	git init -q -b main "$tmp/src"

	if [[ $(git rev-parse --is-shallow-repository) == false ]]; then
		git merge-base --is-ancestor "$commit" HEAD 2>/dev/null ||
			fail "ctrlq requires $commit, which is not in HEAD's history: fetch the tags, or run hack/pin-ctrlq.sh and commit"
		git -C "$tmp/src" pull -q --tags "$PWD" HEAD
		return
	fi
	echo "This clone is shallow, so a copy of HEAD stands in for the commit that ctrlq requires."
	git archive HEAD | tar -x -C "$tmp/src"
	(
		cd "$tmp/src"
		snapshot() {
			git add -Af
			git -c user.name=check -c user.email=check@localhost -c commit.gpgsign=false -c core.hooksPath=/dev/null commit -qm "$1"
		}
		snapshot "Copy HEAD"
		hack/pin-ctrlq.sh >/dev/null
		snapshot "Pin ctrlq"
	)
}

# fetch runs go on a module cache of its own, which keeps these versions of wakeq out of
# the user's. Everything else comes from the user's cache, so nothing leaves the machine.
fetch() {
	GOMODCACHE=$tmp/mod GOSUMDB=off GOFLAGS="$(go env GOFLAGS) -mod=mod -modcacherw" env "${source[@]}" go "$@"
}

get() {
	fetch get "$@" 2>"$tmp/get.log" || fail "go get $*: $(cat "$tmp/get.log")"
}

# run builds the program here from the files of wakeq that were fetched. It takes the
# other modules from where the build cache knows them.
run() {
	get .
	fetch list -deps -f '{{with .Module}}{{.Path}}={{.Dir}}{{end}}' . | sort -u | grep "^${root}[/=]" |
		while read -r fetched; do go mod edit -replace "$fetched"; done
	go run -mod=mod "$@" .
}

new_module() {
	cd "$(mktemp -d "$tmp/user.XXXX")"
	go mod init example.com/user 2>/dev/null
}

kubernetes_libraries() {
	fetch list -m -e -f '{{.Path}} {{.Version}}' all | grep -E '^(sigs\.)?k8s\.io/'
}

check() {
	new_module
	get "$root@$root_version"
	root_version=$(fetch list -m -f '{{.Version}}' "$root")
	cp "$tmp/readme.go" main.go
	run

	new_module
	get "$root/ctrlq@$ctrlq_version"
	ctrlq_version=$(fetch list -m -f '{{.Version}}' "$root/ctrlq")
	cp "$tmp/ctrlq.go" main.go
	local have
	have=$(fetch list -m -f '{{.Version}}' sigs.k8s.io/controller-runtime)
	[[ $have == "$oldest_controller_runtime" ]] || fail "ctrlq brings controller-runtime $have, not $oldest_controller_runtime"
	[[ $(run "${cheap[@]}") == key ]] || fail "the program on ctrlq did not get its key"

	new_module
	get "$root/ctrlq/kit@$ctrlq_version"
	cp "$tmp/kit.go" main.go
	[[ $(run "${cheap[@]}") == $'add\nadd\nadd+retry\nrequeue' ]] || fail "the README's manager did not keep its deadline"

	new_module
	cp "$tmp"/old/* .
	kubernetes_libraries >before
	grep -qx "k8s.io/client-go $oldest_client_go" before || fail "the old module is not on client-go $oldest_client_go"
	sed "s|k8s.io/client-go/util/workqueue|$root/workqueue|" "$tmp/old/main.go" >main.go
	get "$root/workqueue@$root_version"
	kubernetes_libraries | diff before - || fail "adding wakeq changed the Kubernetes libraries above"
	run
}

publish
awk '/^```/ { if (program) exit; opened = $0 == "```go"; next }
	opened { program = /^package main/; opened = 0 }
	program' "$tmp/src/README.md" >"$tmp/readme.go"
[[ -s $tmp/readme.go ]] || fail "README.md has no go block that starts with 'package main'"
cat >"$tmp/ctrlq.go" <<EOF
package main

import (
	"fmt"
	"time"

	"$root/ctrlq"
)

func main() {
	q := ctrlq.NewQueue[string]("check", nil)
	q.AddAfter("key", time.Millisecond)
	key, _ := q.Get()
	fmt.Println(key)
}
EOF

kit_line=$(sed -n 's/^+\(.*kit\.NewManager(.*\)/\1/p' "$tmp/src/README.md")
[[ $kit_line ]] || fail "README.md has no diff that adds a line with kit.NewManager"
cat >"$tmp/kit.go" <<EOF
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"$root/ctrlq/kit"
)

// A RequeueAfter must survive an event and an error. The manager watches nothing, and so calls no server.
func main() {
	cfg, options := &rest.Config{Host: "127.0.0.1:0"}, manager.Options{}
	options.Metrics.BindAddress = "0"
$kit_line
	check(err)
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	var q workqueue.TypedRateLimitingInterface[reconcile.Request]
	runs := 0
	c, err := controller.New("check", mgr, controller.Options{Reconciler: reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		fmt.Println(kit.RunFrom(ctx).Reason)
		switch runs++; runs {
		case 1:
			q.Add(req)
			return reconcile.Result{RequeueAfter: 3 * time.Second}, nil
		case 2:
			return reconcile.Result{}, errors.New("conflict")
		case 4:
			stop()
		}
		return reconcile.Result{}, nil
	})})
	check(err)
	check(c.Watch(source.Func(func(_ context.Context, given workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		q = given
		q.Add(reconcile.Request{})
		return nil
	})))
	check(mgr.Start(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
EOF

# Fill the user's cache with the real dependencies, in the ordinary way.
go -C "$tmp/src" mod download
go -C "$tmp/src/ctrlq" mod download
mkdir "$tmp/old"
cd "$tmp/old"
cat >main.go <<EOF
package main

import "k8s.io/client-go/util/workqueue"

func main() { workqueue.NewTypedDelayingQueue[string]().ShutDown() }
EOF
printf 'module example.com/old\n\ngo 1.25\n\nrequire k8s.io/client-go %s\n' "$oldest_client_go" >go.mod
go list -mod=mod -deps . >/dev/null

echo "== From a git URL"
root_version=main ctrlq_version=main
source=(GOPROXY="file://$cache/cache/download" GOPRIVATE="$root" GONOPROXY="$root" GIT_ALLOW_PROTOCOL=file
	GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$tmp/src.insteadOf" GIT_CONFIG_VALUE_0="https://$root")
check

echo "== From module zips"
mkdir -p "$tmp/proxy/${root%/*}"
mv "$tmp/mod/cache/download/$root" "$tmp/proxy/$root"
rm -rf "$tmp/mod/${root%/*}" "$tmp/mod/cache/vcs" "$tmp/src"
source=(GOPROXY="file://$tmp/proxy,file://$cache/cache/download" GOPRIVATE= GONOPROXY= GOVCS='*:off')
check

echo "wakeq $root_version and ctrlq $ctrlq_version install and run."
