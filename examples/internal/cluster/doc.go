// Package cluster starts a real kube-apiserver and etcd for an end-to-end test, on
// 127.0.0.1 and never from an existing cluster.
//
// Only tests import it. It imports controller-runtime's envtest.
package cluster
