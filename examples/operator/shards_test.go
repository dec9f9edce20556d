//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wakeq/wakeq/examples/internal/cluster"
)

const (
	asOperator = "RUN_AS_OPERATOR"
	shardLabel = "wakeq.example.com/shard"

	shardLease  = 6 * time.Second
	shardSlack  = 4 * time.Second // for a busy machine
	pollSeconds = 3
)

// The test's own binary is the operator too, which saves linking another.
func TestMain(m *testing.M) {
	if os.Getenv(asOperator) != "" {
		main()
		return
	}
	m.Run()
}

// A replica is one process of the operator.
type replica struct {
	*exec.Cmd
	address string
}

func startReplica(t *testing.T, kubeconfig, shard string) replica {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	self, err := os.Executable()
	must(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()

	r := replica{address: listener.Addr().String()}
	r.Cmd = exec.CommandContext(t.Context(), self, "-selector", shardLabel+"="+shard,
		"-lease", "default/shard-"+shard, "-lease-duration", shardLease.String(), "-metrics", r.address)
	r.Env, r.Stderr = append(os.Environ(), asOperator+"=1", "KUBECONFIG="+kubeconfig), log
	must(t, r.Start())
	t.Cleanup(func() {
		if err := r.Wait(); t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("a replica of the shard %s ended with %v:\n%s", shard, err, text)
		}
	})
	return r
}

// A replicaPage is part of an overview on the debug page. It is zero until the replica serves one.
type replicaPage struct {
	Queue    string
	Paused   bool
	Overview struct{ Stats struct{ Ready int } }
	Slots    struct {
		Slots []struct{ Held, Waiting int }
	}
}

func (r replica) page() (p replicaPage) {
	if response, err := http.Get("http://" + r.address + "/debug/wakeq?queue=app&format=json"); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&p)
	}
	return p
}

func (r replica) leads() bool { p := r.page(); return p.Queue != "" && !p.Paused }

