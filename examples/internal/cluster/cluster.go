package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const loopback = "127.0.0.1"

// patience bounds every wait. It is long, as the machine may be busy.
const patience = time.Minute

// A Cluster is the way in to the servers, as their administrator.
type Cluster struct {
	Config     *rest.Config
	Kubeconfig string // the path of a file
}

// Start starts the servers in $KUBEBUILDER_ASSETS, installs the CRDs in the given
// files, and stops the servers when the test ends. If they are missing the test fails.
func Start(t *testing.T, crds ...string) Cluster {
	t.Helper()
	apiServer, etcd, err := find(os.Getenv("KUBEBUILDER_ASSETS"))
	if err != nil {
		t.Fatal(err)
	}
	log.SetLogger(logr.Discard())
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		CRDDirectoryPaths:        crds,
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: etcd}
	server := env.ControlPlane.GetAPIServer()
	server.Path, server.Address = apiServer, loopback
	server.Configure().
		Set("bind-address", loopback).
		Set("advertise-address", loopback).
		Set("endpoint-reconciler-type", "none")

	config, err := env.Start()
	t.Cleanup(func() {
		if err := env.Stop(); err != nil {
			t.Errorf("stopping the servers: %v", err)
		}
	})
	if err != nil {
		t.Fatalf("starting the servers: %v", err)
	}
	c := Cluster{config, filepath.Join(t.TempDir(), "kubeconfig")}
	if err := os.WriteFile(c.Kubeconfig, env.KubeConfig, 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func find(dir string) (apiServer, etcd string, err error) {
	const advice = "run `make e2e`, which gets kube-apiserver and etcd or says how to"
	if dir == "" {
		return "", "", fmt.Errorf("KUBEBUILDER_ASSETS is not set: %s", advice)
	}
	if dir, err = filepath.Abs(dir); err == nil {
		apiServer, err = exec.LookPath(filepath.Join(dir, "kube-apiserver"))
	}
	if err == nil {
		etcd, err = exec.LookPath(filepath.Join(dir, "etcd"))
	}
	if err != nil {
		return "", "", fmt.Errorf("KUBEBUILDER_ASSETS lacks a server (%w): %s", err, advice)
	}
	return apiServer, etcd, nil
}

// Within polls until happened reports true or d has passed, and reports which.
func Within(d time.Duration, happened func() bool) bool {
	for end := time.Now().Add(d); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			return happened()
		}
	}
	return true
}

// Await polls until happened reports true, and fails the test after a minute.
func Await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	if !Within(patience, happened) {
		t.Fatalf("waited %v for %s", patience, what)
	}
}
