//go:build e2e

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/wakeq/wakeq/examples/internal/cluster"
)

const (
	asReplica = "RUN_AS_REPLICA"

	replicas, shards, objects = 3, 6, 60

	lease = 4 * time.Second
	slack = 3 * time.Second // after which a deadline counts as missed
)

// The test's own binary is the program too, which saves linking another.
func TestMain(m *testing.M) {
	if os.Getenv(asReplica) != "" {
		main()
		return
	}
	m.Run()
}

type process struct {
	*exec.Cmd
	prefix string // of its identity
	log    string
}

func (p process) hasSet(name string) bool {
	return strings.Contains(string(must(os.ReadFile(p.log))), "Deadline set name="+name+" ")
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, kubeconfig string, index int) process {
	p := process{prefix: fmt.Sprintf("replica-%d-", index), log: filepath.Join(t.TempDir(), "log")}
	p.Cmd = exec.CommandContext(t.Context(), must(os.Executable()), "-lease", lease.String(),
		"-replica", fmt.Sprint(index), "-replicas", fmt.Sprint(replicas), "-shards", fmt.Sprint(shards))
	log := must(os.Create(p.log))
	defer log.Close()
	p.Env, p.Stderr = append(os.Environ(), asReplica+"=1", "KUBECONFIG="+kubeconfig), log
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Wait(); t.Failed() {
			t.Logf("replica %d ended with %v:\n%s", index, err, must(os.ReadFile(p.log)))
		}
	})
	return p
}

func TestSurvivorsMeetTheDeadlinesOfAKilledReplicaUntilItComesBack(t *testing.T) {
	c := cluster.Start(t)
	client := kubernetes.NewForConfigOrDie(c.Config)
	configMaps := client.CoreV1().ConfigMaps("default")
	var processes []process
	for i := range replicas {
		processes = append(processes, start(t, c.Kubeconfig, i))
	}
	leaseOf := func(shard int) coordinationv1.LeaseSpec {
		return must(client.CoordinationV1().Leases("default").Get(t.Context(), leaseName(shard), metav1.GetOptions{})).Spec
	}
	leader := func(shard int) int {
		holder := *leaseOf(shard).HolderIdentity
		return slices.IndexFunc(processes, func(p process) bool { return strings.HasPrefix(holder, p.prefix) })
	}
	cluster.Await(t, "a leader of each shard", func() bool {
		return len(must(client.CoordinationV1().Leases("default").List(t.Context(), metav1.ListOptions{})).Items) == shards+replicas
	})
	victim := leader(0)
	if victim == leader(1) {
		t.Fatal("the shards were not shared out")
	}

	// The first deadlines fall while the victim's shards have no leader, and the last well after.
	due, orphans := map[string]time.Time{}, map[string]bool{}
	first := time.Now().Add(3 * time.Second)
	for i := range objects {
		name := fmt.Sprint("object-", i)
		due[name], orphans[name] = first.Add(time.Duration(i)*200*time.Millisecond), leader(shardOf(name, shards)) == victim
		meta := metav1.ObjectMeta{Name: name, Annotations: map[string]string{expiresAt: due[name].Format(time.RFC3339Nano)}}
		must(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{}))
	}
	for name, orphan := range orphans {
		cluster.Await(t, "the victim's deadlines", func() bool {
			return !orphan || processes[victim].hasSet(name) || time.Now().After(due[name])
		})
	}
	if err := processes[victim].Process.Kill(); err != nil {
		t.Fatal(err)
	}
	killed := time.Now()

	var all []corev1.ConfigMap
	time.Sleep(time.Until(due[fmt.Sprint("object-", objects-1)]))
	cluster.Await(t, "every expiry", func() bool {
		all = must(configMaps.List(t.Context(), metav1.ListOptions{})).Items
		return len(all) == objects && !slices.ContainsFunc(all, func(cm corev1.ConfigMap) bool { return cm.Annotations[expiredAt] == "" })
	})

	var caughtUp, setAgain int
	for _, cm := range all {
		shard, when := shardOf(cm.Name, shards), due[cm.Name]
		at, since := must(time.Parse(time.RFC3339, cm.Annotations[expiredAt])), leaseOf(shard).AcquireTime.Time
		if at.Before(when) || at.Sub(when) > slack && at.Sub(since) > slack {
			t.Errorf("%s was due at %v, has had a leader since %v, and expired at %v", cm.Name, when, since, at)
		}
		if !orphans[cm.Name] || at.Before(killed) {
			continue
		}
		switch heir := leader(shard); {
		case heir == victim || !strings.HasPrefix(cm.Annotations[expiredBy], processes[heir].prefix):
			t.Errorf("%s was expired by %s, and replica %d leads its shard", cm.Name, cm.Annotations[expiredBy], heir)
		case processes[heir].hasSet(cm.Name):
			setAgain++
		default:
			caughtUp++
		}
	}
	t.Logf("of the victim's deadlines, %d passed without a leader and were caught up, and %d were set again", caughtUp, setAgain)
	if caughtUp == 0 || setAgain == 0 {
		t.Error("the test needs some of each")
	}

	// The victim comes back while the others have deadlines of its shards.
	var returned []string
	when := time.Now().Add(2 * lease)
	for name, orphan := range orphans {
		if orphan {
			cm := must(configMaps.Get(t.Context(), name, metav1.GetOptions{}))
			cm.Annotations = map[string]string{expiresAt: when.Format(time.RFC3339Nano)}
			returned = append(returned, must(configMaps.Update(t.Context(), cm, metav1.UpdateOptions{})).Name)
		}
	}
	back := time.Now()
	processes[victim] = start(t, c.Kubeconfig, victim)
	cluster.Await(t, "every shard at its own replica", func() bool {
		for shard := range shards {
			if leader(shard) != shard%replicas {
				return false
			}
		}
		return true
	})
	home := time.Now()
	t.Logf("it had its shards %v after its start", home.Sub(back).Round(100*time.Millisecond))
	for _, name := range returned {
		var marks map[string]string
		cluster.Await(t, "the expiry of "+name, func() bool {
			marks = must(configMaps.Get(t.Context(), name, metav1.GetOptions{})).Annotations
			return marks[expiredAt] != ""
		})
		at := must(time.Parse(time.RFC3339, marks[expiredAt]))
		if at.Before(when) || at.Sub(when) > slack || at.After(home) && !strings.HasPrefix(marks[expiredBy], processes[victim].prefix) {
			t.Errorf("%s was due at %v, and expired at %v by %s", name, when, at, marks[expiredBy])
		}
	}
}
