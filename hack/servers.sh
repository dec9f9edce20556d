#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver and etcd, installing them if it can.
set -euo pipefail

dir=${KUBEBUILDER_ASSETS:-}
if [[ -z $dir ]]; then
	prefix=$(cd "$(dirname "$0")/.." && pwd)/.cache/servers
	dir=$prefix/bin
	if [[ ! -x $dir/kube-apiserver || ! -x $dir/etcd ]] && command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$prefix" -c conda-forge kubernetes-server=1.34.3 etcd >&2
	fi
fi
if [[ ! -x $dir/kube-apiserver || ! -x $dir/etcd ]]; then
	cat >&2 <<EOF
There is no kube-apiserver and etcd in $dir.
Either install micromamba and leave KUBEBUILDER_ASSETS unset, or run
  export KUBEBUILDER_ASSETS=\$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use -p path 1.34)
EOF
	exit 1
fi
cd "$dir" && pwd