func (r replica) hasRollouts(held, waiting int) func() bool {
	return func() bool {
		slots := r.page().Slots.Slots
		return len(slots) == 1 && slots[0].Held == held && slots[0].Waiting == waiting
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fate is what happens to some Apps. The leader of the shard a is killed.
type fate struct {
	title, from, to string
	outage          time.Duration // at most, in which no replica serves them
}

var fates = []fate{
	{"left alone", "c", "c", 0},
	{"relabelled", "b", "c", 0},
	{"leader killed", "a", "a", shardLease * 3 / 2},
	{"relabelled to the shard with no leader", "b", "a", shardLease * 3 / 2},
}

func (f fate) name(what string, i int) string {
	return fmt.Sprint(f.from, "-", f.to, "-", what, "-", i)
}

func TestThreeShardsServeEveryDeadlineThroughRelabellingAndAKill(t *testing.T) {
	servers := cluster.Start(t, "crd.yaml")
	c, err := client.NewWithWatch(servers.Config, client.Options{Scheme: newScheme()})
	must(t, err)
	seen := witnessApps(t, c)
	start := func(shard string) replica { return startReplica(t, servers.Kubeconfig, shard) }
	app := func(name string) *App { return &App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}} }
	var all []string
	create := func(name, shard string, spec AppSpec) {
		a := app(name)
		a.Labels, a.Spec = map[string]string{shardLabel: shard}, spec
		a.Spec.Version, all = "v1", append(all, name)
		must(t, c.Create(t.Context(), a))
	}
	patch := func(name, patch string) {
		err := c.Patch(t.Context(), app(name), client.RawPatch(types.MergePatchType, []byte(patch)))
		must(t, client.IgnoreNotFound(err)) // on a busy machine the first cleanups may come before the relabelling
	}
	relabel := func(name, shard string) {
		patch(name, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, shardLabel, shard))
	}

	leaderA, leaderB, leaderC := start("a"), start("b"), start("c")
	cluster.Await(t, "three leaders", func() bool { return leaderA.leads() && leaderB.leads() && leaderC.leads() })
	standby := start("a")

	const each = 6
	for _, f := range fates {
		for i := range each {
			create(f.name("retained", i), f.from, AppSpec{Retain: seconds(3 + 2*i)})
		}
		create(f.name("polled", 0), f.from, AppSpec{Resync: pollSeconds})
	}
	rollouts := map[string][]string{"a": {"a-0", "a-1", "a-2"}, "b": {"b-0", "b-1", "b-2", "b-3", "b-4"}}
	for shard, names := range rollouts {
		for _, name := range names {
			create(name, shard, AppSpec{Drain: 12})
		}
	}
	cluster.Await(t, "the first version of each App", func() bool {
		return len(seen.which(all, func(a *App) bool { return a.Status.Version == "v1" })) == len(all)
	})
	cluster.Await(t, "a warm standby, whose paused queue has its shard's keys", func() bool {
		p := standby.page()
		return p.Paused && p.Overview.Stats.Ready >= each+1+len(rollouts["a"]) // and the cluster's ConfigMaps
	})

	// The deadlines are set, and the slots taken.
	rolling := slices.Concat(rollouts["a"], rollouts["b"])
	for _, name := range rolling {
		patch(name, `{"spec": {"version": "v2"}}`)
	}
	begun := func(a *App) bool { return a.Status.Version == "v2" }
	notBegun := func(a *App) bool { return !begun(a) }
	cluster.Await(t, "two rollouts in each of two shards", func() bool {
		return leaderA.hasRollouts(2, 1)() && leaderB.hasRollouts(2, 3)() && len(seen.which(rolling, begun)) == 4
	})
	for _, f := range fates {
		for i := range each {
			must(t, c.Delete(t.Context(), app(f.name("retained", i))))
		}
	}

	must(t, leaderA.Process.Kill())
	killed := time.Now()
	for _, f := range fates {
		for i := range each {
			relabel(f.name("retained", i), f.to)
		}
		relabel(f.name("polled", 0), f.to)
	}

	// A rollout in flight takes its place along, and frees the one that it had. Those in line join the new shard's.
	relabel(seen.which(rollouts["b"], begun)[0], "c")
	cluster.Await(t, "its place in the new shard", leaderC.hasRollouts(1, 0))
	cluster.Await(t, "the next rollout in the old one", func() bool { return len(seen.which(rollouts["b"], begun)) == 3 })
	for _, name := range seen.which(rollouts["b"], notBegun) {
		relabel(name, "c")
	}
	cluster.Await(t, "a line in the new shard", leaderC.hasRollouts(2, 1))

	cluster.Await(t, "the standby's term", standby.leads)
	t.Logf("the standby led %v after the kill, with a Lease of %v", time.Since(killed).Round(100*time.Millisecond), shardLease)
	cluster.Await(t, "every rollout", func() bool {
		return len(seen.which(rolling, func(a *App) bool { return begun(a) && a.Status.Draining == "" })) == len(rolling)
	})
	cluster.Await(t, "every cleanup", func() bool { return seen.gone() >= len(fates)*each })

	for _, f := range fates {
		var late []time.Duration
		for i := range each {
			late = append(late, seen.cleanupLateness(f.name("retained", i)))
		}
		gap := seen.longestPollGap(f.name("polled", 0))
		t.Logf("%s: cleanups were up to %v late, and polls of every %ds up to %v apart",
			f.title, slices.Max(late).Round(10*time.Millisecond), pollSeconds, gap.Round(10*time.Millisecond))
		if slices.Min(late) < 0 || slices.Max(late) > f.outage+shardSlack {
			t.Errorf("%s: the cleanups were late by %v", f.title, late)
		}
		if gap > 2*pollSeconds*time.Second+f.outage+shardSlack {
			t.Errorf("%s: no poll came for %v", f.title, gap)
		}
	}
	for _, name := range rolling {
		if late := seen.drainLateness(name); late < 0 || late > drainCheck+shardLease*3/2+shardSlack {
			t.Errorf("the drain of %s ended %v late", name, late)
		}
	}
	most := seen.mostInFlight()
	t.Logf("the most rollouts in flight, by shard: %v", most)
	// A new leader may run the App that was in line before those that restore their places.
	if most["b"] != 2 || most["c"] != 2 {
		t.Errorf("the limit of 2 rollouts did not hold in the shards b and c")
	}
	if names := seen.cleanedUpUndeleted(); len(names) > 0 {
		t.Errorf("%v lost their finalizers, and were never deleted", names)
	}
}
